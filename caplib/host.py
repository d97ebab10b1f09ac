"""Changes to the whole process, which only an entry point may make: the command line, or a lesson's first cells."""

import ctypes
import gc
import logging
import os
import platform
import signal
import sys
import time
import warnings
from collections.abc import Mapping
from contextlib import suppress
from threading import RLock, Thread
from typing import Any

from caplib.errors import InputWarning
from caplib.util import backends
from caplib.util.alt_text import alt_text

__all__ = ["configure"]

# Importing Keras and tracing a step make millions of lasting objects, which Python by default searches for garbage
# so often that it takes a third of the time.
_OBJECTS_BETWEEN_COLLECTIONS = 30_000
_ENVIRONMENT = {
    "TF_CPP_MIN_LOG_LEVEL": "3",  # or TensorFlow fills every notebook with notices about absent GPUs
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # take GPU memory as it is needed, so that two notebooks can share a card
    # Keep a step's memory for the next step. Otherwise, on CPUs where TensorFlow does not use oneDNN, the system hands
    # it over afresh each time, page by page.
    "TF_CPU_ALLOCATOR_USE_BFC": "true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "PYTORCH_ENABLE_MPS_FALLBACK": "1",  # an operation that Apple's GPU lacks runs on the CPU
}

_configured = False


def configure() -> None:
    """Make Keras load quietly and faster, and show caplib's notes without a line of code. Call it before Keras loads.

    In a notebook, each figure also gets a description in words, which is its alt text on the course's site.

    Importing caplib changes nothing in your program. The lessons call this first, and your own program may.

    >>> configure()
    >>> "TF_CPP_MIN_LOG_LEVEL" in os.environ
    True
    """
    global _configured
    if _configured:
        return
    _configured = True
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    if 0 < gc.get_threshold()[0] < _OBJECTS_BETWEEN_COLLECTIONS:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Each length bucket is compiled once, on purpose. TensorFlow takes that for a mistake.
    logging.getLogger("tensorflow").addFilter(lambda entry: "tf.function retracing" not in entry.getMessage())
    # On Windows, TensorFlow complains of the old names that Keras itself uses.
    logging.getLogger("tensorflow").addFilter(lambda entry: "Please use tf.compat.v1" not in entry.getMessage())
    # On an NVIDIA GPU, PyTorch says this at every step of an LSTM, whose weights Keras keeps in arrays of its own.
    warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")
    usual = warnings.formatwarning

    def formatted(message: Any, category: type[Warning], *place: Any, **options: Any) -> str:
        if isinstance(message, InputWarning):
            return f"Note: {message.in_notebook()}\n"
        return usual(message, category, *place, **options)

    warnings.formatwarning = formatted
    if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        backends.choose()  # a cell may import Keras itself
        _describe_figures(shell)


def _describe_figures(shell: Any) -> None:
    """A notebook stores a plain text beside each figure, which by default tells only the figure's size."""
    formatter = shell.display_formatter.mimebundle_formatter  # matplotlib resets the formatters of single types
    formatter.for_type_by_name("matplotlib.figure", "Figure", lambda figure: {"text/plain": alt_text(figure)})


def free_memory() -> None:
    """Collect what reference cycles hold, such as compiled steps. On Linux, hand it back to the system too."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def worker(*, quiet: bool = False, variables: Mapping[str, str] | None = None) -> Any:
    """An executor with one process, which has these further environment `variables`. It ends when this one does."""
    from loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, initializer=_start_worker, initargs=(os.getpid(), quiet), env=variables)


def _start_worker(parent: int, quiet: bool) -> None:
    import psutil
    from tqdm import tqdm

    def end_with_parent() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    Thread(target=end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the parent stops it
    tqdm.set_lock(RLock())  # its own lock is a semaphore, which would outlive a worker that is killed
    if quiet:
        # Python's stream for a Windows console can write to nothing else, so it is replaced too.
        sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123, SIM115
        os.dup2(sys.stderr.fileno(), 2)
    configure()


def is_configured() -> bool:
    return _configured
