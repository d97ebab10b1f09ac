"""The transformer decoder: each word attends to the words before it, and then to the photo."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from caplib._arrays import Floats, rescaled
from caplib.config import TransformerConfig
from caplib.decoders.dropout import HashedDropout
from caplib.decoders.fast import LayerNorm, MixedDense, affine

__all__: list[str] = []

Tensor = Any


class TransformerDecoder(keras.Model):
    """Pre-norm layers, and one table that both reads and scores words. The arguments are `MergeDecoder`'s.

    Features are (B, 1, 1 + side², D): a summary of the photo, then its regions. Memory is each layer's keys and values
    of those. State is the number of words read, and each layer's keys and values of the last `window` of them.
    """

    shares_memory = True  # a row of memory may serve several rows of tokens in turn, such as a photo's beams

    def __init__(
        self, config: TransformerConfig, word_vectors: Floats, feature_width: int, products: str = "float32"
    ) -> None:
        super().__init__(name="transformer")
        self.config, self.feature_width, self.products = config, feature_width, products
        (count, word_width), width, places = word_vectors.shape, config.width, 1 + config.side**2
        self.word_width = word_width
        self.photo_dropout = HashedDropout(config.photo_dropout, name="photo_dropout")
        self.photo, self.draws = MixedDense(width, products, name="photo"), keras.random.SeedGenerator()
        self.places = self.add_weight((places, width), keras.initializers.RandomNormal(stddev=0.02), name="places")
        self.photo_norm = LayerNorm(epsilon=1e-5, name="photo_norm")
        self.words = layers.Embedding(count, word_width, name="words")
        self.widen = layers.Identity() if word_width == width else layers.Dense(width, name="widen")
        self.word_dropout = HashedDropout(config.dropout, name="word_dropout")
        self.blocks = [_Block(config, products, name=f"block{n}") for n in range(config.layers)]
        self.last_norm = LayerNorm(epsilon=1e-5, name="last_norm")
        self.narrow = layers.Identity() if word_width == width else layers.Dense(word_width, name="narrow")
        self.word_bias = self.add_weight((count,), "zeros", name="word_bias")
        self((np.zeros((1, 1, places, feature_width), "float32"), np.ones((1, 1), "int32")))  # makes the weights
        self.words.embeddings.assign(rescaled(word_vectors, 0.5 / word_width**0.5))  # logits then start near zero

    def start(self, features: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        features, where = features[:, 0], self.places  # (B, R, D)
        if training and self.config.region_dropout:
            drawn = self._drawn_places(ops.shape(features)[0])
            features, where = ops.take_along_axis(features, drawn[..., None], axis=1), ops.take(where, drawn, axis=0)
        places, width = features.shape[1], self.config.width
        rows = ops.reshape(self.photo_dropout(features, training=training), (-1, self.feature_width))  # (B*R, D)
        photo = ops.reshape(self.photo(rows, training=training), (-1, places, width)) + where
        photo = ops.reshape(self.photo_norm(photo), (-1, width))
        memory = [ops.reshape(block.photo(photo, training=training), (-1, places, 2 * width)) for block in self.blocks]
        return memory, self._unread(ops.shape(features)[0], self.config.window)

    def _drawn_places(self, batch: int) -> Tensor:
        """For each photo, the summary's place and a random few of the regions'."""
        regions = self.config.side**2
        kept = max(1, round(regions * (1 - self.config.region_dropout)))
        _, drawn = ops.top_k(keras.random.uniform((batch, regions), seed=self.draws), kept)
        return ops.pad(drawn + 1, ((0, 0), (1, 0)))

    def _unread(self, rows: int, room: int) -> Tensor:
        return ops.zeros((rows,), "int32"), [ops.zeros((rows, room, 2 * self.config.width))] * len(self.blocks)

    def advance(
        self, tokens: Tensor, memory: Tensor, state: Tensor, training: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        (read, caches), length, config = state, ops.shape(tokens)[1], self.config
        asking = read[:, None] + ops.arange(length)  # (B, T): each token's position in its caption
        seen = read[:, None] + ops.arange(-caches[0].shape[1], length)  # (B, cached + T)
        ago = asking[:, :, None] - seen[:, None, :]
        visible = (seen[:, None, :] >= 0) & (ago >= 0) & (ago <= config.window)

        words = self.widen(self.words(tokens) * self.words.output_dim**0.5) + positions(asking, config.width)
        hidden = ops.reshape(self.word_dropout(words, training=training), (-1, config.width))  # (B*T, width)
        kept = []
        for block, photo, cache in zip(self.blocks, memory, caches, strict=True):
            hidden, cache, attention = block(hidden, photo, cache, visible, training=training)
            kept.append(cache)
        table, products = ops.transpose(self.words.embeddings), self.products if training else "float32"
        logits = affine(self.narrow(self.last_norm(hidden)), table, self.word_bias, products)
        grid = (-1, length, config.side, config.side)
        regions = None if training else ops.reshape(ops.mean(attention, axis=1)[..., 1:], grid)
        return ops.reshape(logits, (-1, length, self.words.input_dim)), (read + length, kept), regions

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        """The logits (B, T, V) of the word after each of the tokens (B, T)."""
        features, tokens = inputs
        return self.advance(tokens, self.start(features, training)[0], self._unread(ops.shape(tokens)[0], 0), training)[
            0
        ]


def positions(places: Tensor, width: int) -> Tensor:
    """Sines and cosines (..., width) of positions (...), at wavelengths from 6 words to 60,000."""
    angles = ops.cast(places, "float32")[..., None] * (1e-4 ** np.arange(0, 1, 2 / width)).astype("float32")
    return ops.concatenate([ops.sin(angles), ops.cos(angles)], axis=-1)[..., :width]


def attend(queries: Tensor, pairs: Tensor, heads: int, visible: Tensor = None) -> tuple[Tensor, Tensor]:
    """From queries (B, T, W) and keys beside values (B, S, 2W): the answers (B*T, W), and weights (B, heads, T, S)."""
    size = queries.shape[-1] // heads

    def by_head(rows: Tensor) -> Tensor:
        return ops.transpose(ops.reshape(rows, (-1, ops.shape(rows)[1], heads, size)), (0, 2, 1, 3))

    keys, values = map(by_head, ops.split(pairs, 2, axis=-1))
    scores = ops.matmul(by_head(queries), ops.swapaxes(keys, 2, 3)) / size**0.5
    scores = scores if visible is None else ops.where(visible[:, None], scores, -1e9)
    weights = ops.softmax(scores, axis=-1) if scores.shape[-1] != 1 else ops.ones_like(scores)
    return ops.reshape(ops.swapaxes(ops.matmul(weights, values), 1, 2), (-1, heads * size)), weights


class _Block(keras.Layer):
    def __init__(self, config: TransformerConfig, products: str, name: str) -> None:
        super().__init__(name=name)
        width, self.heads, self.built = config.width, config.heads, True
        self.norms = [LayerNorm(epsilon=1e-5) for _ in range(3)]
        self.own, self.from_words = MixedDense(3 * width, products), MixedDense(width, products)
        self.query, self.from_photo = MixedDense(width, products), MixedDense(width, products)
        self.photo = MixedDense(2 * width, products)
        self.up, self.down = MixedDense(config.inner_width, products, activation="relu"), MixedDense(width, products)
        self.dropout = HashedDropout(config.dropout)

    def call(self, hidden: Tensor, photo: Tensor, cache: Tensor, visible: Tensor, training: bool = False) -> Any:
        length, width = ops.shape(visible)[1], hidden.shape[-1]

        def add(layer: keras.Layer, found: Tensor) -> Tensor:
            return hidden + self.dropout(layer(found, training=training), training=training)

        own = ops.reshape(self.own(self.norms[0](hidden), training=training), (-1, length, 3 * width))
        pairs = ops.concatenate([cache, own[..., width:]], axis=1)
        hidden = add(self.from_words, attend(own[..., :width], pairs, self.heads, visible)[0])
        queries = ops.reshape(self.query(self.norms[1](hidden), training=training), (ops.shape(photo)[0], -1, width))
        found, weights = attend(queries, photo, self.heads)
        hidden = add(self.from_photo, found)
        return add(self.down, self.up(self.norms[2](hidden), training=training)), pairs[:, length:], weights
