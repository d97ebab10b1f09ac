"""From a downloaded file to the data folder. Nothing is written outside the folder that is given."""

import fnmatch
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image

from caplib.data.fetch.sources import Download
from caplib.util.progress import progress

_GROWTH = 10  # no set's files come to this many times their download


class DamagedError(Exception):
    """The file is not what was asked for."""


def unpack(file: Path, download: Download, folder: Path) -> None:
    """Fill `folder`, which is empty."""
    with file.open("rb") as opened:
        if opened.read(1024).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            raise DamagedError("is a web page, such as a network's log-in page")
    try:
        if download.name.startswith("cifar-100"):
            _cifar(file, folder)
        elif download.proof:
            _zip(file, download, folder)
        elif not file.stat().st_size or (file.suffix == ".zip" and not zipfile.is_zipfile(file)):
            raise DamagedError("is cut off")
        else:
            shutil.move(file, folder / download.name)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, KeyError, IndexError, ValueError) as error:
        raise DamagedError(f"is damaged ({error})") from error


def _zip(file: Path, download: Download, folder: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        if stray := [name for name in names if ".." in PureWindowsPath(name).parts or PureWindowsPath(name).anchor]:
            raise DamagedError(f'would write "{stray[0]}" outside its folder')
        if not fnmatch.filter(names, download.proof):
            raise DamagedError(f"holds no {download.proof}")
        wanted = [name for name in fnmatch.filter(names, download.keep) if not name.startswith("__MACOSX")]
        if sum(archive.getinfo(name).file_size for name in wanted) > _GROWTH * download.megabytes * 1e6:
            raise DamagedError("would unpack to far more than the data set's size")
        with progress("Unpacking", len(wanted), "file") as bar:
            for name in wanted:
                archive.extract(name, folder)
                bar.update()


def _cifar(file: Path, folder: Path) -> None:
    """A picture is a coarse label, a fine label, and 32 by 32 bytes for each of red, green and blue."""
    with tarfile.open(file) as archive:
        files = {Path(each.name).name: opened.read() for each in archive if (opened := archive.extractfile(each))}
    classes = files["fine_label_names.txt"].decode().split()
    if not all(name.isidentifier() for name in classes):
        raise DamagedError("has a class whose name cannot be a folder's")
    for split in ("train", "test"):
        rows = np.frombuffer(files[f"{split}.bin"], "uint8").reshape(-1, 2 + 3 * 32 * 32)
        with progress("Unpacking", len(rows), "file") as bar:
            for number, row in enumerate(rows):
                (place := folder / split / classes[row[1]]).mkdir(parents=True, exist_ok=True)
                Image.fromarray(row[2:].reshape(3, 32, 32).transpose(1, 2, 0)).save(place / f"{number:05}.png")
                bar.update()
