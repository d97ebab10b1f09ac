"""The transformer decoder: each word attends to the words before it, and then to the photo.

The file goes from the whole to its parts: the decoder, one block, the block's three sublayers, and attention itself.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from caplib.config import TransformerConfig
from caplib.decoders.dropout import HashedDropout
from caplib.training.devices import policy_of
from caplib.util.arrays import Floats, rescaled

__all__ = ["TransformerDecoder", "attend", "position_encodings"]

Tensor = Any
KeysAndValues = tuple[Tensor, Tensor]


class TransformerDecoder(keras.Model):
    """A stack of pre-norm blocks. The word embeddings are tied: one table both reads words and scores them.

    Args:
        config: The sizes and the dropout rates. A photo has R = 1 + side² vectors: a summary, then regions.
        word_vectors: The first values (V, E) of the word embeddings, one row for each token. They are rescaled.
        feature_width: The width D of the encoder's features.
        products: The number format of the large matrix multiplications: "float32", or "bfloat16" or "float16" for
            Keras's mixed precision. The weights are always float32, and a saved model is loaded in float32.

    Example:
        >>> config = TransformerConfig(side=4, layers=1, width=16, inner_width=32)
        >>> decoder = TransformerDecoder(config, word_vectors=np.ones((30, 16)), feature_width=12)
        >>> memory, state = decoder.start(np.ones((2, 1, 17, 12), "float32"))
        >>> logits, state, attention = decoder.advance(np.array([[1, 7, 9], [1, 5, 4]]), memory, state)
        >>> tuple(logits.shape), tuple(attention.shape)  # (B, T, V) and (B, T, H, W)
        ((2, 3, 30), (2, 3, 4, 4))
    """

    shares_memory = True  # one row of memory may serve several rows of tokens in turn, such as a photo's beams

    def __init__(
        self, config: TransformerConfig, word_vectors: Floats, feature_width: int, products: str = "float32"
    ) -> None:
        super().__init__(name="transformer")
        vocabulary_size, word_width = word_vectors.shape
        self.config, self.feature_width, self.word_width = config, feature_width, word_width
        width, regions = config.width, 1 + config.side**2
        policy = policy_of(products)

        self.photo_dropout = HashedDropout(config.photo_dropout, name="photo_dropout")
        self.photo = layers.Dense(width, dtype=policy, name="photo")
        self.region_seeds = keras.random.SeedGenerator()
        small = keras.initializers.RandomNormal(stddev=0.02)
        self.region_positions = self.add_weight((regions, width), small, name="region_positions")
        self.photo_norm = layers.LayerNormalization(epsilon=1e-5, name="photo_norm")

        self.words, self.products = layers.Embedding(vocabulary_size, word_width, name="words"), products
        self.widen = layers.Identity() if word_width == width else layers.Dense(width, name="widen")
        self.word_dropout = HashedDropout(config.dropout, name="word_dropout")
        self.blocks = [Block(config, policy, name=f"block{n}") for n in range(config.layers)]
        self.last_norm = layers.LayerNormalization(epsilon=1e-5, name="last_norm")
        self.narrow = layers.Identity() if word_width == width else layers.Dense(word_width, name="narrow")
        self.word_bias = self.add_weight((vocabulary_size,), "zeros", name="word_bias")

        features = np.zeros((1, 1, regions, feature_width), "float32")
        self((features, np.ones((1, 2), "int32")))  # the first call makes the weights
        self.words.embeddings.assign(rescaled(word_vectors, 0.5 / word_width**0.5))  # logits then start near zero

    def start(self, features: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        """Look at the photos.

        Args:
            features: The encoder's features (B, 1, R, D).
            training: Whether dropout is on, of values and of whole regions.

        Returns:
            The memory, which is each block's keys and values of the photo, and the state before the first word. The
            state is the number of tokens read, and each block's cache of the last `config.window` keys and values.
        """
        return self.remember(self.embed_photo(features, training), training)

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
            The logits (B, T, V), the new state, and the last block's attention weights (B, T, H, W), averaged over its
            heads. What they lack of 1 went to the summary. In training they are None, since regions may be dropped.
        """
        outputs, state, attention = self.read(self.embed_words(tokens), memory, state, training)
        return self.score_words(outputs, training), state, attention

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        """From features (B, 1, R, D) and whole captions' tokens (B, T), the logits (B, T, V) of each next token."""
        features, tokens = inputs
        memory, _ = self.start(features, training)
        state = self.first_state(ops.shape(tokens)[0], cached=0)  # no tokens follow, so it needs no cache
        logits, _, _ = self.advance(tokens, memory, state, training)
        return logits

    def embed_photo(self, features: Tensor, training: bool) -> Tensor:
        """From features (B, 1, R, D) to the vectors (B, R, width) that words attend to."""
        regions, positions = features[:, 0], self.region_positions  # (B, R, D) and (R, width)
        if training and self.config.region_dropout:
            regions, positions = self._drop_regions(regions, positions)
        regions = self.photo_dropout(regions, training=training)
        return self.photo_norm(ops.add(self.photo(regions), positions))

    def remember(self, photo: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        """The memory of a photo's vectors (B, R, width), and the state before the first word."""
        memory = [block.cross_attention.keys_and_values(photo) for block in self.blocks]
        return memory, self.first_state(ops.shape(photo)[0], self.config.window)

    def embed_words(self, tokens: Tensor) -> Tensor:
        """From tokens (B, T) to word embeddings (B, T, E)."""
        return self.words(tokens) * self.word_width**0.5

    def read(self, words: Tensor, memory: Tensor, state: Tensor, training: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Pass word embeddings (B, T, E) through the blocks. Gives outputs (B, T, E), the state, and the attention."""
        already_read, caches = state
        length, (cached_keys, _) = ops.shape(words)[1], caches[0]
        positions = already_read[:, None] + ops.arange(length)  # (B, T)
        mask = causal_mask(positions, cached_keys.shape[1], self.config.window)  # (B, T, cached + T)

        words = self.widen(words)  # (B, T, width)
        words = words + ops.cast(position_encodings(positions, self.config.width), words.dtype)
        words = self.word_dropout(words, training=training)
        new_caches = []
        for block, photo, cache in zip(self.blocks, memory, caches, strict=True):
            words, cache, weights = block(words, photo, cache, mask, training=training)
            new_caches.append(cache)
        outputs, state = self.narrow(self.last_norm(words)), (already_read + length, new_caches)
        if training:
            return outputs, state, None
        side = self.config.side
        on_regions = ops.mean(weights, axis=1)[..., 1 : 1 + side**2]  # without the summary
        return outputs, state, ops.reshape(on_regions, (-1, length, side, side))

    def score_words(self, outputs: Tensor, training: bool) -> Tensor:
        """From outputs (B, T, E) to logits (B, T, V): each output's product with each word's embedding."""
        batch, length, width = ops.shape(outputs)
        # Both get a first axis of 1. Without it, XLA on a CPU would multiply them in float32.
        rows, table = ops.reshape(outputs, (1, -1, width)), ops.transpose(self.words.embeddings)[None]
        logits = ops.matmul(ops.cast(rows, self.products), ops.cast(table, self.products))  # (1, B*T, V)
        return ops.add(ops.reshape(logits, (batch, length, self.words.input_dim)), self.word_bias)

    def first_state(self, batch: int, cached: int) -> tuple[Tensor, list[KeysAndValues]]:
        """No tokens read, and empty caches with room for `cached` of them."""
        empty = ops.zeros((batch, cached, self.config.width), self.compute_dtype)
        return ops.zeros((batch,), "int32"), [(empty, empty) for _ in self.blocks]

    def _drop_regions(self, regions: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Keep each photo's summary and a random few of its regions: (B, kept, D), and positions (B, kept, width)."""
        batch, choices = ops.shape(regions)[0], self.config.side**2
        count = max(1, round(choices * (1 - self.config.region_dropout)))
        _, drawn = ops.top_k(keras.random.uniform((batch, choices), seed=self.region_seeds), count)  # (B, count)
        kept = ops.pad(drawn + 1, ((0, 0), (1, 0)))  # (B, 1 + count), with the summary's 0 first
        all_regions = ops.reshape(regions, (-1, self.feature_width))  # (B*R, D), since whole rows are taken fastest
        rows = kept + (1 + choices) * ops.arange(batch)[:, None]
        return ops.take(all_regions, rows, axis=0), ops.take(positions, kept, axis=0)


class Block(keras.Layer):
    """Three sublayers. Each reads the normalised words, and its output is added to them: a residual connection."""

    def __init__(self, config: TransformerConfig, policy: str, name: str) -> None:
        super().__init__(name=name)
        self.self_norm = layers.LayerNormalization(epsilon=1e-5, name="self_norm")
        self.self_attention = SelfAttention(config, policy, name="self_attention")
        self.cross_norm = layers.LayerNormalization(epsilon=1e-5, name="cross_norm")
        self.cross_attention = CrossAttention(config, policy, name="cross_attention")
        self.feed_norm = layers.LayerNormalization(epsilon=1e-5, name="feed_norm")
        self.feed_forward = FeedForward(config, policy, name="feed_forward")
        self.dropout = HashedDropout(config.dropout, name="dropout")
        self.built = True  # it has no weights but its layers', and they make their own

    def call(
        self, words: Tensor, photo: KeysAndValues, cache: KeysAndValues, mask: Tensor, training: bool = False
    ) -> tuple[Tensor, KeysAndValues, Tensor]:
        """Gives new words (B, T, width), the new cache, and the weights on the photo. Keras passes `training` down."""
        attended, cache = self.self_attention(self.self_norm(words), cache, mask)
        words = words + self.dropout(attended)
        attended, weights = self.cross_attention(self.cross_norm(words), photo)
        words = words + self.dropout(attended)
        words = words + self.dropout(self.feed_forward(self.feed_norm(words)))
        return words, cache, weights


class SelfAttention(keras.Layer):
    """Each word attends to itself and to the words before it."""

    def __init__(self, config: TransformerConfig, policy: str, name: str) -> None:
        super().__init__(name=name)
        for_query, for_key, for_value = JointGlorot.parts(3)
        self.query = layers.Dense(config.width, kernel_initializer=for_query, dtype=policy, name="query")
        self.key = layers.Dense(config.width, kernel_initializer=for_key, dtype=policy, name="key")
        self.value = layers.Dense(config.width, kernel_initializer=for_value, dtype=policy, name="value")
        self.projection = layers.Dense(config.width, dtype=policy, name="projection")
        self.heads, self.built = config.heads, True

    def call(self, words: Tensor, cache: KeysAndValues, mask: Tensor) -> tuple[Tensor, KeysAndValues]:
        """Gives what the words (B, T, width) found, and the cache with their keys and values in place of the oldest."""
        cached_keys, cached_values = cache
        keys = ops.concatenate([cached_keys, self.key(words)], axis=1)  # (B, cached + T, width)
        values = ops.concatenate([cached_values, self.value(words)], axis=1)  # (B, cached + T, width)
        attended, _ = attend(self.query(words), keys, values, self.heads, mask)  # (B, T, width)
        length = ops.shape(words)[1]
        return self.projection(attended), (keys[:, length:], values[:, length:])


class CrossAttention(keras.Layer):
    """Each word attends to the photo."""

    def __init__(self, config: TransformerConfig, policy: str, name: str) -> None:
        super().__init__(name=name)
        self.query = layers.Dense(config.width, dtype=policy, name="query")
        self.projection = layers.Dense(config.width, dtype=policy, name="projection")
        for_key, for_value = JointGlorot.parts(2)
        self.key = layers.Dense(config.width, kernel_initializer=for_key, dtype=policy, name="key")
        self.value = layers.Dense(config.width, kernel_initializer=for_value, dtype=policy, name="value")
        self.heads, self.built = config.heads, True

    def keys_and_values(self, photo: Tensor) -> KeysAndValues:
        """Both are (B, R, width). They do not depend on the words, so a photo's are computed only once."""
        return self.key(photo), self.value(photo)

    def call(self, words: Tensor, photo: KeysAndValues) -> tuple[Tensor, Tensor]:
        """Gives what the words (B*K, T, width) of each photo's K captions found, and weights (B, heads, K*T, R)."""
        keys, values = photo
        batch, _, width = ops.shape(keys)
        queries = ops.reshape(self.query(words), (batch, -1, width))  # (B, K*T, width)
        attended, weights = attend(queries, keys, values, self.heads)  # attended is (B, K*T, width)
        return self.projection(ops.reshape(attended, ops.shape(words))), weights


class FeedForward(keras.Layer):
    """Two dense layers, which work on each word alone."""

    def __init__(self, config: TransformerConfig, policy: str, name: str) -> None:
        super().__init__(name=name)
        self.up = layers.Dense(config.inner_width, activation="relu", dtype=policy, name="up")
        self.down = layers.Dense(config.width, dtype=policy, name="down")
        self.built = True

    def call(self, words: Tensor) -> Tensor:
        inner = self.up(words)  # (B, T, inner_width)
        return self.down(inner)  # (B, T, width)


def attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int = 1, mask: Tensor = None) -> tuple[Tensor, Tensor]:
    """Scaled dot-product attention: each query takes a mean of the values, weighted by how well their keys match it.

    Args:
        queries: What each of T positions looks for, (B, T, width).
        keys: What each of S positions is found by, (B, S, width).
        values: What each of those S positions gives, (B, S, width).
        heads: The number of equal parts that the width is cut into. Each part attends by itself.
        mask: True where a query may see a key, (B, T, S). Without it, every query sees every key.

    Returns:
        The weighted means (B, T, width), and the weights (B, heads, T, S).

    Example:
        >>> same = np.ones((1, 2, 4), "float32")
        >>> _, weights = attend(same, same, same, mask=np.array([[[True, False], [True, True]]]))
        >>> ops.convert_to_numpy(weights)[0, 0].tolist()
        [[1.0, 0.0], [0.5, 0.5]]
    """
    shape, head_width = ops.shape(queries), queries.shape[-1] // heads
    queries, keys, values = split_heads(queries, heads), split_heads(keys, heads), split_heads(values, heads)
    scores = ops.matmul(queries, ops.swapaxes(keys, 2, 3)) / head_width**0.5  # (B, heads, T, S)
    if mask is not None:
        scores = ops.where(mask[:, None], scores, -1e9)
    weights = ops.softmax(scores, axis=-1)  # (B, heads, T, S)
    attended = ops.matmul(weights, values)  # (B, heads, T, head_width)
    return ops.reshape(ops.swapaxes(attended, 1, 2), shape), weights


def split_heads(vectors: Tensor, heads: int) -> Tensor:
    """From (B, T, width) to (B, heads, T, width / heads)."""
    batch, length, width = ops.shape(vectors)
    return ops.swapaxes(ops.reshape(vectors, (batch, length, heads, width // heads)), 1, 2)


def causal_mask(positions: Tensor, cached: int, window: int) -> Tensor:
    """Which keys (B, T, cached + T) the tokens at positions (B, T) may see: their own, and `window` before it."""
    key_positions = positions[:, :1] + ops.arange(-cached, ops.shape(positions)[1])  # (B, cached + T)
    distance = positions[:, :, None] - key_positions[:, None, :]  # (B, T, cached + T)
    filled = key_positions[:, None, :] >= 0  # the cache starts empty
    return filled & (distance >= 0) & (distance <= window)


def position_encodings(positions: Tensor, width: int) -> Tensor:
    """Sines and cosines (..., width) of positions (...), at wavelengths from 6 words to 60,000.

    Example:
        >>> ops.convert_to_numpy(position_encodings(np.array([0, 1]), width=2)).astype(float).round(2).tolist()
        [[0.0, 1.0], [0.84, 0.54]]
    """
    frequencies = (1e-4 ** np.arange(0, 1, 2 / width)).astype("float32")  # (width / 2,)
    angles = ops.multiply(ops.cast(positions, "float32")[..., None], frequencies)  # (..., width / 2)
    return ops.concatenate([ops.sin(angles), ops.cos(angles)], axis=-1)[..., :width]


class JointGlorot(keras.Initializer):
    """Starts a kernel as one of `count` equal parts of a wider Glorot matrix, so that attention starts more even."""

    def __init__(self, whole: keras.Initializer, part: int, count: int) -> None:
        self.whole, self.part, self.count = whole, part, count

    @classmethod
    def parts(cls, count: int) -> list["JointGlorot"]:
        whole = keras.initializers.GlorotUniform()  # one initializer gives the same matrix each time
        return [cls(whole, part, count) for part in range(count)]

    def __call__(self, shape: tuple[int, int], dtype: str | None = None) -> Tensor:
        rows, columns = shape
        return ops.split(self.whole((rows, self.count * columns), dtype), self.count, axis=1)[self.part]
