"""The attention decoder: before each word it weighs the photo's regions anew, by Bahdanau's additive score."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from caplib.config import AttentionConfig
from caplib.decoders.dropout import HashedDropout
from caplib.training.devices import policy_of
from caplib.util.arrays import Floats, rescaled

__all__ = ["AttentionDecoder"]

Tensor = Any


class AttentionDecoder(keras.Model):
    """Two LSTMs with attention between them.

    The first reads the words, and its output is the query. The second reads that output with the context vector, which
    is the weighted mean of the regions. The first never reads the second, so each runs over a whole caption at once.

    Args:
        config: The sizes and the dropout rates. A photo has R regions, the square of `config.side`.
        word_vectors: The first values (V, E) of the word embeddings, one row for each token. They are rescaled.
        feature_width: The width D of the encoder's features.
        products: The number format of the large matrix multiplications: "float32", or "bfloat16" or "float16" for
            Keras's mixed precision. The weights are always float32, and a saved model is loaded in float32.

    Example:
        >>> config = AttentionConfig(side=4, convolutions=1, filters=8, width=16, attention_width=8)
        >>> decoder = AttentionDecoder(config, word_vectors=np.ones((30, 8)), feature_width=12)
        >>> memory, state = decoder.start(np.ones((2, 4, 4, 12), "float32"))
        >>> logits, state, attention = decoder.advance(np.array([[1, 7, 9], [1, 5, 4]]), memory, state)
        >>> tuple(logits.shape), tuple(attention.shape)  # (B, T, V) and (B, T, H, W)
        ((2, 3, 30), (2, 3, 4, 4))
    """

    def __init__(
        self, config: AttentionConfig, word_vectors: Floats, feature_width: int, products: str = "float32"
    ) -> None:
        super().__init__(name="attention")
        vocabulary_size, word_width = word_vectors.shape
        self.config, self.feature_width, self.word_width = config, feature_width, word_width

        self.shared = shared_encoder(config, feature_width, products)
        self.first_state = layers.Dense(config.width, activation="tanh", name="first_state")
        self.words = layers.Embedding(vocabulary_size, word_width, name="words")
        self.word_dropout = HashedDropout(config.dropout, name="word_dropout")
        self.query_lstm = layers.LSTM(config.width, return_sequences=True, return_state=True, name="query_lstm")
        self.keys = layers.Dense(config.attention_width, name="keys")
        self.query = layers.Dense(config.attention_width, use_bias=False, name="query")
        self.score = layers.Dense(1, use_bias=False, name="score")
        self.output_lstm = layers.LSTM(config.width, return_sequences=True, return_state=True, name="output_lstm")
        self.output_dropout = HashedDropout(config.dropout, name="output_dropout")
        self.next_word = layers.Dense(vocabulary_size, dtype=policy_of(products), name="next_word")

        features = np.zeros((1, config.side, config.side, feature_width), "float32")
        self((features, np.ones((1, 1), "int32")))  # the first call makes the weights
        self.words.embeddings.assign(rescaled(word_vectors, 0.3))

    def start(self, features: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        """Look at the photos.

        Args:
            features: The encoder's features (B, H, W, D), where H and W are `config.side`.
            training: Whether dropout is on.

        Returns:
            The memory, which is the regions and their keys, and the two LSTMs' states before the first word.
        """
        maps = self.shared(features, training=training)  # (B, H, W, filters)
        regions = ops.reshape(maps, (-1, self.config.side**2, self.config.filters))  # (B, R, filters)
        keys = self.keys(regions)  # (B, R, attention_width)
        hidden = self.first_state(ops.mean(regions, axis=1))  # (B, width)
        zeros = ops.zeros_like(hidden)  # (B, width)
        query_state, output_state = [hidden, zeros], [zeros, zeros]
        return (regions, keys), (query_state, output_state)

    def advance(
        self, tokens: Tensor, memory: Tensor, state: Tensor, training: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Read more tokens, and predict the token after each.

        Args:
            tokens: The tokens (B, T) that follow those already read.
            memory: The memory that `start` gave.
            state: The state that `start` or the last `advance` gave.
            training: Whether dropout is on.

        Returns:
            The logits (B, T, V), the new state, and the attention weights (B, T, H, W), which add up to 1 for a token.
        """
        regions, keys = memory
        query_state, output_state = state
        words = self.word_dropout(self.words(tokens), training=training)  # (B, T, E)
        read, *query_state = self.query_lstm(words, initial_state=query_state)  # read is (B, T, width)

        weights = self._attention_weights(self.query(read), keys)  # (B, T, R)
        context = ops.matmul(weights, regions)  # (B, T, filters)

        both = ops.concatenate([read, context], axis=-1)  # (B, T, width + filters)
        output, *output_state = self.output_lstm(both, initial_state=output_state)  # output is (B, T, width)
        output = self.output_dropout(output + read, training=training)  # a residual connection
        logits = self.next_word(output)  # (B, T, V)
        attention = ops.reshape(weights, (*ops.shape(tokens), self.config.side, self.config.side))  # (B, T, H, W)
        return logits, (query_state, output_state), attention

    def _attention_weights(self, queries: Tensor, keys: Tensor) -> Tensor:
        """From queries (B, T, attention_width) and keys (B, R, attention_width), each region's weight (B, T, R)."""
        pairs = ops.tanh(keys[:, None, :, :] + queries[:, :, None, :])  # (B, T, R, attention_width)
        scores = ops.squeeze(self.score(pairs), axis=-1)  # (B, T, R)
        if self.config.side == 1:  # Keras warns about a softmax over one value
            return ops.ones_like(scores)
        return ops.softmax(scores, axis=-1)

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        """From features (B, H, W, D) and whole captions' tokens (B, T), the logits (B, T, V) of each next token."""
        features, tokens = inputs
        memory, state = self.start(features, training)
        logits, _, _ = self.advance(tokens, memory, state, training)
        return logits


def shared_encoder(config: AttentionConfig, feature_width: int, precision: str = "float32") -> keras.Model:
    """The convolutions that captions share with the side tasks, from (B, H, W, D) to (B, H, W, filters).

    Without convolutions, one dense layer narrows each region. Each layer is normalised, or else training on Flickr8k
    ends with one caption for every photo. Batch normalisation would use one task's statistics for another's photos.
    """
    features = keras.Input((config.side, config.side, feature_width))
    maps = HashedDropout(config.photo_dropout)(features)  # (B, H, W, D)
    if config.convolutions:
        first = layers.Conv2D(config.filters, 3, padding="same", dtype=policy_of(precision))
    else:
        first = layers.Dense(config.filters)
    later = [layers.Conv2D(config.filters, 3, padding="same") for _ in range(config.convolutions - 1)]

    maps = layers.ReLU()(layers.LayerNormalization()(first(maps)))  # (B, H, W, filters)
    for convolution in later:
        if config.shortcuts:
            # The scale starts small, so that at first the residual connection carries nearly everything.
            norm = layers.LayerNormalization(gamma_initializer=keras.initializers.Constant(0.1))
            maps = maps + layers.ReLU()(norm(convolution(maps)))
        else:
            maps = layers.ReLU()(layers.LayerNormalization()(convolution(maps)))
    return keras.Model(features, maps, name="shared")
