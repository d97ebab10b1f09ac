"""Greedy search, beam search and sampling, on many photos at once, for anything with `start` and `advance`."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import optree

from caplib.config import SearchConfig
from caplib.errors import DivergedError
from caplib.text.vocabulary import END, PAD, START, UNKNOWN
from caplib.util.arrays import Floats, Ints

__all__ = ["beam_search", "greedy_search", "sample_search"]

NEVER = [PAD, START, UNKNOWN]
_PASSES_TO_A_PARTITION = 20  # argmax is about that much faster than argpartition


class Hypothesis(NamedTuple):
    """A finished caption."""

    tokens: Ints  # (max_words + 1,), padded after the end token
    log_probability: float  # the sum over its tokens, the end token among them
    score: float  # what the search ranks it by


class Shortlist:
    """One photo's best `size` hypotheses, best first. Of those that `spell` makes equal, only the best stays."""

    def __init__(self, size: int, spell: Callable[[Ints], Hashable]) -> None:
        self.size, self.spell, self.best = size, spell, list[Hypothesis]()

    @property
    def score_to_beat(self) -> float:
        return self.best[-1].score if len(self.best) == self.size else -np.inf

    def extend(self, hypotheses: list[Hypothesis]) -> None:
        distinct: dict[Hashable, Hypothesis] = {}
        for hypothesis in sorted(self.best + hypotheses, key=lambda each: -each.score):
            distinct.setdefault(self.spell(hypothesis.tokens), hypothesis)
        self.best = list(distinct.values())[: self.size]


def greedy_search(decoder: Any, features: Floats, max_words: int = 20) -> Ints:
    """Always take the likeliest next word. Gives tokens (B, max_words + 1), padded after the end token.

    Example:
        >>> from caplib.config import MergeConfig
        >>> from caplib.decoders import MergeDecoder
        >>> decoder = MergeDecoder(MergeConfig(width=8), word_vectors=np.ones((30, 8)), feature_width=12)
        >>> greedy_search(decoder, np.ones((2, 1, 1, 12), "float32"), max_words=4).shape
        (2, 5)
    """
    config = SearchConfig(max_words=max_words)
    tokens, _ = _word_by_word(decoder, decoder.start(features), config, lambda log_probs: log_probs.argmax(axis=1))
    return tokens


def sample_search(
    decoder: Any, features: Floats, config: SearchConfig, rng: np.random.Generator, copies: int = 1
) -> Ints:
    """Draw each word at random. Gives tokens (B * copies, max_words + 1), with a photo's copies together.

    Example:
        >>> from caplib.config import MergeConfig
        >>> from caplib.decoders import MergeDecoder
        >>> decoder = MergeDecoder(MergeConfig(width=8), word_vectors=np.ones((30, 8)), feature_width=12)
        >>> features, config = np.ones((2, 1, 1, 12), "float32"), SearchConfig(temperature=0.7, max_words=4)
        >>> sample_search(decoder, features, config, np.random.default_rng(0), copies=3).shape
        (6, 5)
    """
    tokens, _ = _word_by_word(decoder, _started(decoder, features, copies), config, partial(_draw, config, rng))
    return tokens


def sampled_hypotheses(
    decoder: Any,
    features: Floats,
    config: SearchConfig,
    rng: np.random.Generator,
    n: int,
    spell: Callable[[Ints], Hashable] = tuple,
    spaces: Sequence[int] = (),
) -> list[list[Hypothesis]]:
    """Draw n captions of each photo, and give the distinct ones, likeliest first.

    Their log-probabilities are the decoder's own, whatever the temperature and the nucleus.
    """
    tokens, totals = _word_by_word(decoder, _started(decoder, features, n), config, partial(_draw, config, rng), spaces)
    drawn = [Hypothesis(row, total, total) for row, total in zip(tokens, totals.tolist(), strict=True)]
    shortlists = [Shortlist(n, spell) for _ in features]
    for photo, shortlist in enumerate(shortlists):
        shortlist.extend(drawn[photo * n : (photo + 1) * n])
    return [shortlist.best for shortlist in shortlists]


def _draw(config: SearchConfig, rng: np.random.Generator, log_probs: Floats) -> Ints:
    odds = np.exp((log_probs - log_probs.max(axis=1, keepdims=True)) / config.temperature)  # (N, V)
    if config.nucleus < 1:
        ranked = -np.sort(-odds, axis=1)
        before = ranked.cumsum(axis=1) - ranked
        count = (before < config.nucleus * odds.sum(axis=1, keepdims=True)).sum(axis=1, keepdims=True)
        odds[odds < np.take_along_axis(ranked, count - 1, axis=1)] = 0
    totals = odds.cumsum(axis=1)
    return (totals < (1 - rng.random((len(odds), 1), "float32")) * totals[:, -1:]).sum(axis=1)


def _word_by_word(
    decoder: Any, start: Any, config: SearchConfig, choose: Callable[[Floats], Ints], spaces: Sequence[int] = ()
) -> tuple[Ints, Floats]:
    """The tokens (N, max_words + 1) that `choose` takes, and each caption's log-probability (N,)."""
    (memory, state), rows = start, len(optree.tree_leaves(start[1], namespace="keras")[0])
    tokens, totals = np.full((rows, config.max_words + 1), PAD, "int32"), np.zeros(rows)
    words, live = np.full(rows, START, "int32"), np.ones(rows, bool)
    for step in range(config.max_words + 1):
        logits, state = _next(decoder, words, memory, state)
        log_probs = _log_probs(logits[live], tokens[live, :step], config, spaces)  # (live, V)
        words[live] = tokens[live, step] = chosen = choose(log_probs)
        totals[live] += log_probs[np.arange(len(chosen)), chosen]
        live &= words != END
        if not live.any():
            break
    return tokens, totals


