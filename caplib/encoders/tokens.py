"""Encoders that stay frozen as a whole: vision transformers, networks in PyTorch, and functions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import keras
import numpy as np
from keras import layers

from caplib.encoders.encoder import Encoder, maps_of, preprocessing_of
from caplib.encoders.networks import Network, compiled, compiled_transformer, new_layers
from caplib.encoders.specs import EncoderSpec, View
from caplib.util.arrays import Floats, Pixels


@dataclass(frozen=True, kw_only=True)
class TokenEncoder(Encoder):
    """The trunk gives tokens (B, 1 + R, D): one that sums up the photo, then one for each region, row by row.

    Fine-tuning trains only the two new layers, on the first token.
    """

    trunk: Callable[[Pixels], Floats]
    width: int
    network: Any = None  # what the trunk runs, in Keras or in PyTorch

    def finish(self, frozen: Floats) -> Floats:
        summary = frozen[:, 0] if self.top is None else self._fast_top(frozen[:, None, :1])
        return self._laid_out(summary, maps_of(frozen))

    def viewed(self, view: View) -> Encoder:
        return replace(self, key=view.key, top=None, view=view)

    def tunable(self, key: str, width: int) -> Encoder:
        top = keras.Sequential([keras.Input((1, 1, self.width)), layers.Flatten(), *new_layers(width)], name="top")
        return replace(self, key=key, top=top, view=None)

    @cached_property
    def trunk_only(self) -> Encoder:
        return self.viewed(View(self.spec))

    def _run_trunk(self, pixels: Pixels) -> Floats:
        return self.trunk(pixels)

    @cached_property
    def _fast_top(self) -> Callable[[Floats], Floats]:
        return compiled(self.top, self.batch)


def vision_transformer(spec: EncoderSpec, precision: str, graph: Network) -> Encoder:
    network = keras.Model(graph.pixels, graph.tokens, name="trunk")
    network.trainable = False
    trunk, batch = compiled_transformer(network, graph)
    return TokenEncoder(
        spec=spec,
        key=spec.key,
        precision=precision,
        batch=batch,
        load=preprocessing_of(spec).load,
        trunk_weights=network.count_params(),
        trunk=trunk,
        width=network.output.shape[-1],
        network=network,
    )


def tokens_of(maps: Floats) -> Floats:
    """Maps (B, H, H, D) as tokens, with their mean as the summary."""
    cells = maps.reshape(len(maps), -1, maps.shape[-1])
    return np.concatenate([cells.mean(axis=1, keepdims=True), cells], axis=1)
