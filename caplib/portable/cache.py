"""Converting each model once, and keeping its graphs under `$CAPLIB_HOME/onnx`."""

import hashlib
import os
import shutil
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from caplib import host, store
from caplib.errors import CaplibError, cause_of
from caplib.folders.model import LARGE, ModelFolder, model_files
from caplib.training import launch
from caplib.util import backends
from caplib.util.progress import status
from caplib.versions import SOURCES_AT_IMPORT

_ROOM = 2e9  # bytes that must be free. SmolVLM's graphs take 1 GB in float32
_MOST_BYTES = 3e9  # of other models' graphs. Beyond this, those that were used longest ago are deleted
_CONVERTERS = ("keras", "onnx", "onnxruntime", "tensorflow", "tf2onnx")
_ENVIRONMENT = {
    backends.VARIABLE: "tensorflow",
    launch.VARIABLE: "",
    "CUDA_VISIBLE_DEVICES": "-1",
    "OPENBLAS_NUM_THREADS": "1",  # on a busy computer, NumPy's threads mostly wait for each other
    "TF_CPU_ALLOCATOR_USE_BFC": "false",  # so that the encoder's memory is free again for the decoder
}


class NotConvertedError(CaplibError):
    """The model may still run in Keras."""


def is_quantised(model: ModelFolder, precision: str) -> bool:
    """Only for a model whose validation score was measured with 8-bit weights, by benchmarks/quantisation.py."""
    return precision == "auto" and model.is_pretrained and model.name == LARGE


def converted_folder(model: ModelFolder, precision: str) -> Path:
    """The model's graphs, which are written first if they are missing or damaged, or if caplib's code has changed."""
    quantised = is_quantised(model, precision)
    files = [store.digest(model.path / name) for name in model_files(model.decoder)]
    code = hashlib.sha256(b"".join(SOURCES_AT_IMPORT.values())).hexdigest()
    folder = store.home() / "onnx" / store.fingerprint(files, code, quantised)
    if not store.is_finished(folder, folder.name):
        with store.locked(folder.parent):
            if not store.is_finished(folder, folder.name):  # another process may have been first
                _convert(model, folder, quantised)
    with suppress(OSError):  # the cache may be read-only
        os.utime(folder)
    return folder


def _convert(model: ModelFolder, folder: Path, quantised: bool) -> None:
    """A failure that would only come again is noted, so that it is not waited for each time."""
    from loky import ProcessPoolExecutor

    versions = [each.version for name in _CONVERTERS for each in metadata.distributions(name=name)]
    note = store.cached_manifest(folder / store.MANIFEST)
    if note.get("failed_with") == versions:
        raise NotConvertedError(note["reason"])
    shutil.rmtree(folder, ignore_errors=True)
    _make_room(folder.parent)
    folder.mkdir(exist_ok=True)
    status(f"Converting {model.title} for ONNX Runtime. This is done once.")
    pool = ProcessPoolExecutor(1, initializer=host.start_worker, initargs=(os.getpid(), False), env=_ENVIRONMENT)
    try:
        reason = pool.submit(_in_worker, model.path, folder, quantised).result()
    except RuntimeError as error:  # the worker was killed, perhaps for lack of memory
        raise NotConvertedError(cause_of(error)) from error
    finally:
        pool.shutdown(kill_workers=True)
    if reason:
        shutil.rmtree(folder, ignore_errors=True)
        store.write_manifest(folder / store.MANIFEST, failed_with=versions, reason=reason)
        raise NotConvertedError(reason)
    store.finish(folder, fingerprint=folder.name)


def _in_worker(path: Path, folder: Path, quantised: bool) -> str | None:
    """Gives the reason that the model cannot be converted, if there is one."""
    try:
        from caplib.portable.conversion import convert

        convert(path, folder, quantised)
    except (CaplibError, OSError):  # such as a failed download or a full disk, which the user can mend
        raise
    except Exception as error:  # of TensorFlow, tf2onnx, PyTorch or ONNX Runtime
        return cause_of(error)
    return None


def _make_room(cache: Path) -> None:
    kept = 0
    for folder in sorted(cache.glob("[!.]*/"), key=lambda folder: -folder.stat().st_mtime):
        is_unfinished = not (folder / store.MANIFEST).exists()
        kept += 0 if is_unfinished else sum(file.stat().st_size for file in folder.iterdir())
        if is_unfinished or kept > _MOST_BYTES:
            shutil.rmtree(folder, ignore_errors=True)
    if shutil.disk_usage(cache).free < _ROOM:
        raise NotConvertedError(f"It needs {_ROOM / 1e9:g} GB of free space in {cache}")
