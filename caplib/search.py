"""Beam search, greedy search and sampling, on many photos at once, for any decoder with `start` and `advance`.

In the shapes, B counts photos, K beams, N captions, T tokens and V the vocabulary.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from caplib.config.training import SearchConfig
from caplib.errors import DivergedError
from caplib.text.spelling import SpecialTokens
from caplib.util.arrays import Floats, Ints

__all__ = ["beam_search", "greedy_search", "sample_search"]

_FEW_BEAMS = 10  # up to here, taking one maximum after another is faster than partitioning


class Hypothesis(NamedTuple):
    """A finished caption."""

    tokens: Ints  # (max_words + 1,), padded after the end token
    log_probability: float  # the sum over its tokens, including the end token
    score: float  # what the search ranks it by


@dataclass(frozen=True)
class TokenRules:
    """What a search must know about the vocabulary."""

    special: SpecialTokens
    spaces: Sequence[int] = ()  # the tokens that spell only a space. No caption consists of those alone
    spell: Callable[[Ints], Hashable] = tuple  # captions that are spelled alike count as one


def beam_search(decoder: Any, features: Floats, config: SearchConfig) -> tuple[Ints, Floats]:
    """Follow each photo's K likeliest beginnings. Gives the best caption's tokens (B, max_words + 1) and score (B,).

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
    decoder: Any, features: Floats, config: SearchConfig, n: int, rules: TokenRules | None = None
) -> list[list[Hypothesis]]:
    """Each photo's best n captions, best first. The search has `config.beams` beams, or n if that is more."""
    rules = rules or TokenRules(special_tokens_of(decoder))
    batch, beams, max_length = len(features), max(config.beams, n), config.max_words + 1
    photos = np.arange(batch)[:, None]  # (B, 1)

    memory, state = start_search(decoder, features, copies=beams)  # the state has B*K rows
    tokens = np.full((batch, beams, max_length), rules.special.pad, "int32")
    words = np.full((batch, beams), rules.special.start, "int32")  # each beam's last token
    totals = np.full((batch, beams), -np.inf, "float32")  # each beam's log-probability, or -inf if it is closed
    totals[:, 0] = 0  # all beams begin alike, so only one is open at first
    finished = [BestHypotheses(n, rules.spell) for _ in range(batch)]

    for step in range(max_length):
        # 1. Predict the next word of every open beam.
        logits, state = _advance(decoder, words.ravel(), memory, state)
        logits = logits.reshape(batch, beams, -1)  # (B, K, V)
        is_open = np.isfinite(totals)  # (B, K)
        log_probs = _allowed_log_probs(logits[is_open], tokens[is_open, :step], config, rules)  # (N, V)

        # 2. Keep each photo's K likeliest extensions.
        totals, parents, words = _best_extensions(totals, is_open, log_probs)

        # 3. Each new beam takes its parent's state and tokens, and adds its word.
        state = _gather(state, (photos * beams + parents).ravel())
        tokens = tokens[photos, parents]
        tokens[:, :, step] = words

        # 4. A beam that has written the end token is a finished caption, and closes.
        scores = totals / (step + 1) ** config.length_penalty
        has_ended = (words == rules.special.end) & np.isfinite(totals)
        for photo, beam in np.argwhere(has_ended):
            caption = Hypothesis(tokens[photo, beam].copy(), float(totals[photo, beam]), float(scores[photo, beam]))
            finished[photo].add(caption)
        totals[has_ended] = -np.inf

        # 5. More words only lower a probability, so a photo is done when no open beam can beat its finished captions.
        best_possible = totals.max(axis=1) / max_length**config.length_penalty  # (B,)
        is_done = best_possible <= [captions.score_to_beat for captions in finished]
        totals[is_done], words[is_done] = -np.inf, rules.special.end
        if is_done.all():
            break
    return [captions.best for captions in finished]


def _best_extensions(totals: Floats, is_open: Any, log_probs: Floats) -> tuple[Floats, Ints, Ints]:
    """Keep each photo's K likeliest ways of adding one word to a beam.

    Takes all beams' totals (B, K) and the open beams' log_probs (N, V). Gives totals, parent beams and words (B, K).
    """
    batch, beams = totals.shape
    count = min(beams, log_probs.shape[1])  # only a beam's K best words can be among its photo's K best
    best_log_probs, best_words = _top_k(log_probs, count)  # (N, count)

    candidate_words = np.zeros((batch, beams, count), "int32")
    candidate_words[is_open] = best_words
    candidate_totals = np.full((batch, beams, count), -np.inf, "float32")
    candidate_totals[is_open] = totals[is_open][:, None] + best_log_probs

    new_totals, chosen = _top_k(candidate_totals.reshape(batch, -1), beams)  # (B, K)
    parents = chosen // count
    words = np.take_along_axis(candidate_words.reshape(batch, -1), chosen, axis=1)
    return new_totals, parents, words


