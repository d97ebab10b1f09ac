"""Greedy and beam search over many photos at once, for anything with a decoder's `start` and `advance`."""

from typing import Any

import keras
import numpy as np

from caplib._arrays import Floats, Ints
from caplib.config import SearchConfig
from caplib.text.vocabulary import END, PAD, START, UNKNOWN

__all__ = ["beam_search", "greedy_search"]

_NEVER = [PAD, START, UNKNOWN]
_PASSES_TO_A_PARTITION = 20  # argmax is about that much faster than argpartition


def greedy_search(decoder: Any, features: Floats, max_words: int = 20) -> Ints:
    """Always take the likeliest next word. Gives tokens (B, max_words + 1), padded after the end mark."""
    memory, state = decoder.start(features)
    tokens = np.full((len(features), max_words + 1), PAD, "int32")
    words, done = np.full(len(features), START, "int32"), np.zeros(len(features), bool)
    for step in range(max_words + 1):
        logits, state = _next(decoder, words, memory, state)
        words = _log_probs(logits.copy(), must_end=step == max_words).argmax(axis=1).astype("int32")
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
        logits, state = _next(decoder, words.ravel(), memory, state)
        scores, parents, words = _best_extensions(scores, logits, must_end=step == steps - 1)
        state = _take(state, (photo[:, None] * beams + parents).ravel())
        tokens = tokens[photo[:, None], parents]
        tokens[:, :, step] = words

        # A beam that ends competes for best caption and frees its place.
        ended = np.where(words == END, scores / (step + 1) ** config.length_penalty, -np.inf)  # (B, K)
        better = ended.max(axis=1) > best_scores
        best_tokens[better] = tokens[photo, ended.argmax(axis=1)][better]
        best_scores = np.maximum(best_scores, ended.max(axis=1))
        scores[words == END] = -np.inf
        # More words only lower a probability, so a photo is done when none of its open beams can still win.
        scores[scores.max(axis=1) / steps**config.length_penalty <= best_scores] = -np.inf
        if not np.isfinite(scores).any():
            break
    return best_tokens, best_scores


def _best_extensions(scores: Floats, logits: Floats, must_end: bool) -> tuple[Floats, Ints, Ints]:
    """From scores (B, K) and logits (B*K, V), the K best totals with their parent beams and words."""
    (batch, beams), live = scores.shape, np.isfinite(scores.ravel())
    count = min(beams, logits.shape[1])  # no beam can have more than K of the K best
    words, totals = np.full((batch * beams, count), PAD, "int32"), np.full((batch * beams, count), -np.inf, "float32")
    words[live], totals[live] = _largest(_log_probs(logits[live], must_end), count)
    words, totals = words.reshape(batch, -1), (totals + scores.reshape(-1, 1)).reshape(batch, -1)
    kept = np.argpartition(totals, -beams, axis=1)[:, -beams:]
    return np.take_along_axis(totals, kept, axis=1), kept // count, np.take_along_axis(words, kept, axis=1)


def _largest(table: Floats, count: int) -> tuple[Ints, Floats]:
    """The places and values of each row's `count` largest entries. It overwrites the table."""
    if count > _PASSES_TO_A_PARTITION:
        found = np.argpartition(table, -count, axis=1)[:, -count:]
        return found, np.take_along_axis(table, found, axis=1)
    rows, places, values = np.arange(len(table)), [], []
    for _ in range(count):
        places.append(table.argmax(axis=1))
        values.append(table[rows, places[-1]])
        table[rows, places[-1]] = -np.inf
    return np.stack(places, axis=1), np.stack(values, axis=1)


def _log_probs(logits: Floats, must_end: bool) -> Floats:
    """Turn logits (N, V) into log-probabilities in place, minus infinity for what may not come next."""
    logits -= logits.max(axis=1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
    logits[:, np.arange(logits.shape[1]) != END if must_end else _NEVER] = -np.inf
    return logits


def _next(decoder: Any, words: Ints, memory: Any, state: Any) -> tuple[Floats, Any]:
    logits, state, _ = decoder.advance(words[:, None], memory, state)
    return np.asarray(logits, "float32")[:, 0], state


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
