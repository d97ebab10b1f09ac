"""The attention decoder: before each word it weighs the photo's regions anew, by Bahdanau's additive score."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from caplib._arrays import Floats, rescaled
from caplib.config import AttentionConfig
from caplib.decoders.dropout import HashedDropout
from caplib.decoders.fast import LayerNorm, MixedConv, MixedDense

__all__: list[str] = []

Tensor = Any


class AttentionDecoder(keras.Model):
    """The first LSTM reads the words and asks; the second reads its output with what attention found, and answers.

    Neither depends on the other's past, so each runs over a whole caption at once. The arguments are `MergeDecoder`'s.
    """

    def __init__(
        self, config: AttentionConfig, word_vectors: Floats, feature_width: int, products: str = "float32"
    ) -> None:
        super().__init__(name="attention")
        self.config, self.feature_width, self.word_width = config, feature_width, word_vectors.shape[1]
        self.shared = shared_encoder(config, feature_width, products)
        self.first_state = layers.Dense(config.width, activation="tanh", name="first_state")
        self.words = layers.Embedding(*word_vectors.shape, name="words")
        self.word_dropout = HashedDropout(config.dropout, name="word_dropout")
        self.asking = layers.LSTM(config.width, return_sequences=True, return_state=True, name="asking")
        self.keys = layers.Dense(config.attention_width, name="keys")
        self.query = layers.Dense(config.attention_width, use_bias=False, name="query")
        self.score = layers.Dense(1, use_bias=False, name="score")
        self.answering = layers.LSTM(config.width, return_sequences=True, return_state=True, name="answering")
        self.output_dropout = HashedDropout(config.dropout, name="output_dropout")
        self.next_word = MixedDense(len(word_vectors), products, name="next_word")
        self((np.zeros((1, config.side, config.side, feature_width), "float32"), np.ones((1, 1), "int32")))
        self.words.embeddings.assign(rescaled(word_vectors, 0.3))

    def start(self, features: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        maps = self.shared(features, training=training)  # (B, H, W, filters)
        regions = ops.reshape(maps, (-1, self.config.side**2, maps.shape[-1]))  # (B, R, filters)
        hidden = self.first_state(ops.mean(regions, axis=1))  # (B, width)
        blank = ops.zeros_like(hidden)
        return (regions, self.keys(regions)), (hidden, blank, blank, blank)

    def advance(
        self, tokens: Tensor, memory: Tensor, state: Tensor, training: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        (regions, keys), side, length = memory, self.config.side, ops.shape(tokens)[1]
        words = self.word_dropout(self.words(tokens), training=training)  # (B, T, word width)
        asked, *first = self.asking(words, initial_state=list(state[:2]))  # (B, T, width)
        scores = self.score(ops.tanh(keys[:, None] + self.query(asked)[:, :, None]))[..., 0]  # (B, T, R)
        attention = ops.softmax(scores, axis=-1) if side > 1 else ops.ones_like(scores)
        found = ops.matmul(attention, regions)  # (B, T, filters)
        said, *second = self.answering(ops.concatenate([asked, found], axis=-1), initial_state=list(state[2:]))
        said = ops.reshape(self.output_dropout(said + asked, training=training), (-1, self.config.width))
        logits = ops.reshape(self.next_word(said, training=training), (-1, length, self.next_word.units))
        return logits, (*first, *second), ops.reshape(attention, (-1, length, side, side))

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        """The logits (B, T, V) of the word after each of the tokens (B, T)."""
        features, tokens = inputs
        return self.advance(tokens, *self.start(features, training), training)[0]


def shared_encoder(config: AttentionConfig, feature_width: int, products: str = "float32") -> keras.Model:
    """The convolutions that captions share with the side tasks. Without any, one dense layer narrows each region."""
    features = keras.Input((config.side, config.side, feature_width))
    maps = HashedDropout(config.photo_dropout)(features)
    # Only the first is wide enough to gain from 16 bits.
    convolutions = [MixedConv(config.filters, "float32" if n else products) for n in range(config.convolutions)]
    for place, layer in enumerate(convolutions or [layers.Dense(config.filters)]):
        # Without normalising, training on Flickr8k ends with one caption for every photo. BatchNorm would keep one
        # task's statistics for another's photos.
        shortcut = config.shortcuts and place > 0
        scale = keras.initializers.Constant(0.1 if shortcut else 1)  # at first, the shortcut carries nearly all
        found = layers.ReLU()(LayerNorm(gamma_initializer=scale)(layer(maps)))
        maps = maps + found if shortcut else found
    return keras.Model(features, maps, name="shared")
