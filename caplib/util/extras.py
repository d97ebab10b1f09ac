"""What only an extra installs: Gradio, and the models that load through transformers and PyTorch."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from caplib.errors import CaplibError, Part, Setting, cause_of

_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"  # without it, transformers asks the hub to convert older weights
_SETTINGS = threading.RLock()
_EXTRAS = {
    "transformers": ("transformers", "torch"),
    "arabic": ("transformers", "torch", "sentencepiece", "sacremoses"),
    "serve": ("gradio",),
}


def is_installed(extra: str) -> bool:
    return all(map(find_spec, _EXTRAS[extra]))


def require(user: str, extra: str = "arabic", unless: Setting | None = None) -> None:
    if not is_installed(extra):
        exception: list[Part] = [", unless you ", unless, ","] if unless else []
        raise CaplibError(
            user,
            *exception,
            f" needs the {extra} extra. In caplib's folder, run: "
            f'pip install --constraint requirements.txt --editable ".[{extra}]" '
            "(for a computer with a GPU, see docs/install.md first)",
        )


def imported(name: str) -> Any:
    """The module "torch" or "transformers". An installed one can still fail to load its compiled libraries."""
    try:
        return import_module(name)
    except Exception as error:  # ImportError, OSError or RuntimeError, by the library that is at fault
        raise CaplibError(
            f"{name} is installed but does not load ({cause_of(error)}). Run `caplib doctor`, and see docs/install.md."
        ) from error


def torch_device() -> str:
    """Where PyTorch runs a model: "cuda" for an NVIDIA GPU, "mps" for Apple's, and otherwise "cpu"."""
    torch = imported("torch")
    with suppress(RuntimeError):  # each build of PyTorch has code for only some generations of cards
        if torch.cuda.is_available() and torch.ones(1, device="cuda").item():
            return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


@contextmanager
def quiet() -> Iterator[None]:
    """Within the block, transformers logs only errors and converts no weights. Its settings are then put back."""
    logger = logging.getLogger("transformers")
    with _SETTINGS:
        level, was_set = logger.level, _NO_CONVERSION in os.environ
        logger.setLevel(logging.ERROR)
        os.environ.setdefault(_NO_CONVERSION, "1")
        try:
            yield
        finally:
            logger.setLevel(level)
            if not was_set:
                os.environ.pop(_NO_CONVERSION, None)


@contextmanager
def without_bars() -> Iterator[None]:
    """As `quiet`, and without the bars that transformers draws while it loads weights."""
    switches = imported("transformers").utils.logging
    bars = switches.is_progress_bar_enabled()
    switches.disable_progress_bar()
    try:
        with quiet():
            yield
    finally:
        if bars:
            switches.enable_progress_bar()


def load(kind: str, source: str, role: str, revision: str = "main", extra: str = "arabic") -> Any:
    """`transformers.KIND.from_pretrained`, for a name on the Hugging Face hub or a folder."""
    require(source, extra)
    imported("torch")
    transformers = imported("transformers")
    try:
        with quiet():
            return getattr(transformers, kind).from_pretrained(source, revision=revision, trust_remote_code=False)
    except Exception as error:  # of transformers, the hub's client, its HTTP library or a file format's
        raise CaplibError(
            f"Cannot load the {role} {source} ({cause_of(error)}). Check the name and the network, or name a "
            "folder that holds a copy of the model."
        ) from error