def _top_k(values: Floats, k: int) -> tuple[Floats, Ints]:
    """The k largest values of each row, in any order, and their indices. It may overwrite `values`."""
    if k > _FEW_BEAMS:
        indices = np.argpartition(values, -k, axis=1)[:, -k:]
        return np.take_along_axis(values, indices, axis=1), indices
    rows = np.arange(len(values))
    largest, indices = np.empty((len(values), k), values.dtype), np.empty((len(values), k), int)
    for rank in range(k):
        indices[:, rank] = best = values.argmax(axis=1)
        largest[:, rank] = values[rows, best]
        values[rows, best] = -np.inf
    return largest, indices


class BestHypotheses:
    """One photo's best `size` hypotheses, best first. Of those that `spell` makes equal, only the best stays."""

    def __init__(self, size: int, spell: Callable[[Ints], Hashable]) -> None:
        self.size, self.spell = size, spell
        self._by_spelling: dict[Hashable, Hypothesis] = {}

    @property
    def best(self) -> list[Hypothesis]:
        return list(self._by_spelling.values())

    @property
    def score_to_beat(self) -> float:
        return self.best[-1].score if len(self._by_spelling) == self.size else -np.inf

    def add(self, hypothesis: Hypothesis) -> None:
        if hypothesis.score <= self.score_to_beat:
            return
        spelling = self.spell(hypothesis.tokens)
        if spelling in self._by_spelling and self._by_spelling[spelling].score >= hypothesis.score:
            return
        self._by_spelling[spelling] = hypothesis
        ranked = sorted(self._by_spelling.items(), key=lambda item: -item[1].score)
        self._by_spelling = dict(ranked[: self.size])


def greedy_search(decoder: Any, features: Floats, max_words: int = 20) -> Ints:
    """Always take the likeliest next word. Gives tokens (B, max_words + 1), padded after the end token.

    Example:
        >>> from caplib.config import MergeConfig
        >>> from caplib.decoders import MergeDecoder
        >>> decoder = MergeDecoder(MergeConfig(width=8), word_vectors=np.ones((30, 8)), feature_width=12)
        >>> greedy_search(decoder, np.ones((2, 1, 1, 12), "float32"), max_words=4).shape
        (2, 5)
    """
    config, rules = SearchConfig(max_words=max_words), TokenRules(special_tokens_of(decoder))
    tokens, _ = _word_by_word(decoder, features, 1, config, rules, choose=lambda log_probs: log_probs.argmax(axis=1))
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
    rules = TokenRules(special_tokens_of(decoder))
    tokens, _ = _word_by_word(decoder, features, copies, config, rules, choose=partial(_draw, config, rng))
    return tokens


