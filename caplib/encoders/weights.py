"""Where each encoder's ImageNet weights come from. Fetching them needs no Keras, so a run can fail early."""

import logging
from pathlib import Path

from huggingface_hub import hf_hub_download

from caplib.config import ENCODERS
from caplib.errors import CaplibError, unknown
from caplib.store import fingerprint

__all__: list[str] = []

# Repository and commit on the Hugging Face hub.
_HUB = {
    "resnet18": ("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    "resnet50": ("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
}


def plain_key(name: str) -> str:
    """The name under which an ImageNet encoder's features are cached."""
    if name not in ENCODERS:
        raise unknown("encoder", name, ENCODERS)
    return f"{name}-{fingerprint(_HUB.get(name, 'keras.applications'))}"


def maps_key(name: str, side: int) -> str:
    """The name for its last convolutions' output, averaged to `side` by `side` regions."""
    return f"{plain_key(name)}-maps{side}"


def cache_key(key: str, precision: str) -> str:
    """Asking for a precision by name gets features of its own. Under "auto", any machine's will do."""
    return key if precision == "auto" else f"{key}-{precision}"


def is_resnet(name: str) -> bool:
    return name in _HUB


def resnet_folder(name: str) -> Path:
    """Download a ResNet unless it is cached, and give the folder that holds it."""
    repository, commit = _HUB[name]
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # it reports each retry; we report the outcome
    try:
        files = [hf_hub_download(repository, file, revision=commit) for file in ("config.json", "model.safetensors")]
    except Exception as error:  # the hub client lets through errors of several HTTP libraries
        raise CaplibError(
            f"Cannot download the {name} weights, {repository} on the Hugging Face hub ({type(error).__name__}). "
            "Check the network and that HF_HUB_OFFLINE is unset, or copy the folder "
            f"models--{repository.replace('/', '--')} from ~/.cache/huggingface/hub on a machine that has it."
        ) from error
    return Path(files[0]).parent
