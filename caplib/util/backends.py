"""Choosing Keras's backend, which has to be done before Keras loads. TensorFlow is the default."""

import json
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from caplib.errors import CaplibError, unknown
from caplib.util import extras, hardware
from caplib.util.progress import status

VARIABLE = "KERAS_BACKEND"
TITLES = {"tensorflow": "TensorFlow", "jax": "JAX", "torch": "PyTorch"}


def choose() -> str:
    """The backend that Keras will load. Unless the user has chosen, that is one which can use this machine's GPU."""
    if name := chosen_by_user():
        return name
    if not find_spec("tensorflow"):
        name = next(filter(find_spec, ("torch", "jax")), "tensorflow")
        reason = "TensorFlow is not installed"
    elif not tensorflow_has_cuda() and _pytorch_finds_gpu():
        name, reason = "torch", "it can use this machine's GPU"
    if name in (None, "tensorflow"):
        return "tensorflow"
    os.environ[VARIABLE] = name  # also for the processes that this one starts
    status(f"Keras runs on {TITLES[name]}, because {reason}. Set {VARIABLE} to choose another backend.")
    return name


def chosen_by_user() -> str | None:
    """The backend of a Keras that has loaded, or the one in KERAS_BACKEND or in Keras's settings file."""
    name = sys.modules["keras"].backend.backend() if "keras" in sys.modules else os.environ.get(VARIABLE)
    name = name or _in_settings_file()
    if name and name not in TITLES:
        raise unknown(VARIABLE, name, TITLES)
    return name


def _in_settings_file() -> str | None:
    """Keras writes "tensorflow" there by itself, so only another name is a choice."""
    with suppress(OSError, ValueError):
        file = Path(os.environ.get("KERAS_HOME", "~/.keras"), "keras.json").expanduser()
        name = json.loads(file.read_bytes()).get("backend")
        return None if name == "tensorflow" else name
    return None


def shares_cores() -> bool:
    """Whether two processes can work side by side. PyTorch's threads keep their cores busy while they wait."""
    return choose() != "torch"


def tensorflow_has_cuda() -> bool:
    """Whether NVIDIA's packages for TensorFlow are installed. PyTorch's leave out the compiler, which XLA needs."""
    return platform.system() == "Linux" and any(metadata.distributions(name="nvidia-cuda-nvcc-cu12"))


def _pytorch_finds_gpu() -> bool:
    if not find_spec("torch") or not (hardware.is_apple_silicon() or hardware.nvidia_card()):
        return False
    with suppress(CaplibError):  # TensorFlow still works, and `caplib doctor` reports a broken PyTorch
        return extras.torch_device() != "cpu"
    return False


@contextmanager
def hiding_tensorflow() -> Iterator[None]:
    """On another backend, importing TensorFlow fails within this, unless the program has imported it already.

    Keras and keras-hub import it whenever they find it. That takes seconds, and it can take the GPU's memory.
    """
    if "tensorflow" in sys.modules or (chosen_by_user() or "tensorflow") == "tensorflow":
        yield
        return
    sys.modules["tensorflow"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules["tensorflow"]
