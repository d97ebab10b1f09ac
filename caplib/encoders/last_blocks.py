"""An encoder cut before its last blocks, which then train on the captions together with the decoder.

The part below the cut never changes, so it sees each photo once, and its output is cached like any features.
"""

import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
from keras import layers, ops

from caplib.encoders.encoder import Encoder, preprocessing_of, region_shares
from caplib.encoders.networks import Network, compiled, compiled_transformer
from caplib.encoders.specs import EncoderSpec, View
from caplib.training import devices
from caplib.training.checkpoint import mark_as_pretrained
from caplib.training.objectives import mark_as_encoders
from caplib.util.arrays import Floats, Pixels


@dataclass(frozen=True, kw_only=True)
class FrozenPart(Encoder):
    """Gives what enters the first block that trains: maps (B, H, W, D), or tokens as (B, 1, T, D)."""

    trunk: Callable[[Floats], Floats]
    network: keras.Model  # what the trunk runs

    def finish(self, frozen: Floats) -> Floats:
        return self._for_cache(frozen if frozen.ndim == 4 else frozen[:, None])

    def _run_trunk(self, pixels: Pixels) -> Floats:
        return self.trunk(pixels.astype("float32"))


def frozen_part(view: View, precision: str) -> Encoder:
    network = _network(view.spec, devices.policy(precision))
    trunk = keras.Model(network.pixels, ops.cast(network.block_inputs[-view.trained_blocks], "float32"), name="trunk")
    if len(trunk.output.shape) == 3:
        run, batch = compiled_transformer(trunk, network)
    else:
        batch = 64 if devices.gpu() else 8
        run = compiled(trunk, batch)
    return FrozenPart(
        spec=view.spec,
        key=view.key,
        precision=precision,
        batch=batch,
        load=preprocessing_of(view.spec).load,
        trunk_weights=trunk.count_params(),
        trunk=run,
        network=trunk,
    )


def trained_part(view: View, products: str) -> keras.Model:
    """From the frozen part's features to those that the view's decoder takes. Its weights are the pretrained ones."""
    network = _network(view.spec, devices.policy_of(products))
    entering = network.block_inputs[-view.trained_blocks]
    blocks = keras.Model(entering, network.tokens, name="blocks")
    for weight in blocks.non_trainable_weights:
        mark_as_pretrained(weight)
    for weight in blocks.trainable_weights:
        mark_as_encoders(weight)

    cached = keras.Input(entering.shape[1:] if len(entering.shape) == 4 else (1, *entering.shape[1:]))
    tokens = blocks(ops.cast(layers.Reshape(entering.shape[1:])(cached), entering.dtype))
    return keras.Model(cached, laid_out(ops.cast(tokens, "float32"), view), name="last_blocks")


def _network(spec: EncoderSpec, policy: str) -> Network:
    spec.download()
    return importlib.import_module(f"caplib.encoders.{spec.architecture.family}").network(spec, policy)


def laid_out(tokens: Any, view: View) -> Any:
    """Tokens (B, 1 + R, D) in the view's layout, as a frozen encoder gives it, but so that gradients pass."""
    _, count, width = tokens.shape
    summary = ops.expand_dims(tokens[:, :1], 1)  # (B, 1, 1, D)
    if not view.side:
        return summary
    size = math.isqrt(count - 1)
    shares, maps = region_shares(size, view.side), layers.Reshape((size, size, width))(tokens[:, 1:])
    grid = ops.einsum("jw,biwd->bijd", shares, ops.einsum("ih,bhwd->biwd", shares, maps))  # (B, side, side, D)
    if view.layout == "maps":
        return grid
    return ops.concatenate([summary, layers.Reshape((1, -1, width))(grid)], axis=2)
