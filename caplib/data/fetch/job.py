"""Downloading and unpacking data sets.

A stopped download resumes, files reach the data folder only when they are whole, and nothing is written outside it.
"""

import fnmatch
import hashlib
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath

import gdown
import numpy as np
import requests
from PIL import Image

from caplib import store
from caplib.data.fetch.sources import DATASETS, Download
from caplib.errors import CaplibError, Option, cause_of, unknown
from caplib.util.progress import progress

RETRIES = 3  # of a download whose connection breaks
_TIMEOUT = 60  # seconds
_GROWTH = 10  # no set's files come to this many times their download


class _AddressError(Exception):
    """One address did not give the file. The message is a sentence that says why."""


def fetch(names: Sequence[str], data: Path | None, log: Callable[[str], object], *, dry_run: bool = False) -> None:
    data = (data or store.data_home()).expanduser().absolute()
    if wrong := [name for name in names if name not in DATASETS]:
        raise unknown("data set", wrong[0], DATASETS)
    for name in names:
        log(size_and_terms(name))
    if not dry_run:
        download_sets(names, data, log)


def size_and_terms(name: str) -> str:
    dataset = DATASETS[name]
    size_note = f"about {dataset.megabytes:,} MB. " if dataset.megabytes else ""
    return f"{name}: {size_note}{dataset.terms}"


def download_sets(names: Sequence[str], data: Path, log: Callable[[str], object]) -> None:
    """Download and unpack the files of these data sets that an earlier call has not."""
    if downloads := list(dict.fromkeys(each for name in names for each in DATASETS[name].downloads)):
        with store.locked(data / ".downloads"):
            todo = [download for download in downloads if not is_done(download, data)]
            _check_disk_space(todo, data)
            for download in todo:
                _fetch(download, data, log)
        log(f"The data is in {data}.")
    for name in names:
        if DATASETS[name].afterwards:
            log(f"{name}: {DATASETS[name].afterwards.format(data=data)}")


def is_done(download: Download, data: Path) -> bool:
    """It was unpacked to the end, and nothing of it has been deleted since."""
    receipt = data / ".downloads" / f"{download.name}.json"
    files = store.cached_manifest(receipt).get("files")
    return files is not None and all((data / name).exists() for name in files)


def _check_disk_space(downloads: Sequence[Download], data: Path) -> None:
    """All their contents, and the largest archive beside them."""
    sizes = [1e6 * download.megabytes for download in downloads]
    kept = sum(file.stat().st_size for file in (data / ".downloads").iterdir())
    wanted = sum(sizes) + max(sizes, default=0) - kept
    free = shutil.disk_usage(data).free
    if wanted > free:
        raise CaplibError(
            f"This needs {wanted / 1e9:.1f} GB in {data}, and {free / 1e9:.1f} GB is free. Make room, or ",
            Option("data", verb="pass"),
            ".",
        )


def _fetch(download: Download, data: Path, log: Callable[[str], object]) -> None:
    file, staging = data / ".downloads" / download.name, data / ".downloads" / "unpacking"
    # Each address has its own partial file, so that two servers' bytes are never joined.
    targets = {download.url: file}
    targets |= {url: file.with_name(f"mirror{number}-{file.name}") for number, url in enumerate(download.mirrors, 1)}
    failures = []
    for url, target in targets.items():
        log(f"Fetching {url}")
        try:
            if not file.exists():
                _download(url, target, download.megabytes)
                store.move(target, file)
            _stage(file, url, download, staging)
            break
        except _AddressError as error:
            failures.append(str(error))
    else:
        raise CaplibError(f"{' '.join(failures)} Try again, or get it some other way and save it as {file}.")
    names = [Path(download.into, each.relative_to(staging)) for each in staging.rglob("*") if each.is_file()]
    _move(staging, data / download.into)
    store.write_manifest(file.with_name(f"{file.name}.json"), files=[name.as_posix() for name in names])
    file.unlink(missing_ok=True)
    for target in targets.values():
        _delete_partial(target)


def _stage(file: Path, url: str, download: Download, staging: Path) -> None:
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        if download.md5 and _md5(file) != download.md5:
            raise DamagedError("does not have the published checksum: it is damaged, or a web page")
        unpack(file, download, staging)
    except DamagedError as error:
        file.unlink()
        raise _AddressError(f"What came from {url} {error}, and is deleted.") from error


def _download(url: str, file: Path, megabytes: int) -> None:
    """Resume if the server can, and otherwise start again from the first byte."""
    for _ in range(RETRIES + 2):
        try:
            return _resume(url, file, megabytes)
        except (requests.RequestException, gdown.exceptions.DownloadError) as error:
            if "requested byte range" in str(error):  # gdown has no class for this error
                _delete_partial(file)
                continue
            response = getattr(error, "response", None)
            if response is not None:
                raise _AddressError(f"Cannot download {url}: the server answers {response.status_code}.") from error
            raise _AddressError(
                f"Cannot download {url}: the connection fails ({cause_of(error)}). What has arrived is kept."
            ) from error
    raise _AddressError(f"Cannot download {url}: the connection keeps breaking, and the server cannot resume.")


def _resume(url: str, file: Path, megabytes: int) -> None:
    with progress(file.name, megabytes, "MB") as bar:

        def show(done: int, _: int | None) -> None:
            bar.update(done // 10**6 - bar.n)

        gdown.download(
            url,
            str(file),
            quiet=True,
            resume=True,
            use_cookies=False,
            retries=RETRIES,
            timeout=_TIMEOUT,
            progress=show,
        )


def _delete_partial(file: Path) -> None:
    for partial in file.parent.glob(f"{file.name}*.part"):
        partial.unlink()


def _md5(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _move(source: Path, target: Path) -> None:
    """A new folder appears at once, whole. One that is there keeps its other files."""
    if source.is_dir() and target.is_dir():
        for each in list(source.iterdir()):
            _move(each, target / each.name)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        store.move(source, target)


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
            raise DamagedError(f"contains no {download.proof}")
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
