"""The merge decoder: an LSTM reads only the words, and the photo is added to what it has read."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from caplib.config import MergeConfig
from caplib.decoders.dropout import HashedDropout
from caplib.training.devices import policy_of
from caplib.util.arrays import Floats

__all__ = ["MergeDecoder"]

Tensor = Any


class MergeDecoder(keras.Model):
    """Predicts each word from the sum of one vector for the photo and one for the words so far.

    Args:
        config: The sizes and the dropout rates.
        word_vectors: The first values (V, E) of the word embeddings, one row for each token.
        feature_width: The width D of the encoder's features.
        products: The number format of the large matrix multiplications: "float32", or "bfloat16" or "float16" for
            Keras's mixed precision. The weights are always float32, and a saved model is loaded in float32.

    Example:
        >>> decoder = MergeDecoder(MergeConfig(width=16), word_vectors=np.ones((30, 8)), feature_width=12)
        >>> features, tokens = np.ones((2, 1, 1, 12), "float32"), np.array([[1, 7, 9], [1, 5, 4]])
        >>> tuple(decoder((features, tokens)).shape)  # (B, T, V)
        (2, 3, 30)
    """

    def __init__(
        self, config: MergeConfig, word_vectors: Floats, feature_width: int, products: str = "float32"
    ) -> None:
        super().__init__(name="merge")
        vocabulary_size, word_width = word_vectors.shape
        self.config, self.feature_width, self.word_width = config, feature_width, word_width
        l2 = keras.regularizers.L2(config.l2)

        self.photo_dropout = HashedDropout(config.photo_dropout, name="photo_dropout")
        self.photo = layers.Dense(config.width, activation="relu", kernel_regularizer=l2, name="photo")
        self.words = layers.Embedding(vocabulary_size, word_width, trainable=config.train_words, name="words")
        self.word_dropout = HashedDropout(config.word_dropout, name="word_dropout")
        self.lstm = layers.LSTM(config.width, return_sequences=True, return_state=True, name="lstm")
        self.mix = layers.Dense(config.width, activation="relu", name="mix")
        self.next_word = layers.Dense(
            vocabulary_size, kernel_regularizer=l2, dtype=policy_of(products), name="next_word"
        )

        self((np.zeros((1, 1, 1, feature_width), "float32"), np.ones((1, 1), "int32")))  # the first call makes weights
        self.words.embeddings.assign(word_vectors)

    def start(self, features: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        """Look at the photos.

        Args:
            features: The encoder's features (B, H, W, D).
            training: Whether dropout is on.

        Returns:
            The memory, which is one vector for each photo, and the LSTM's state before the first word.
        """
        pooled = ops.mean(features, axis=(1, 2))  # (B, D)
        photo = self.photo(self.photo_dropout(pooled, training=training))  # (B, width)
        hidden = cell = ops.zeros_like(photo)  # (B, width)
        return photo, (hidden, cell)

    def advance(
        self, tokens: Tensor, memory: Tensor, state: Tensor, training: bool = False
    ) -> tuple[Tensor, Tensor, None]:
        """Read more tokens, and predict the token after each.

        Args:
            tokens: The tokens (B, T) that follow those already read.
            memory: The memory that `start` gave.
            state: The state that `start` or the last `advance` gave.
            training: Whether dropout is on.

        Returns:
            The logits (B, T, V), the new state, and None, because this decoder has no attention weights.
        """
        words = self.word_dropout(self.words(tokens), training=training)  # (B, T, E)
        read, hidden, cell = self.lstm(words, initial_state=list(state))  # read is (B, T, width)
        merged = self.mix(read + memory[:, None, :])  # (B, T, width)
        logits = self.next_word(merged)  # (B, T, V)
        return logits, (hidden, cell), None

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        """From features (B, H, W, D) and whole captions' tokens (B, T), the logits (B, T, V) of each next token."""
        features, tokens = inputs
        memory, state = self.start(features, training)
        logits, _, _ = self.advance(tokens, memory, state, training)
        return logits
