"""SigLIP's image tower: a vision transformer that learned to match photos with texts.

Its vector is pooled from the patches by attention, and is the one that SigLIP compares with a text's.
"""

from functools import partial
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from caplib.encoders.encoder import Encoder
from caplib.encoders.families import Settings, siglip_settings
from caplib.encoders.networks import Network, fill, inputs
from caplib.encoders.specs import EncoderSpec
from caplib.encoders.tokens import vision_transformer
from caplib.store.model_files import CONFIG, Checkpoint
from caplib.training import devices
from caplib.util.arrays import Floats


def build(spec: EncoderSpec, precision: str) -> Encoder:
    return vision_transformer(spec, precision, network(spec, devices.number_format(precision)))


def network(spec: EncoderSpec, policy: str) -> Network:
    settings = siglip_settings(spec.files.settings(CONFIG))
    tower = Tower(Checkpoint(spec.files.weight_files(), "vision_model."), settings, policy)
    pixels, prepared = inputs(spec)
    patches = tower.blocks(tower.embed_patches(prepared))  # (B, R, D)
    patches = tower.norm(patches, "post_layernorm")
    return Network(pixels, tower.block_inputs, ops.concatenate([tower.pool(patches), patches], axis=1))


class Tower:
    """Each method adds layers to a Keras graph, and fills them with the checkpoint's weights of that name.

    `dtype` is the policy of the matrix multiplications. Weights that never train can be in 16 bits too, which saves
    memory, and a cast of every weight at every step. The sums along the residual connections stay in float32.
    """

    def __init__(self, weights: Checkpoint, settings: Settings, dtype: str) -> None:
        self.weights, self.settings, self.dtype = weights, settings, dtype
        self.block_inputs: list[Any] = []

    def embed_patches(self, pixels: Any) -> Any:
        width, size = self.settings["hidden_size"], self.settings["patch_size"]
        maps = self.filled(layers.Conv2D(width, size, strides=size), pixels, "embeddings.patch_embedding")
        positions = self.weights["embeddings.position_embedding.weight"]  # (R, D)
        return layers.Reshape((-1, width))(maps) + positions[None]

    def blocks(self, tokens: Any, last_only: bool = False) -> Any:
        """With `last_only`, the top block computes only the last token."""
        count = self.settings["num_hidden_layers"]
        for number in range(count):
            self.block_inputs.append(tokens)
            block = f"encoder.layers.{number}"
            queries = normed = self.norm(tokens, f"{block}.layer_norm1")
            if last_only and number == count - 1:
                tokens, queries = tokens[:, -1:], normed[:, -1:]
            projections = [self.weights.pair(f"{block}.self_attn.{part}_proj") for part in ("q", "k", "v", "out")]
            tokens = tokens + self._attention(queries, normed, projections)
            tokens = tokens + self._feed_forward(self.norm(tokens, f"{block}.layer_norm2"), f"{block}.mlp")
        return tokens

    def pool(self, patches: Any) -> Any:
        """One learned query attends to all the patches. Gives (B, 1, D)."""
        query = ops.zeros_like(patches[:, :1]) + self.weights["head.probe"]
        kernels, biases = (np.split(self.weights[f"head.attention.in_proj_{part}"], 3) for part in ("weight", "bias"))
        projections = [*zip(kernels, biases, strict=True), self.weights.pair("head.attention.out_proj")]
        pooled = self._attention(query, patches, projections)
        return pooled + self._feed_forward(self.norm(pooled, "head.layernorm"), "head.mlp")

    def norm(self, tokens: Any, name: str) -> Any:
        return self.filled(layers.LayerNormalization(epsilon=self.settings["layer_norm_eps"]), tokens, name)

    def _attention(self, queries: Any, tokens: Any, projections: list[tuple[Floats, Floats]]) -> Any:
        heads = self.settings["num_attention_heads"]
        layer = layers.MultiHeadAttention(
            heads, tokens.shape[-1] // heads, kernel_initializer="zeros", dtype=self.dtype
        )
        attended = layer(queries, tokens)
        parts = (layer.query_dense, layer.key_dense, layer.value_dense, layer.output_dense)
        for part, (kernel, bias) in zip(parts, projections, strict=True):
            fill(part, kernel, bias)
        return ops.cast(attended, "float32")

    def _feed_forward(self, tokens: Any, name: str) -> Any:
        dense = partial(layers.Dense, kernel_initializer="zeros", dtype=self.dtype)
        inner = self.filled(dense(len(self.weights[f"{name}.fc1.bias"])), tokens, f"{name}.fc1")
        outer = self.filled(dense(tokens.shape[-1]), ops.gelu(inner, approximate=True), f"{name}.fc2")
        return ops.cast(outer, "float32")

    def filled(self, layer: keras.Layer, tokens: Any, name: str) -> Any:
        outputs = layer(tokens)
        fill(layer, *self.weights.pair(name))
        return outputs
