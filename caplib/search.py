"""Greedy search, beam search and sampling, on many photos at once, for anything with `start` and `advance`."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from caplib._arrays import Floats, Ints
from caplib.config import SearchConfig
from caplib.text.vocabulary import END, PAD, START, UNKNOWN

__all__ = ["beam_search", "greedy_search", "sample_search"]

NEVER = [PAD, START, UNKNOWN]
_PASSES_TO_A_PARTITION = 20  # argmax is about that much faster than argpartition


def greedy_search(decoder: Any, features: Floats, max_words: int = 20) -> Ints:
    """Always take the likeliest next word. Gives tokens (B, max_words + 1), padded after the end mark."""
    config = SearchConfig(max_words=max_words)
    return _word_by_word(decoder, decoder.start(features), config, lambda log_probs: log_probs.argmax(axis=1))


def sample_search(
    decoder: Any, features: Floats, config: SearchConfig, rng: np.random.Generator, copies: int = 1
) -> Ints:
    """Draw each word at random. Gives tokens (B * copies, max_words + 1), with a photo's copies together."""

    def draw(log_probs: Floats) -> Ints:
        odds = np.exp((log_probs - log_probs.max(axis=1, keepdims=True)) / config.temperature)
        if config.nucleus < 1:
            ranked = -np.sort(-odds, axis=1)
            before = ranked.cumsum(axis=1) - ranked
            count = (before < config.nucleus * odds.sum(axis=1, keepdims=True)).sum(axis=1, keepdims=True)
            odds[odds < np.take_along_axis(ranked, count - 1, axis=1)] = 0
        totals = odds.cumsum(axis=1)
        return (totals < (1 - rng.random((len(odds), 1), "float32")) * totals[:, -1:]).sum(axis=1)

    return _word_by_word(decoder, _started(decoder, features, copies), config, draw)


def _word_by_word(decoder: Any, start: Any, config: SearchConfig, choose: Callable[[Floats], Ints]) -> Ints:
    (memory, state), rows = start, len(keras.tree.flatten(start[1])[0])
    tokens = np.full((rows, config.max_words + 1), PAD, "int32")
    words, live = np.full(rows, START, "int32"), np.ones(rows, bool)
    for step in range(config.max_words + 1):
        logits, state = _next(decoder, words, memory, state)
        words[live] = tokens[live, step] = choose(_log_probs(logits[live], tokens[live, :step], config))
        live &= words != END
        if not live.any():
            break
    return tokens


def beam_search(decoder: Any, features: Floats, config: SearchConfig) -> tuple[Ints, Floats]:
    """Follow each photo's K likeliest beginnings. Gives the best's tokens (B, max_words + 1) and score (B,)."""
    batch, beams, steps = len(features), config.beams, config.max_words + 1
    photo = np.arange(batch)
    memory, state = _started(decoder, features, beams)  # (B*K, ...)
    tokens = np.full((batch, beams, steps), PAD, "int32")
    words = np.full((batch, beams), START, "int32")
    scores = np.full((batch, beams), -np.inf, "float32")
    scores[:, 0] = 0  # the beams begin alike, so only one may branch
    best_tokens, best_scores = tokens[:, 0].copy(), np.full(batch, -np.inf)
    for step in range(steps):
        logits, state = _next(decoder, words.ravel(), memory, state)
        scores, parents, words = _best_extensions(scores, logits, tokens.reshape(-1, steps)[:, :step], config)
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


def _best_extensions(scores: Floats, logits: Floats, said: Ints, config: SearchConfig) -> tuple[Floats, Ints, Ints]:
    """From scores (B, K) and logits (B*K, V), the K best totals with their parent beams and words."""
    (batch, beams), live = scores.shape, np.isfinite(scores.ravel())
    count = min(beams, logits.shape[1])  # no beam can have more than K of the K best
    words, totals = np.full((batch * beams, count), PAD, "int32"), np.full((batch * beams, count), -np.inf, "float32")
    words[live], totals[live] = _largest(_log_probs(logits[live], said[live], config), count)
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


def _log_probs(logits: Floats, said: Ints, config: SearchConfig) -> Floats:
    """Turn logits (N, V) into log-probabilities in place, minus infinity for what may not follow `said` (N, T)."""
    logits -= logits.max(axis=1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
    logits[:, np.arange(logits.shape[1]) != END if said.shape[1] == config.max_words else NEVER] = -np.inf
    if 0 < config.no_repeat <= said.shape[1]:
        runs = np.lib.stride_tricks.sliding_window_view(said, config.no_repeat, axis=1)  # (N, runs, no_repeat)
        rows, places = np.nonzero((runs[:, :, :-1] == runs[:, -1:, 1:]).all(axis=2))  # that begin as the caption ends
        logits[rows, runs[rows, places, -1]] = -np.inf
    return logits


def _next(decoder: Any, words: Ints, memory: Any, state: Any) -> tuple[Floats, Any]:
    logits, state, _ = decoder.advance(words[:, None], memory, state)
    return np.asarray(logits, "float32")[:, 0], state


def shares_memory(decoder: Any) -> bool:
    """Whether a decoder takes one row of memory for all of a photo's captions, which saves copying it."""
    return getattr(decoder, "shares_memory", False)


def _started(decoder: Any, features: Floats, copies: int) -> tuple[Any, Any]:
    (memory, state), rows = decoder.start(features), np.arange(len(features)).repeat(copies)
    return memory if shares_memory(decoder) else _take(memory, rows), _take(state, rows)


def _take(tree: Any, rows: Ints) -> Any:
    return keras.tree.map_structure(lambda array: np.asarray(array)[rows], tree)


class Compiled:
    """A Keras decoder whose two methods take and give NumPy arrays, and compile once for each batch size."""

    def __init__(self, decoder: keras.Model) -> None:
        self.shares_memory = shares_memory(decoder)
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
