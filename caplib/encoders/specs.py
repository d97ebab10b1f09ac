"""Where each encoder's weights come from, and the names of its features. None of it needs Keras."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download

from caplib._causes import cause_of
from caplib.config import Experiment, MergeConfig, TransformerConfig
from caplib.config.experiment import DINO, ENCODERS
from caplib.errors import CaplibError, unknown
from caplib.store import fingerprint

# Repository and commit on the Hugging Face hub.
HUB = {
    "resnet18": ("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    "resnet50": ("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
    DINO: ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
}
HUB_FILES = ("config.json", "model.safetensors")
MIRRORED = "-mirrored"  # ends the key of features of photos that were flipped from left to right


@dataclass(frozen=True)
class View:
    """What a decoder gets of a frozen encoder.

    The `layout` is "vector" (1, 1, D), "maps" (side, side, D), or "tokens" (1, 1 + side², D): a summary, then the maps.
    """

    name: str
    layout: str = "vector"
    side: int = 0

    @classmethod
    def of(cls, experiment: Experiment) -> "View":
        if isinstance(decoder := experiment.decoder, MergeConfig) or not decoder.side:
            return cls(experiment.encoder)
        return cls(experiment.encoder, "tokens" if isinstance(decoder, TransformerConfig) else "maps", decoder.side)

    @classmethod
    def named(cls, name: str, key: str) -> "View | None":
        found = re.fullmatch(rf"{plain_key(name)}(?:-(maps|tokens)([1-9]\d?))?", key)
        return cls(name, found[1] or "vector", int(found[2] or 0)) if found else None

    @property
    def key(self) -> str:
        return plain_key(self.name) + (f"-{self.layout}{self.side}" if self.side else "")


def plain_key(name: str) -> str:
    """The name under which a frozen encoder's vectors are cached."""
    if name not in ENCODERS:
        raise unknown("encoder", name, ENCODERS)
    return f"{name}-{fingerprint(HUB.get(name, 'keras.applications'))}"


def check_name(name: str) -> None:
    plain_key(name)


def cache_key(key: str, precision: str) -> str:
    """Asking for a precision by name gets features of its own. Under "auto", any machine's will do."""
    return key if precision == "auto" else f"{key}-{precision}"


def is_known(name: str, key: str) -> bool:
    """Whether a model's encoder is one of ours, with the weights that we download."""
    return name in ENCODERS and bool(View.named(name, key) or re.fullmatch(rf"{name}-people-\w+", key))


def is_on_hub(name: str) -> bool:
    return name in HUB


def hub_folder(name: str) -> Path:
    """Download an encoder unless it is cached, and give the folder that holds it."""
    repository, commit = HUB[name]
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # it reports each retry; we report the outcome
    try:
        files = [hf_hub_download(repository, file, revision=commit) for file in HUB_FILES]
    except Exception as error:  # the hub client lets through errors of several HTTP libraries
        raise CaplibError(
            f"Cannot download the {name} weights, {repository} on the Hugging Face hub ({cause_of(error)}). "
            "Check the network and that HF_HUB_OFFLINE is unset, or copy the folder "
            f"models--{repository.replace('/', '--')} from ~/.cache/huggingface/hub on a machine that has it."
        ) from error
    return Path(files[0]).parent
