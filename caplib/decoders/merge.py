"""The merge decoder: the LSTM reads only words, and the photo is added to what it has read."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from caplib._arrays import Floats
from caplib.config import MergeConfig
from caplib.decoders.dropout import HashedDropout
from caplib.decoders.fast import MixedDense

__all__: list[str] = []

Tensor = Any


class MergeDecoder(keras.Model):
    """Takes word vectors (V, width), the width D of a photo's features, and `MixedDense`'s number format."""

    def __init__(
        self, config: MergeConfig, word_vectors: Floats, feature_width: int, products: str = "float32"
    ) -> None:
        super().__init__(name="merge")
        self.config, self.feature_width, self.word_width = config, feature_width, word_vectors.shape[1]
        l2 = keras.regularizers.L2(config.l2)
        self.photo_dropout = HashedDropout(config.photo_dropout, name="photo_dropout")
        self.photo = layers.Dense(config.width, activation="relu", kernel_regularizer=l2, name="photo")
        self.words = layers.Embedding(*word_vectors.shape, trainable=config.train_words, name="words")
        self.word_dropout = HashedDropout(config.word_dropout, name="word_dropout")
        self.lstm = layers.LSTM(config.width, return_sequences=True, return_state=True, name="lstm")
        self.mix = layers.Dense(config.width, activation="relu", name="mix")
        self.next_word = MixedDense(len(word_vectors), products, kernel_regularizer=l2, name="next_word")
        self((np.zeros((1, 1, 1, feature_width), "float32"), np.ones((1, 1), "int32")))  # makes the weights
        self.words.embeddings.assign(word_vectors)

    def start(self, features: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        pooled = ops.mean(features, axis=(1, 2))  # (B, D)
        photo = self.photo(self.photo_dropout(pooled, training=training))  # (B, width)
        return photo, (ops.zeros_like(photo), ops.zeros_like(photo))

    def advance(
        self, tokens: Tensor, memory: Tensor, state: Tensor, training: bool = False
    ) -> tuple[Tensor, Tensor, None]:
        words = self.word_dropout(self.words(tokens), training=training)  # (B, T, word width)
        read, hidden, cell = self.lstm(words, initial_state=list(state))  # (B, T, width)
        merged = ops.reshape(read + memory[:, None, :], (-1, self.mix.units))  # (B*T, width): one fast product
        logits = self.next_word(self.mix(merged), training=training)  # (B*T, V)
        return ops.reshape(logits, (-1, ops.shape(tokens)[1], self.next_word.units)), (hidden, cell), None

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        """The logits (B, T, V) of the word after each of the tokens (B, T)."""
        features, tokens = inputs
        return self.advance(tokens, *self.start(features, training), training)[0]