def sampled_hypotheses(
    decoder: Any,
    features: Floats,
    config: SearchConfig,
    rng: np.random.Generator,
    n: int,
    rules: TokenRules | None = None,
) -> list[list[Hypothesis]]:
    """Draw n captions of each photo, and give the distinct ones, likeliest first.

    Their log-probabilities are the decoder's own, whatever the temperature and the nucleus.
    """
    rules = rules or TokenRules(special_tokens_of(decoder))
    tokens, totals = _word_by_word(decoder, features, n, config, rules, choose=partial(_draw, config, rng))
    finished = [BestHypotheses(n, rules.spell) for _ in features]
    for row, total in enumerate(totals.tolist()):
        finished[row // n].add(Hypothesis(tokens[row], total, total))
    return [captions.best for captions in finished]


def _word_by_word(
    decoder: Any,
    features: Floats,
    copies: int,
    config: SearchConfig,
    rules: TokenRules,
    choose: Callable[[Floats], Ints],
) -> tuple[Ints, Floats]:
    """Write `copies` captions of each photo. Gives their tokens (N, max_words + 1) and log-probabilities (N,)."""
    count, max_length = len(features) * copies, config.max_words + 1
    memory, state = start_search(decoder, features, copies)
    tokens = np.full((count, max_length), rules.special.pad, "int32")
    words = np.full(count, rules.special.start, "int32")
    totals = np.zeros(count)
    is_open = np.ones(count, bool)

    for step in range(max_length):
        logits, state = _advance(decoder, words, memory, state)
        log_probs = _allowed_log_probs(logits[is_open], tokens[is_open, :step], config, rules)
        chosen = choose(log_probs)
        words[is_open] = chosen
        tokens[is_open, step] = chosen
        totals[is_open] += log_probs[np.arange(len(chosen)), chosen]
        is_open &= words != rules.special.end
        if not is_open.any():
            break
    return tokens, totals


def _draw(config: SearchConfig, rng: np.random.Generator, log_probs: Floats) -> Ints:
    """Draw one word for each row of log_probs (N, V), at the config's temperature and from its nucleus."""
    weights = np.exp((log_probs - log_probs.max(axis=1, keepdims=True)) / config.temperature)  # (N, V)
    if config.nucleus < 1:
        ranked = -np.sort(-weights, axis=1)
        weight_before = ranked.cumsum(axis=1) - ranked
        in_nucleus = weight_before < config.nucleus * weights.sum(axis=1, keepdims=True)
        smallest = np.take_along_axis(ranked, in_nucleus.sum(axis=1, keepdims=True) - 1, axis=1)  # (N, 1)
        weights[weights < smallest] = 0
    cumulative = weights.cumsum(axis=1)
    thresholds = (1 - rng.random((len(weights), 1), "float32")) * cumulative[:, -1:]
    return (cumulative < thresholds).sum(axis=1)


def _allowed_log_probs(logits: Floats, prefixes: Ints, config: SearchConfig, rules: TokenRules) -> Floats:
    """Turn logits (N, V) into their log-softmax, with -inf for each word that may not follow the prefixes (N, T)."""
    largest = logits.max(axis=1, keepdims=True)
    if not np.isfinite(largest).all():
        raise DivergedError("The decoder gives logits that are not finite. Train it again, with a lower learning rate.")
    log_probs = np.subtract(logits, largest, out=logits)
    log_probs -= np.log(np.exp(log_probs).sum(axis=1, keepdims=True))

    length, end = prefixes.shape[1], rules.special.end
    if length == config.max_words:  # the caption must end now
        log_probs[:, np.arange(log_probs.shape[1]) != end] = -np.inf
        return log_probs
    log_probs[:, rules.special.forbidden] = -np.inf

    # No caption may be empty.
    still_empty = np.flatnonzero(np.isin(prefixes, rules.spaces).all(axis=1))
    log_probs[still_empty, end] = -np.inf
    if length == config.max_words - 1:  # the last chance to write a word
        log_probs[np.ix_(still_empty, np.array(rules.spaces, int))] = -np.inf

    # No n-gram may come twice.
    if 0 < config.no_repeat <= length:
        ngrams = np.lib.stride_tricks.sliding_window_view(prefixes, config.no_repeat, axis=1)  # (N, count, n)
        begins_as_prefix_ends = (ngrams[:, :, :-1] == ngrams[:, -1:, 1:]).all(axis=2)  # (N, count)
        rows, positions = np.nonzero(begins_as_prefix_ends)
        log_probs[rows, ngrams[rows, positions, -1]] = -np.inf
    return log_probs


def special_tokens_of(decoder: Any) -> SpecialTokens:
    """A decoder that names no special tokens has those of caplib's own vocabularies."""
    return getattr(decoder, "special_tokens", SpecialTokens())


def shares_memory(decoder: Any) -> bool:
    """Whether a decoder takes one row of memory for all of a photo's captions, which saves copying it."""
    return getattr(decoder, "shares_memory", False)


def start_search(decoder: Any, features: Floats, copies: int) -> tuple[Any, Any]:
    """The decoder's memory and first state for `copies` captions of each photo."""
    memory, state = decoder.start(features)
    rows = np.arange(len(features)).repeat(copies)
    if not shares_memory(decoder):
        memory = _gather(memory, rows)
    return memory, _gather(state, rows)


def _advance(decoder: Any, words: Ints, memory: Any, state: Any) -> tuple[Floats, Any]:
    """Give each caption one more word (N,). Gives the logits (N, V) of the word after it, and the new state."""
    logits, state, _ = decoder.advance(words[:, None], memory, state)
    return as_floats(logits)[:, 0], state


def as_floats(tensor: Any) -> Floats:
    """Any backend's tensor as a NumPy array of float32."""
    return np.asarray(tensor.detach().float().cpu().numpy() if _is_torch(tensor) else tensor, "float32")


def _gather(tree: Any, rows: Ints) -> Any:
    """These rows of every array in a memory or a state."""
    if isinstance(tree, Mapping):
        return {name: _gather(part, rows) for name, part in tree.items()}
    if isinstance(tree, list | tuple):
        rebuild = getattr(tree, "_make", tuple if isinstance(tree, tuple) else list)  # a named tuple stays one
        return rebuild(_gather(part, rows) for part in tree)
    if tree is None:
        return None
    return tree[rows] if _is_torch(tree) else np.asarray(tree)[rows]


def _is_torch(array: Any) -> bool:
    """PyTorch's tensors do not turn into NumPy's arrays by themselves, as those of the other backends do."""
    return hasattr(array, "detach")
