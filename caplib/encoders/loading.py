"""Encoders by name and key: the frozen ones, and the fine-tuned ones kept under `$CAPLIB_HOME/encoders`."""

import importlib
from dataclasses import replace
from pathlib import Path

from safetensors import SafetensorError

import caplib.training.devices  # noqa: F401  (loads Keras)
from caplib import store
from caplib.encoders.encoder import Encoder
from caplib.encoders.last_blocks import frozen_part
from caplib.encoders.specs import MIRRORED, AnyEncoder, EncoderSpec, View, encoder_spec, is_tuned
from caplib.errors import CaplibError

__all__ = ["load_encoder", "tunable_encoder"]

WEIGHTS = "top.weights.h5"


def folder_of(key: str) -> Path:
    return store.home() / "encoders" / key


def load_encoder(encoder: AnyEncoder, key: str | None = None, precision: str = "auto") -> Encoder:
    """An encoder by its short name, its hub name, its folder or a function, as `Experiment` takes them.

    It gives the features of this `key`, or without one the frozen network's vector.

    >>> encoder = load_encoder("resnet18")
    >>> encoder.spec.title, encoder.trunk_weights
    ('ResNet-18', 2787264)
    """
    spec = encoder_spec(encoder)
    key = key or spec.key
    if key.endswith(MIRRORED):
        return replace(load_encoder(spec, key.removesuffix(MIRRORED), precision), key=key)
    if view := View.named(spec, key):
        return frozen_part(view, precision) if view.trained_blocks else _built(spec, precision).viewed(view)
    if not is_tuned(spec, key):
        raise CaplibError(f"The encoder {spec.name} has changed since its features were named {key}. Run this again.")
    folder = folder_of(key)
    if not store.is_finished(folder, key):
        raise CaplibError(
            f"The fine-tuned encoder {key} is not in {folder.parent}, or is damaged. Copy its folder there from the "
            "machine that trained it, or run the lesson on encoders."
        )
    tuned = tunable_encoder(spec, key, store.read_manifest(folder / store.MANIFEST)["settings"]["width"], precision)
    assert tuned.top is not None
    tuned.top.load_weights(folder / WEIGHTS)
    return tuned


def tunable_encoder(encoder: AnyEncoder, key: str, width: int, precision: str = "auto") -> Encoder:
    """The encoder under two new ReLU layers of this width. All of its `top` can train, except BatchNorm.

    >>> encoder = tunable_encoder(lambda pixels: pixels.mean(axis=(1, 2)), "untrained", width=8)
    >>> [layer.name for layer in encoder.top.layers[-2:]]
    ['fc1', 'fc2']
    """
    return _built(encoder_spec(encoder), precision).tunable(key, width)


def _built(spec: EncoderSpec, precision: str) -> Encoder:
    spec.download()
    family = importlib.import_module(f"caplib.encoders.{spec.architecture.family}")
    try:
        return family.build(spec, precision)
    except (SafetensorError, KeyError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0][:200]
        raise CaplibError(
            f"The weights of the encoder {spec.name} are damaged, or do not fit its configuration ({reason}). "
            "Delete them, and download or save the model again."
        ) from error
