"""Converting each model once, and keeping its graphs under `$CAPLIB_HOME/onnx`."""

import hashlib
import os
import shutil
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from caplib import host, store
from caplib.errors import CaplibError, cause_of, unknown
from caplib.folders.model import LARGE, ModelFolder
from caplib.training import launch
from caplib.util import backends
from caplib.util.progress import status
from caplib.versions import SOURCES_AT_IMPORT

_ROOM = 2e9  # bytes that must be free. SmolVLM's graphs take 1 GB in float32
_MOST_BYTES = 3e9  # of other models' graphs. Beyond this, those that were used longest ago are deleted
_CONVERTERS = ("keras", "onnx", "onnxruntime", "tensorflow", "tf2onnx", "torch", "transformers")
_PRECISIONS = ("auto", "float32")  # of a trained model
_ENVIRONMENT = {
    backends.VARIABLE: "tensorflow",
    launch.VARIABLE: "",
    "CUDA_VISIBLE_DEVICES": "-1",
    "OPENBLAS_NUM_THREADS": "1",  # on a busy computer, NumPy's threads mostly wait for each other
    "TF_CPU_ALLOCATOR_USE_BFC": "false",  # with the next, so that TensorFlow keeps no memory that it has freed
    "TF_ENABLE_ONEDNN_OPTS": "0",
}


class NotConvertedError(CaplibError):
    """The model may still run in Keras."""


def check_precision(precision: str) -> None:
    if precision not in _PRECISIONS:
        raise unknown("precision", precision, _PRECISIONS)


def is_quantised(model: ModelFolder, precision: str) -> bool:
    """Only for a model whose validation score was measured with 8-bit weights, by benchmarks/quantisation.py."""
    return precision == "auto" and model.is_pretrained and model.name == LARGE


def converted_folder(model: ModelFolder, precision: str, *, retry: bool = False) -> Path:
    """The model's graphs, which are written first if they are missing or damaged, or if caplib's code has changed.

    A failure that would only come again is noted, and is not waited for a second time unless `retry` is set.
    """
    quantised = is_quantised(model, precision)
    folder = store.home() / "onnx" / store.fingerprint(model.digests, _code(), quantised)
    if not store.is_finished(folder, folder.name):
        with store.locked(folder.parent):
            note = store.cached_manifest(folder / store.MANIFEST)
            if note.get("failed_with") == _converters() and not retry:
                raise NotConvertedError(note["reason"])
            if not store.is_finished(folder, folder.name):  # another process may have been first
                _convert(model, folder, quantised)
    with suppress(OSError):  # the cache may be read-only
        os.utime(folder)
    return folder


def _code() -> str:
    """Of the modules' bytes. Their syntax trees would take longer than a caption."""
    return hashlib.sha256(b"".join(SOURCES_AT_IMPORT.values())).hexdigest()


def _converters() -> list[str]:
    return [each.version for name in _CONVERTERS for each in metadata.distributions(name=name)]


def _convert(model: ModelFolder, folder: Path, quantised: bool) -> None:
    _check_unchanged(model)
    shutil.rmtree(folder, ignore_errors=True)
    _make_room(folder.parent)
    folder.mkdir(exist_ok=True)
    status(f"Converting {model.title} for ONNX Runtime. This is done once.")
    pool = host.worker(variables=_ENVIRONMENT)
    try:
        reason = pool.submit(_in_worker, model.path, folder, quantised, _code()).result()
    except RuntimeError as error:  # the worker was killed, perhaps for lack of memory
        raise NotConvertedError(cause_of(error)) from error
    finally:
        pool.shutdown(kill_workers=True)
    _check_unchanged(model)
    if reason:
        shutil.rmtree(folder, ignore_errors=True)
        store.write_manifest(folder / store.MANIFEST, failed_with=_converters(), reason=reason)
        raise NotConvertedError(reason)
    store.finish(folder, fingerprint=folder.name)


def _check_unchanged(model: ModelFolder) -> None:
    """The worker reads the folder, and its graphs are kept under the digests of the model that was loaded."""
    if model.has_changed():
        raise NotConvertedError("Its folder has changed since it was loaded")


def _in_worker(path: Path, folder: Path, quantised: bool, code: str) -> str | None:
    """Gives any lasting reason that the model cannot be converted. Failures that the user can mend are raised."""
    if code != _code():
        raise NotConvertedError("caplib's files have changed since Python loaded them. Restart it, or the kernel")
    try:
        from caplib.portable.conversion import convert
        from caplib.training.devices import is_out_of_memory
    except Exception as error:  # Keras may run on another backend
        raise NotConvertedError(f"Converting needs TensorFlow and tf2onnx ({cause_of(error)})") from error
    try:
        convert(path, folder, quantised)
    except (CaplibError, OSError):  # such as a failed download or a full disk
        raise
    except Exception as error:  # of TensorFlow, tf2onnx, PyTorch or ONNX Runtime, whose classes are their own
        if is_out_of_memory(error):
            raise NotConvertedError(cause_of(error)) from error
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
