"""Loading Keras: quietly, and after the choice of how work is spread has been read."""

import faulthandler
import gc
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from caplib._causes import cause_of
from caplib.config import DISTRIBUTE, distribution
from caplib.errors import CaplibError

# Importing Keras and tracing a step make millions of lasting objects, which Python by default searches for garbage
# so often that it takes a third of the time.
_OBJECTS_BETWEEN_COLLECTIONS = 30_000


def load() -> None:
    """Import Keras and, on several machines, join the others. JAX must do that before it computes anything."""
    if 0 < gc.get_threshold()[0] < _OBJECTS_BETWEEN_COLLECTIONS:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    mode = distribution()
    if mode == "machines":
        os.environ.setdefault("KERAS_BACKEND", "jax")
    try:
        with _quiet():
            import keras
    except ModuleNotFoundError as error:
        cure = "pip install -e '.[jax]'" if error.name == "jax" else "pip install -e ."
        raise CaplibError(f"Keras needs {error.name}, which is missing. In caplib's folder, run: {cure}") from error
    except Exception as error:  # most often of a compiled library
        raise CaplibError(f"Keras does not load ({cause_of(error)}). Run `caplib doctor`.") from error
    if mode and (wanted := {"gpus": "tensorflow", "machines": "jax"}[mode]) != keras.backend.backend():
        raise CaplibError(
            f"{DISTRIBUTE}={mode} needs the {wanted} backend, and Keras runs on {keras.backend.backend()}. "
            f"Set KERAS_BACKEND={wanted}."
        )
    if mode == "machines":
        try:
            keras.distribution.initialize()
        except (ValueError, RuntimeError) as error:
            raise CaplibError(
                f"Cannot join the other machines ({error}). Start every process with srun, or give each "
                "KERAS_DISTRIBUTION_JOB_ADDRESSES, _NUM_PROCESSES and _PROCESS_ID, as docs/clusters.md shows."
            ) from error


@contextmanager
def _quiet() -> Iterator[None]:
    """TensorFlow's C++ prints notices while it loads, before it reads any setting that would silence them.

    They are held back, and shown if loading fails. With TF_CPP_MIN_LOG_LEVEL=0, nothing is held back.
    """
    if sys.__stderr__ is None or os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "0":  # None: a program without a console
        yield
        return
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as console:
        report_crashes = not faulthandler.is_enabled()
        if report_crashes:  # a crash takes the held text with it, and would otherwise leave no word at all
            faulthandler.enable(console)
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            console.write(held.read())
            raise
        finally:
            os.dup2(console.fileno(), 2)
            if report_crashes:
                faulthandler.disable()
