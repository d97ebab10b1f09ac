"""Models that load through transformers and PyTorch, which only the `arabic` extra installs."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from caplib._causes import cause_of
from caplib.errors import CaplibError


def require(user: str) -> None:
    if not all(map(find_spec, ("transformers", "torch", "sentencepiece", "sacremoses"))):
        raise CaplibError(
            f"{user} needs the arabic extra. In caplib's folder, run: "
            "pip install --constraint requirements.txt --editable '.[arabic]' "
            "(with the gpu extra, follow docs/install.md instead)"
        )


def imported(name: str) -> Any:
    """The module "torch" or "transformers". An installed one can still fail to load its compiled libraries."""
    try:
        return import_module(name)
    except Exception as error:  # ImportError, OSError or RuntimeError, by the library that is at fault
        raise CaplibError(
            f"{name} is installed but does not load ({cause_of(error)}). Run `caplib doctor`, and see docs/install.md."
        ) from error


def load(kind: str, source: str, role: str) -> Any:
    """`transformers.KIND.from_pretrained`, for a name on the Hugging Face hub or a folder."""
    require(source)
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # or it asks the hub to convert older weights
    imported("torch")
    transformers = imported("transformers")
    transformers.logging.set_verbosity_error()
    try:
        return getattr(transformers, kind).from_pretrained(source, trust_remote_code=False)
    except Exception as error:  # of transformers, the hub's client, its HTTP library or a file format's
        raise CaplibError(
            f"Cannot load the {role} {source} ({cause_of(error)}). Check the name and the network, or name a "
            "folder that holds a copy of the model."
        ) from error
