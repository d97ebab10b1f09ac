"""The copying decoder: a transformer that is also shown the nouns which SigLIP finds in a photo, and may say them.

A noun that is shown is read and scored by its SigLIP vector alone, never by a word embedding. So what the decoder
learns about pointing at the nouns of its training captions also works for nouns that it has never met.
"""

from typing import Any

import keras
from keras import layers, ops

from caplib.config import CopyingConfig
from caplib.decoders.dropout import HashedDropout
from caplib.decoders.transformer import TransformerDecoder
from caplib.text.nouns import Nouns
from caplib.text.vocabulary import Vocabulary
from caplib.util.arrays import Floats

__all__ = ["CopyingDecoder"]

Tensor = Any

_SCORE_SCALE = 30  # scores differ by hundredths, and a layer learns best from inputs near 1
_IMPOSSIBLE, _LARGEST_BOOST = -1e4, 6.0


class CopyingDecoder(keras.Model):
    """Call `offer` before it first runs. Its arguments are those of `TransformerDecoder`.

    Example:
        >>> import numpy as np
        >>> config = CopyingConfig(side=2, layers=1, width=16, inner_width=32, nouns=2)
        >>> decoder = CopyingDecoder(config, word_vectors=np.ones((6, 16)), feature_width=3)
        >>> nouns = Nouns(("dog", "okapi", "tuba"), vectors=np.eye(3), offset=np.zeros(3), mean=np.zeros(3))
        >>> decoder.offer(nouns, Vocabulary(["a", "dog"]))
        >>> decoder((np.ones((1, 1, 5, 3), "float32"), np.array([[1, 4]]))).shape[-1]  # two more tokens
        8
    """

    shares_memory = True

    def __init__(
        self, config: CopyingConfig, word_vectors: Floats, feature_width: int, products: str = "float32"
    ) -> None:
        super().__init__(name="copying")
        self.config, self.feature_width, self.word_width = config, feature_width, word_vectors.shape[1]
        self.trained_tokens = len(word_vectors)
        self.transformer = TransformerDecoder(config, word_vectors, feature_width, products)
        self.noun_dropout = HashedDropout(config.noun_dropout, name="noun_dropout")
        self.meaning = _built(layers.Dense(config.width, name="meaning"), feature_width)
        self.score = _built(layers.Dense(config.width, name="score"), 2)
        self.noun_norm = _built(layers.LayerNormalization(epsilon=1e-5, name="noun_norm"), config.width)
        self.as_word = _built(layers.Dense(self.word_width, name="as_word"), config.width)
        self.as_key = _built(layers.Dense(self.word_width, name="as_key"), config.width)
        self.built = True

    def offer(self, nouns: Nouns, vocabulary: Vocabulary) -> None:
        """Choose among these nouns from now on. A step that has been compiled keeps those that it had."""
        tokens = nouns.tokens(vocabulary)
        is_new = (tokens >= self.trained_tokens) & [word not in nouns.own for word in nouns.words]
        self.noun_tokens, self.all_tokens = tokens, max(self.trained_tokens, int(tokens.max()) + 1)
        self.noun_vectors = ops.convert_to_tensor(nouns.vectors, "float32")  # (N, D)
        deductions = nouns.vectors @ nouns.offset + self.config.handicap * is_new  # (N,)
        self.deductions = ops.convert_to_tensor(deductions, "float32")
        self.mean_noun = ops.convert_to_tensor(nouns.mean, "float32")  # SigLIP's text vectors all have much in common

    def start(self, features: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        """Look at the photos (B, 1, R, D), and choose K nouns for each. The memory holds those and their tokens too.

        The state also counts how often a caption has said each new noun: only the first is boosted, and none repeats.
        """
        summary = ops.normalize(ops.convert_to_tensor(features)[:, 0, 0])  # (B, D)
        scores = ops.einsum("bd,nd->bn", summary, self.noun_vectors) - self.deductions
        count = min(self.config.nouns, len(self.noun_tokens))
        boosts = self._boosts(scores, count)
        scores, chosen = _best(scores, count)  # (B, K), best first

        vectors = (ops.take(self.noun_vectors, chosen, axis=0) - self.mean_noun) * self.feature_width**0.5  # (B, K, D)
        standing = _SCORE_SCALE * ops.stack([scores, scores - scores[:, :1]], axis=-1)  # alone, and against the best
        nouns = self.meaning(self.noun_dropout(vectors, training=training)) + self.score(standing)
        nouns = self.noun_norm(nouns)  # (B, K, width)

        photo = ops.concatenate([self.transformer.embed_photo(features, training), nouns], axis=1)
        attention_memory, state = self.transformer.remember(photo, training)
        noun_tokens = ops.take(self.noun_tokens, chosen)
        memory = attention_memory, self.as_word(nouns), self.as_key(nouns), noun_tokens, boosts
        return memory, (state, ops.zeros_like(scores))

    def _boosts(self, scores: Tensor, count: int) -> Tensor:
        """From all the nouns' scores (B, N), what is added to the logits of the best ones (B, K).

        The decoder gives low probability to a noun that was not in its training data, even where that noun is clearly
        the best. So a new noun that comes first gains in proportion to its lead over the familiar ones.
        """
        familiar = ops.max(ops.where(self.noun_tokens < self.trained_tokens, scores, -1.0), axis=1)
        boost = ops.minimum(self.config.boost * (ops.max(scores, axis=1) - familiar), _LARGEST_BOOST)
        return ops.pad(boost[:, None], ((0, 0), (0, count - 1)))

    def advance(
        self, tokens: Tensor, memory: Tensor, state: Tensor, training: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """As the transformer's. The logits (B, T, V) go on past the trained tokens, with one for each new noun."""
        attention_memory, noun_words, noun_keys, noun_tokens, boosts = memory  # (B, K, E) twice, then (B, K) twice
        state, said_new = state
        photos, (captions, length) = ops.shape(noun_tokens)[0], ops.shape(tokens)
        by_photo = ops.reshape(ops.cast(tokens, "int32"), (photos, -1))  # (B, M): the tokens of all its captions

        is_noun = ops.cast(by_photo[:, :, None] == noun_tokens[:, None, :], "float32")  # (B, M, K)
        as_usual = self.transformer.embed_words(ops.minimum(by_photo, self.trained_tokens - 1))  # (B, M, E)
        words = ops.where(ops.max(is_noun, axis=-1, keepdims=True) > 0, ops.matmul(is_noun, noun_words), as_usual)
        words = ops.reshape(words, (captions, length, self.word_width))
        outputs, state, attention = self.transformer.read(words, attention_memory, state, training)
        outputs = ops.reshape(outputs, (photos, -1, self.word_width))  # (B, M, E)

        logits = self.transformer.score_words(outputs, training)
        if new := self.all_tokens - self.trained_tokens:
            logits = ops.pad(logits, ((0, 0), (0, 0), (0, new)), constant_values=_IMPOSSIBLE)  # (B, M, V)
        pointed = ops.matmul(outputs, ops.swapaxes(noun_keys, 1, 2)) / self.word_width**0.5  # (B, M, K)
        is_new = is_noun * ops.cast(by_photo[:, :, None] >= self.trained_tokens, "float32")
        said_new = said_new[:, None] + ops.cumsum(ops.reshape(is_new, (captions, length, -1)), axis=1)
        said = ops.reshape(said_new, ops.shape(pointed))  # (B, M, K)
        pointed = pointed + boosts[:, None] * ops.cast(ops.sum(said, axis=-1, keepdims=True) == 0, "float32")
        pointed = ops.where(said > 0, _IMPOSSIBLE, pointed)
        one_hot = ops.cast(noun_tokens[:, :, None] == ops.arange(self.all_tokens), "float32")  # (B, K, V)
        logits = ops.where(ops.max(one_hot, axis=1, keepdims=True) > 0, 0.0, logits) + ops.matmul(pointed, one_hot)
        return ops.reshape(logits, (captions, length, self.all_tokens)), (state, said_new[:, -1]), attention

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        """From features (B, 1, R, D) and whole captions' tokens (B, T), the logits (B, T, V) of each next token."""
        features, tokens = inputs
        memory, (_, said_new) = self.start(features, training)
        captions = ops.shape(tokens)[0]
        state = self.transformer.first_state(captions, cached=0), ops.zeros((captions, said_new.shape[1]))
        return self.advance(tokens, memory, state, training)[0]


def _best(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `ops.top_k`, which on a CPU is slow to find a few among many."""
    values, places, numbers = [], [], ops.arange(scores.shape[1])
    for _ in range(count):
        values.append(largest := ops.max(scores, axis=1))
        # This is an argmax. Keras's own cannot be converted to ONNX.
        places.append(ops.min(ops.where(scores < largest[:, None], scores.shape[1], numbers), axis=1))
        scores = ops.where(numbers == places[-1][:, None], _IMPOSSIBLE, scores)
    return ops.stack(values, axis=1), ops.stack(places, axis=1)


def _built(layer: keras.Layer, width: int) -> keras.Layer:
    layer.build((None, None, width))
    return layer
