"""What every encoder does. None of it needs Keras."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from caplib.encoders.preprocessing import Preprocessing, probe_photo
from caplib.encoders.specs import MIRRORED, EncoderSpec, View, cache_key
from caplib.errors import CaplibError, Setting
from caplib.util.arrays import Floats, Pixels

if TYPE_CHECKING:
    import keras

_LARGEST = float(np.finfo("float16").max)


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """A network cut in two: a trunk that never trains, and a `top` that fine-tuning may change.

    Encoders of one `spec` have the same trunk, and `key` tells their tops apart. Encoding runs on compiled copies that
    are made at first use, so train the top before that.
    """

    spec: EncoderSpec
    key: str
    precision: str
    batch: int  # photos a step
    load: Callable[[Any], Pixels]  # from anything that `load_photo` takes to the trunk's input (H, W, 3)
    trunk_weights: int
    top: "keras.Model | None" = None
    view: View | None = None  # None: one vector a photo

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def cache_key(self) -> str:
        return cache_key(self.key, self.precision)

    @cached_property
    def stand_in(self) -> Pixels:
        """An input that can take the place of a photo which cannot be read."""
        return self.load(probe_photo())

    def frozen_output(self, pixels: Pixels) -> Floats:
        return self._run_trunk(pixels[:, :, ::-1] if self.key.endswith(MIRRORED) else pixels)

    def finish(self, frozen: Floats) -> Floats:
        """Features (B, H, W, D) from the trunk's output, in the half precision that the cache keeps."""
        raise NotImplementedError

    def viewed(self, view: View) -> "Encoder":
        """The frozen encoder, giving what a decoder asks for."""
        raise NotImplementedError

    def tunable(self, key: str, width: int) -> "Encoder":
        """The encoder under two new ReLU layers. It takes over this one's layers, so use this one no further."""
        raise NotImplementedError

    @property
    def trunk_only(self) -> "Encoder":
        """The encoder whose features are the top's input."""
        raise NotImplementedError

    @property
    def tuned_convolutions(self) -> "list[keras.Layer]":
        """The layers of the top below the two new ones."""
        return []

    def _run_trunk(self, pixels: Pixels) -> Floats:
        raise NotImplementedError

    def _laid_out(self, summary: Floats, maps: Floats) -> Floats:
        features = summary[:, None, None, :]
        if self.view and self.view.side:
            grid = regions(maps, self.view.side)
            row = grid.reshape(len(grid), 1, -1, grid.shape[-1])
            features = grid if self.view.layout == "maps" else np.concatenate([features, row], axis=2)
        return self._for_cache(features)

    def _for_cache(self, features: Floats) -> Floats:
        if not (largest := np.abs(features).max()) <= _LARGEST:
            raise CaplibError(
                f"The encoder {self.name} gave a feature of {largest:g}, and the cache holds numbers up to "
                f"{_LARGEST:,.0f}. Scale a function's features down; for a network, ",
                Setting("precision", "float32", verb="pass"),
                ".",
            )
        return features.astype("float16")


def regions(maps: Floats, side: int) -> Floats:
    """Average square maps (B, H, H, D) to (B, side, side, D)."""
    shares = region_shares(maps.shape[1], side)
    return np.einsum("ih,jw,bhwd->bijd", shares, shares, maps.astype("float32"), optimize=True)


def region_shares(size: int, side: int) -> Floats:
    """How much each of `size` cells counts in each of `side` regions, (side, size): by the length that they share."""
    return np.eye(side, dtype="float32").repeat(size, axis=1).reshape(side, size, side).sum(axis=2) / size


def maps_of(tokens: Floats) -> Floats:
    """Tokens (B, 1 + R, D) as square maps, without the first token."""
    side = math.isqrt(tokens.shape[1] - 1)
    return tokens[:, 1:].reshape(len(tokens), side, side, -1)


def preprocessing_of(spec: EncoderSpec) -> Preprocessing:
    assert spec.architecture.preprocessing is not None
    return spec.architecture.preprocessing
