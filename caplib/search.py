"""Greedy and beam search over many photos at once, for anything with a decoder's `start` and `advance`."""

from typing import Any

import keras
import numpy as np

from caplib._arrays import Floats, Ints
from caplib.config import SearchConfig
from caplib.text.vocabulary import END, PAD, START, UNKNOWN

__all__ = ["beam_search", "greedy_search"]

_NEVER = [PAD, START, UNKNOWN]


def greedy_search(decoder: Any, features: Floats, max_words: int = 20) -> Ints:
    """Always take the likeliest next word. Gives tokens (B, max_words + 1), padded after the end mark."""
    memory, state = decoder.start(features)
    tokens = np.full((len(features), max_words + 1), PAD, "int32")
    words, done = np.full(len(features), START, "int32"), np.zeros(len(features), bool)
    for step in range(max_words + 1):
        log_probs, state = _next(decoder, words, memory, state, must_end=step == max_words)
        words = log_probs.argmax(axis=1).astype("int32")
        tokens[~done, step] = words[~done]
        done |= words == END
        if done.all():
            break
    return tokens


def beam_search(decoder: Any, features: Floats, config: SearchConfig) -> tuple[Ints, Floats]:
    """Follow each photo's K likeliest beginnings. Gives the best's tokens (B, max_words + 1) and score (B,)."""
    batch, beams, steps = len(features), config.beams, config.max_words + 1
    photo = np.arange(batch)
    memory, state = _take(decoder.start(features), photo.repeat(beams))  # (B*K, ...)
    tokens = np.full((batch, beams, steps), PAD, "int32")
    words = np.full((batch, beams), START, "int32")
    scores = np.full((batch, beams), -np.inf, "float32")
    scores[:, 0] = 0  # the beams begin alike, so only one may branch
    best_tokens, best_scores = tokens[:, 0].copy(), np.full(batch, -np.inf)
    for step in range(steps):
        log_probs, state = _next(decoder, words.ravel(), memory, state, must_end=step == steps - 1)
        scores, parents, words = _best_extensions(scores, log_probs.reshape(batch, beams, -1))
        state = _take(state, (photo[:, None] * beams + parents).ravel())
        tokens = tokens[photo[:, None], parents]
        tokens[:, :, step] = words

        # A beam that ends competes for best caption and frees its place.
        ended = np.where(words == END, scores / (step + 1) ** config.length_penalty, -np.inf)  # (B, K)
        better = ended.max(axis=1) > best_scores
        best_tokens[better] = tokens[photo, ended.argmax(axis=1)][better]
        best_scores = np.maximum(best_scores, ended.max(axis=1))
        scores[words == END] = -np.inf
        if (scores.max(axis=1) / steps**config.length_penalty <= best_scores).all():
            break  # more words only lower a probability, so no open beam can still win
    return best_tokens, best_scores


def _best_extensions(scores: Floats, log_probs: Floats) -> tuple[Floats, Ints, Ints]:
    """From scores (B, K) and log_probs (B, K, V), the K best totals with their parent beams and words."""
    batch, beams, size = log_probs.shape
    totals = (scores[:, :, None] + log_probs).reshape(batch, beams * size)
    kept = np.argpartition(totals, -beams, axis=1)[:, -beams:]
    return np.take_along_axis(totals, kept, axis=1), kept // size, (kept % size).astype("int32")


def _next(decoder: Any, words: Ints, memory: Any, state: Any, must_end: bool) -> tuple[Floats, Any]:
    """The log-probabilities (B, V) of the next word, minus infinity for what may not come next."""
    logits, state, _ = decoder.advance(words[:, None], memory, state)
    log_probs = np.array(logits, "float32")[:, 0]
    log_probs -= log_probs.max(axis=1, keepdims=True)
    log_probs -= np.log(np.exp(log_probs).sum(axis=1, keepdims=True))
    log_probs[:, np.arange(log_probs.shape[1]) != END if must_end else _NEVER] = -np.inf
    return log_probs, state


def _take(tree: Any, rows: Ints) -> Any:
    return keras.tree.map_structure(lambda array: np.asarray(array)[rows], tree)


class Compiled:
    """A Keras decoder whose two methods take and give NumPy arrays, and compile once for each batch size."""

    def __init__(self, decoder: keras.Model) -> None:
        self._start = _Method(decoder, lambda features: decoder.start(features))
        self._advance = _Method(decoder, lambda inputs: decoder.advance(*inputs)[:2])

    def start(self, features: Floats) -> Any:
        return self._start.predict_on_batch(features)

    def advance(self, tokens: Ints, memory: Any, state: Any) -> tuple[Floats, Any, None]:
        logits, state = self._advance.predict_on_batch((tokens, memory, state))
        return logits, state, None


class _Method(keras.Model):
    """Keras compiles only a model's `call`, so each method gets a model of its own."""

    def __init__(self, decoder: keras.Model, method: Any) -> None:
        super().__init__(name="method")
        self.decoder, self.method, self.built = decoder, method, True

    def call(self, inputs: Any) -> Any:
        return self.method(inputs)
