"""Encoders by name and key: the frozen ones, and the fine-tuned ones kept under `$CAPLIB_HOME/encoders`."""

from dataclasses import replace
from pathlib import Path

from caplib import store
from caplib.config.experiment import DINO
from caplib.encoders.dino import dino_encoder
from caplib.encoders.networks import Encoder, maps_encoder, plain_encoder, tunable_encoder
from caplib.encoders.specs import MIRRORED, View
from caplib.errors import CaplibError

WEIGHTS = "top.weights.h5"


def folder_of(key: str) -> Path:
    return store.home() / "encoders" / key


def load_encoder(name: str, key: str, precision: str = "auto") -> Encoder:
    if key.endswith(MIRRORED):
        return replace(load_encoder(name, key.removesuffix(MIRRORED), precision), key=key)
    if view := View.named(name, key):
        if name == DINO:
            return dino_encoder(view, precision)
        return maps_encoder(view, precision) if view.side else plain_encoder(name, precision)
    folder = folder_of(key)
    if not store.is_finished(folder, key):
        raise CaplibError(
            f"The fine-tuned encoder {key} is not in {folder.parent}, or is damaged. Copy its folder there from the "
            "machine that trained it, or run the lesson on encoders."
        )
    encoder = tunable_encoder(name, key, store.read_manifest(folder / store.MANIFEST)["settings"]["width"], precision)
    assert encoder.top is not None
    encoder.top.load_weights(folder / WEIGHTS)
    return encoder
