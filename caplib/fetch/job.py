"""Fetching data sets. A stopped download resumes, and files reach the data folder only when they are whole."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import gdown
import requests

from caplib import store
from caplib._progress import progress
from caplib.errors import CaplibError, unknown
from caplib.fetch.sources import DATASETS, Download
from caplib.fetch.unpacking import DamagedError, unpack

__all__: list[str] = []

_RETRIES, _TIMEOUT = 3, 60


def fetch(names: Sequence[str], data: Path | None, say: Callable[[str], object], *, dry_run: bool = False) -> None:
    data = (data or store.data_home()).expanduser().absolute()
    if wrong := [name for name in names if name not in DATASETS]:
        raise unknown("data set", wrong[0], DATASETS)
    for name in names:
        size = sum(download.megabytes for download in DATASETS[name].downloads)
        say(f"{name}: {f'about {size:,} MB. ' if size else ''}{DATASETS[name].terms}")
    if dry_run:
        return
    if downloads := list(dict.fromkeys(each for name in names for each in DATASETS[name].downloads)):
        with store.locked(data / ".downloads"):
            todo = [download for download in downloads if not _is_done(download, data)]
            _check_room(todo, data)
            for download in todo:
                say(f"Fetching {download.url}")
                _fetch(download, data)
        say(f"The data is in {data}.")
    for name in names:
        if DATASETS[name].afterwards:
            say(f"{name}: {DATASETS[name].afterwards.format(data=data)}")


def _is_done(download: Download, data: Path) -> bool:
    """It was unpacked to the end, and nothing of it has been deleted since."""
    receipt = data / ".downloads" / f"{download.name}.json"
    return receipt.exists() and all((data / name).exists() for name in store.read_manifest(receipt)["files"])


def _check_room(downloads: Sequence[Download], data: Path) -> None:
    """All their contents, and the largest archive beside them."""
    sizes = [1e6 * download.megabytes for download in downloads]
    kept = sum(file.stat().st_size for file in (data / ".downloads").iterdir())
    if (wanted := sum(sizes) + max(sizes, default=0) - kept) > (free := shutil.disk_usage(data).free):
        raise CaplibError(
            f"This needs {wanted / 1e9:.1f} GB in {data}, and {free / 1e9:.1f} GB is free. Make room, or pass --data."
        )


def _fetch(download: Download, data: Path) -> None:
    file, staging = data / ".downloads" / download.name, data / ".downloads" / "unpacking"
    by_hand = f"Try again, or get it some other way and save it as {file}."
    try:
        if not file.exists():
            _download(download, file)
    except (requests.RequestException, gdown.exceptions.DownloadError) as error:
        response = getattr(error, "response", None)
        cause = f"the server answers {response.status_code}" if response is not None else "the connection fails"
        raise CaplibError(f"Cannot download {download.url}: {cause}. What has arrived is kept. {by_hand}") from error
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        if download.md5 and _md5(file) != download.md5:
            raise DamagedError("does not have the published checksum: it is damaged, or a web page")
        unpack(file, download, staging)
    except DamagedError as error:
        file.unlink()
        raise CaplibError(f"What came from {download.url} {error}, and is deleted. {by_hand}") from error
    names = [Path(download.into, each.relative_to(staging)) for each in staging.rglob("*") if each.is_file()]
    _move(staging, data / download.into)
    store.write_manifest(file.with_name(f"{file.name}.json"), files=[name.as_posix() for name in names])
    file.unlink(missing_ok=True)


def _download(download: Download, file: Path) -> None:
    with progress(download.name, download.megabytes, "MB") as bar:

        def show(done: int, _: int | None) -> None:
            bar.update(done // 10**6 - bar.n)

        gdown.download(
            download.url,
            str(file),
            quiet=True,
            resume=True,
            use_cookies=False,
            retries=_RETRIES,
            timeout=_TIMEOUT,
            progress=show,
        )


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
        source.replace(target)
