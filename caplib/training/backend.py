"""Loading Keras, on the backend that suits this machine and the choice to distribute training."""

import faulthandler
import functools
import gc
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from importlib import import_module

from caplib import host
from caplib.errors import CaplibError, cause_of
from caplib.training import launch
from caplib.util import backends


@functools.cache
def load() -> None:
    """Import Keras and, on several machines, join the others. JAX must do that before it computes anything."""
    if mode := launch.mode():
        os.environ.setdefault(backends.VARIABLE, launch.BACKENDS[mode])
    chosen = backends.choose()
    try:
        with loading(), backends.hiding_tensorflow():
            import keras

            if chosen != "tensorflow":  # Keras looks for TensorFlow only once, and that must be while it is hidden
                _ = import_module("keras.src.utils.module_utils").tensorflow.available
    except ModuleNotFoundError as error:
        wanted = f".[{error.name}]" if error.name in ("jax", "torch") else "."
        cure = f'pip install --constraint requirements.txt --editable "{wanted}"'
        raise CaplibError(f"Keras needs {error.name}, which is missing. In caplib's folder, run: {cure}") from error
    except Exception as error:  # most often of a compiled library
        raise CaplibError(f"Keras does not load ({cause_of(error)}). Run `caplib doctor`.") from error
    if mode and (wanted := launch.BACKENDS[mode]) != chosen:
        raise CaplibError(
            f"{launch.VARIABLE}={mode} needs the {wanted} backend, and Keras runs on {chosen}. "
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
def loading() -> Iterator[None]:
    """Import Keras or TensorFlow within this. In a configured process it is quiet, and faster.

    The import makes a million objects that stay for good. They are set aside, out of every search for garbage.
    """
    if not host.is_configured():
        yield
        return
    collecting = gc.isenabled()
    gc.collect()
    gc.disable()
    try:
        with _quiet():
            yield
    finally:
        gc.freeze()
        if collecting:
            gc.enable()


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
        on_console = sys.stderr.isatty()
        os.dup2(held.fileno(), 2)
        # Python's stream for a Windows console can write to nothing else. Loggers keep this one, so it stays open.
        stream = os.fdopen(2, "w", buffering=1, encoding="utf-8", closefd=False) if on_console else sys.stderr
        try:
            with redirect_stderr(stream):
                yield
        except Exception:
            held.seek(0)
            console.write(held.read())
            raise
        finally:
            os.dup2(console.fileno(), 2)
            if report_crashes:
                faulthandler.disable()
