"""Files that survive a kill: atomic writes, fingerprints and manifests."""

import codecs
import dataclasses
import functools
import hashlib
import io
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tenacity
from filelock import FileLock, Timeout

from caplib.errors import CaplibError
from caplib.store import legacy
from caplib.util.progress import status

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["home"]

FORMAT = 1
MANIFEST = "manifest.json"
CHECKPOINT = "checkpoint.npz"
CARD, README = "model-card.md", "README.md"
MAX_TEXT_BYTES = 1_000_000_000  # twice COCO's largest annotation file


def home() -> Path:
    """Where caplib keeps features, models and runs: `$CAPLIB_HOME`, or `.caplib` in the home folder.

    >>> home().is_absolute()
    True
    """
    return Path(os.environ.get("CAPLIB_HOME") or "~/.caplib").expanduser().absolute()


def data_home() -> Path:
    """Where `caplib fetch` puts data, and runs look for it, unless they are told."""
    return home() / "data"


def is_reserved(name: str) -> bool:
    """Whether Windows keeps this name for a device, or would drop its final dot, so that no folder can have it."""
    return bool(re.fullmatch(r"(aux|con|nul|prn|com\d|lpt\d)(\..*)?|.*\.", name, re.IGNORECASE))


def fingerprint(*parts: Any) -> str:
    """A short digest of settings and inputs: JSON values and dataclasses of them."""
    text = json.dumps(parts, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _plain(settings: Any) -> Any:
    """A dataclass for JSON. A field marked `omit_default` is left out while it has its default."""
    if hasattr(settings, "as_json"):
        return settings.as_json()
    fields = dataclasses.fields(settings)
    omitted = [f.name for f in fields if f.metadata.get("omit_default") and getattr(settings, f.name) == f.default]
    return {f.name: getattr(settings, f.name) for f in fields if f.name not in omitted}


def digest(path: str | Path) -> str:
    """A digest of a file's bytes, so that a moved file is recognised and a changed one is not."""
    status = Path(path).stat()
    return _digest(Path(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@functools.cache
def _digest(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return digest_of(file)


def digest_of(file: io.BufferedIOBase) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()[:24]


# Windows renames no file that is open, nor a folder that holds one. A virus scanner opens every new file for a moment,
# and another caplib process may be reading it.
_retrying = tenacity.retry(
    retry=tenacity.retry_if_exception_type(PermissionError),
    wait=tenacity.wait_fixed(0.05),
    stop=tenacity.stop_after_delay(2),
    reraise=True,
)


@_retrying
def move(source: Path, target: Path) -> None:
    """Rename a file or a folder in one step. A file that has the new name is replaced."""
    source.replace(target)


def check_not_open(file: Path) -> None:
    """Refuse a file that cannot be replaced because another program holds it open, as Excel does on Windows."""
    try:
        _retrying(file.rename)(file)  # this changes nothing, and fails where replacing would
    except PermissionError as error:
        raise CaplibError(
            f"Cannot replace {file}, which is open in another program or protected. Close it, and run the same "
            "command again. Finished work is kept."
        ) from error


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` only if the block ends well."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")  # machines that share a disk may share a pid
    try:
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        move(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Let one process at a time build what `folder` holds. One that must wait says so. A kill releases the lock."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        status(f"Waiting for another caplib run, which is using {folder}.")
        held = lock.acquire()
    with held:
        yield


def check_room(folder: Path, needed: float, advice: str) -> None:
    """Refuse work that would fill the disk. `advice` says how to use a larger one."""
    if (free := shutil.disk_usage(folder).free) < needed:
        found = f"This run needs {needed / 1e9:.1f} GB in {folder}, and {free / 1e9:.1f} GB is free."
        raise CaplibError(f"{found} Make room, or {advice}.")


def read_text(path: Path, *, allow_utf16: bool = False) -> str:
    """Read a UTF-8 file, with or without a byte-order mark. UTF-16, where it is allowed, must have that mark."""
    try:
        check_size(path, path.stat().st_size)
        with path.open("rb") as file:
            is_utf16 = allow_utf16 and file.peek().startswith(codecs.BOM_UTF16_LE)
            with io.TextIOWrapper(file, "utf-16" if is_utf16 else "utf-8-sig") as text:
                return text.read()
    except UnicodeDecodeError as error:
        raise not_utf8(path) from error
    except OSError as error:
        raise CaplibError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def check_size(path: Path, size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise CaplibError(f"{path} is larger than the limit of {MAX_TEXT_BYTES // 10**6:,} MB. Is it the right file?")


def not_utf8(path: Path) -> CaplibError:
    return CaplibError(f'{path} is not UTF-8 text. Save it again with the encoding UTF-8: in Excel, as "CSV UTF-8".')


def read_json(path: Path, without: str | None = None) -> Any:
    """`without` names a key that is dropped from every object as soon as that is read, to save memory."""

    def slimmed(entry: dict[str, Any]) -> dict[str, Any]:
        entry.pop(str(without), None)
        return entry

    text = read_text(path, allow_utf16=True)  # in Windows PowerShell, `caplib caption --json > FILE` writes that
    if not text.strip():
        raise CaplibError(f"{path} is empty. Write or download it again.")
    try:
        return json.loads(text, object_hook=slimmed if without else None)
    except json.JSONDecodeError as error:
        raise CaplibError(
            f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
            "Fix it there or, if the file is cut off, write or download it again."
        ) from error
    except (RecursionError, ValueError) as error:  # nested thousands deep, or a number of thousands of digits
        raise CaplibError(f"{path} is not JSON that caplib can read ({error}). Is it the right file?") from error


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    write_text(path, as_json(value, indent) + "\n")


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False, default=_plain)


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    write_text(path, table.to_csv(index=False, float_format="%.7g", lineterminator="\n"))


class _WeightsInMemory(io.BytesIO):
    def __str__(self) -> str:
        return "memory.weights.h5"  # Keras tells the format from the name


def write_weights(path: Path, model: Any) -> None:
    """Save a Keras model's weights. They are laid out in memory, because HDF5 crashes when the disk fills."""
    content = _WeightsInMemory()
    model.save_weights(content)
    write_bytes(path, content.getvalue())


def write_manifest(path: Path, **details: Any) -> None:
    """Write a JSON object with the format version."""
    write_json(path, {"format": FORMAT, **details})


def read_manifest(path: Path) -> dict[str, Any]:
    manifest = read_json(path)
    if not isinstance(manifest, dict) or not isinstance(manifest.get("format"), int):
        raise CaplibError(f"{path} was not written by caplib: it has no format version. Check the path.")
    _check_format(path, manifest["format"])
    return manifest


def _check_format(path: Path, found: int) -> None:
    if found > FORMAT:
        raise CaplibError(f"{path} has format {found}, and this caplib reads formats up to {FORMAT}. Upgrade caplib.")


def cached_json(path: Path) -> Any:
    """What a cached JSON file holds, or None if it is absent or damaged and must be made again.

    A manifest of a newer format is refused, so that an older caplib never writes over it.
    """
    try:
        value = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    if isinstance(value, dict) and isinstance(value.get("format"), int):
        _check_format(path, value["format"])
    return value


def cached_manifest(path: Path) -> dict[str, Any]:
    """`cached_json` for a file that `write_manifest` wrote. It is empty if the file must be made again."""
    manifest = cached_json(path)
    return manifest if isinstance(manifest, dict) and isinstance(manifest.get("format"), int) else {}


def finish(folder: Path, **details: Any) -> None:
    """Declare the artefact in `folder` complete, with a digest of each of its files. Call it last."""
    write_manifest(folder / MANIFEST, **details, digests={file.name: digest(file) for file in artefact_files(folder)})


def is_finished(folder: Path, wanted: str) -> bool:
    """Whether `folder` holds a complete and undamaged artefact with this fingerprint."""
    manifest = cached_manifest(folder / MANIFEST)
    if manifest.get("fingerprint") != wanted:
        return False
    if "digests" in manifest:
        names = manifest["digests"]
    else:
        names = legacy.artefact_names(folder, manifest, artefact_files(folder))
    return all(is_whole(folder / name, manifest) for name in names)


def is_whole(file: Path, manifest: dict[str, Any]) -> bool:
    """Whether a file is as its manifest records it. Without a record, whether it can be read to its end."""
    if not file.is_file():
        return False
    if recorded := manifest.get("digests", {}).get(file.name):
        return digest(file) == recorded
    try:
        match file.suffix:
            case ".h5":
                import h5py

                h5py.File(file, "r", locking=False).close()  # compares the file's length with its header
            case ".npy":
                import numpy as np

                np.load(file, mmap_mode="r")
            case ".json":
                json.loads(file.read_bytes())
            case ".csv":
                content = file.read_bytes()
                return content.endswith(b"\n") and content.count(b"\n") > 1
    except (OSError, ValueError, EOFError):
        return False
    return True


def artefact_files(folder: Path) -> list[Path]:
    """The files that a manifest describes: all but itself, the checkpoint, a model's card and hidden ones."""
    excluded = (MANIFEST, CHECKPOINT, CARD, README)
    return [file for file in sorted(folder.glob("[!.]*")) if file.is_file() and file.name not in excluded]
