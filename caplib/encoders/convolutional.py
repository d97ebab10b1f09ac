"""Encoders whose last convolutions can be fine-tuned: VGG and the ResNets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import keras
from keras import layers

from caplib.encoders.encoder import Encoder, preprocessing_of
from caplib.encoders.folding import folded
from caplib.encoders.networks import compiled, new_layers
from caplib.encoders.specs import EncoderSpec, View
from caplib.training import devices
from caplib.util.arrays import Floats, Pixels


@dataclass(frozen=True, kw_only=True)
class ConvolutionalEncoder(Encoder):
    """`stage` holds the convolutions above the trunk, and `head` the layers from those to the network's own vector."""

    trunk: keras.Model
    stage: keras.Model
    head: list[keras.Layer]

    def finish(self, frozen: Floats) -> Floats:
        if self.top is None:
            return frozen.astype("float16")
        features = self._fast_top(frozen)
        return self._laid_out(features.astype("float32").mean(axis=(1, 2)) if features.ndim > 2 else features, features)

    def viewed(self, view: View) -> Encoder:
        top = self.stage if view.side else keras.Sequential([self.stage, *self.head], name="top")
        top.trainable = False
        return replace(self, key=view.key, top=top, view=view)

    def tunable(self, key: str, width: int) -> Encoder:
        for layer in self.stage.layers:
            # Frozen BatchNorm keeps ImageNet's statistics, which batches of enlarged thumbnails would ruin.
            layer.trainable = not isinstance(layer, layers.BatchNormalization)
        top = keras.Sequential([self.stage, self.head[0], *new_layers(width)], name="top")
        return replace(self, key=key, top=top, head=self.head[:1])

    @cached_property
    def trunk_only(self) -> Encoder:
        return replace(self, key=f"{self.spec.key}-trunk", top=None, view=None)

    @property
    def tuned_convolutions(self) -> list[keras.Layer]:
        return self.stage.layers

    def _run_trunk(self, pixels: Pixels) -> Floats:
        return self._fast_trunk(pixels.astype("float32"))

    @cached_property
    def _fast_trunk(self) -> Callable[[Floats], Floats]:
        return compiled(folded(self.trunk, devices.number_format(self.precision)), self.batch)

    @cached_property
    def _fast_top(self) -> Callable[[Floats], Floats]:
        return compiled(folded(self.top, devices.number_format(self.precision)), self.batch)


def cut_in_two(
    spec: EncoderSpec,
    precision: str,
    *,
    pixels: Any,
    prepared: Any,
    network: keras.Model,
    cut: Any,
    maps: Any,
    head: list[keras.Layer],
) -> Encoder:
    """The trunk takes `pixels`, as `prepared`, through the network up to `cut`. The stage goes on to `maps`."""
    trunk = keras.Model(pixels, keras.Model(network.input, cut, name="frozen")(prepared), name="trunk")
    trunk.trainable = False
    return ConvolutionalEncoder(
        spec=spec,
        key=f"{spec.key}-trunk",
        precision=precision,
        batch=64 if devices.gpu() else 8,  # on a CPU, few enough for their activations to stay in its cache
        load=preprocessing_of(spec).load,
        trunk_weights=trunk.count_params(),
        trunk=trunk,
        stage=keras.Model(cut, maps, name="last_convolutions"),
        head=head,
    )