def beam_search(decoder: Any, features: Floats, config: SearchConfig) -> tuple[Ints, Floats]:
    """Follow each photo's K likeliest beginnings. Gives the best's tokens (B, max_words + 1) and score (B,).

    Example:
        >>> from caplib.config import MergeConfig
        >>> from caplib.decoders import MergeDecoder
        >>> decoder = MergeDecoder(MergeConfig(width=8), word_vectors=np.ones((30, 8)), feature_width=12)
        >>> tokens, scores = beam_search(decoder, np.ones((2, 1, 1, 12), "float32"), SearchConfig(max_words=4))
        >>> tokens.shape, scores.shape
        ((2, 5), (2,))
    """
    best = [hypotheses[0] for hypotheses in beam_hypotheses(decoder, features, config, n=1)]
    return np.array([each.tokens for each in best]), np.array([each.score for each in best])


def beam_hypotheses(
    decoder: Any,
    features: Floats,
    config: SearchConfig,
    n: int,
    spell: Callable[[Ints], Hashable] = tuple,
    spaces: Sequence[int] = (),
) -> list[list[Hypothesis]]:
    """Each photo's best n captions, best first. The search has `config.beams` beams, or n if that is more.

    `spaces` are the tokens that spell only a space. No caption consists of those alone, or is empty.
    """
    batch, beams, steps = len(features), max(config.beams, n), config.max_words + 1
    photos = np.arange(batch)[:, None]
    memory, state = _started(decoder, features, beams)  # (B*K, ...)
    tokens = np.full((batch, beams, steps), PAD, "int32")
    words = np.full((batch, beams), START, "int32")
    totals = np.full((batch, beams), -np.inf, "float32")  # each beam's log-probability
    totals[:, 0] = 0  # the beams begin alike, so only one may branch
    shortlists, to_beat = [Shortlist(n, spell) for _ in range(batch)], np.full(batch, -np.inf)
    for step in range(steps):
        logits, state = _next(decoder, words.ravel(), memory, state)
        prefixes = tokens.reshape(-1, steps)[:, :step]
        totals, parents, words = _best_extensions(totals, logits, prefixes, config, spaces)
        state = _take(state, (photos * beams + parents).ravel())
        tokens = tokens[photos, parents]
        tokens[:, :, step] = words

        # A beam that ends competes for the photo's shortlist, and frees its place.
        scores = totals / (step + 1) ** config.length_penalty  # (B, K)
        entering = (words == END) & (scores > to_beat[:, None])  # (B, K)
        for photo in np.flatnonzero(entering.any(axis=1)):
            ended = photo, entering[photo]
            shortlists[photo].extend([*map(Hypothesis, tokens[ended], totals[ended].tolist(), scores[ended].tolist())])
            to_beat[photo] = shortlists[photo].score_to_beat
        totals[words == END] = -np.inf
        # More words only lower a probability, so a photo is done when none of its open beams can still enter.
        totals[totals.max(axis=1) / steps**config.length_penalty <= to_beat] = -np.inf
        if not np.isfinite(totals).any():
            break
    return [shortlist.best for shortlist in shortlists]


def _best_extensions(
    scores: Floats, logits: Floats, prefixes: Ints, config: SearchConfig, spaces: Sequence[int]
) -> tuple[Floats, Ints, Ints]:
    """From scores (B, K) and logits (B*K, V), the K best totals with their parent beams and words."""
    (batch, beams), live = scores.shape, np.isfinite(scores.ravel())
    count = min(beams, logits.shape[1])  # no beam can have more than K of the K best
    words, totals = np.full((batch * beams, count), PAD, "int32"), np.full((batch * beams, count), -np.inf, "float32")
    words[live], totals[live] = _largest(_log_probs(logits[live], prefixes[live], config, spaces), count)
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


def _log_probs(logits: Floats, prefixes: Ints, config: SearchConfig, spaces: Sequence[int]) -> Floats:
    """Turn logits (N, V) into log-probabilities in place, minus infinity for what cannot follow prefixes (N, T)."""
    largest = logits.max(axis=1, keepdims=True)
    if not np.isfinite(largest).all():
        raise DivergedError("The decoder gives logits that are not finite. Train it again, with a lower learning rate.")
    logits -= largest
    logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
    if prefixes.shape[1] == config.max_words:
        logits[:, np.arange(logits.shape[1]) != END] = -np.inf
    else:
        logits[:, NEVER] = -np.inf
        wordless = np.flatnonzero(np.isin(prefixes, spaces).all(axis=1))
        logits[wordless, END] = -np.inf
        if prefixes.shape[1] == config.max_words - 1:  # the last chance for a word
            logits[np.ix_(wordless, np.array(spaces, int))] = -np.inf
    if 0 < config.no_repeat <= prefixes.shape[1]:
        runs = np.lib.stride_tricks.sliding_window_view(prefixes, config.no_repeat, axis=1)  # (N, runs, no_repeat)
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
    return optree.tree_map(lambda array: np.asarray(array)[rows], tree, namespace="keras")
