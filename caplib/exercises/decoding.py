"""Exercises on choosing a caption's words."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from caplib.exercises.exercise import Arguments, check_no_tie, choose, distributions, exercise, top_keys, whole_numbers
from caplib.util.arrays import Floats, Ints

Probabilities = Mapping[str, float]


def _beams(rng: Generator, size: int) -> Arguments:
    texts, words = ("dog", "cat", "man")[: 2 + size // 4], ("runs", "sits", "eats")[: 2 + size // 3]
    following = {text: dict(zip(words, distributions(rng, len(words)).tolist(), strict=True)) for text in texts}
    return dict(zip(texts, distributions(rng, len(texts)).tolist(), strict=True)), following, int(rng.integers(1, 4))


@exercise(
    "The probability of a text is the product of its words' probabilities. All the extensions compete together.",
    _beams,
    ({"dog": 0.6, "cat": 0.1}, {"dog": {"runs": 0.3}, "cat": {"sits": 0.9}}, 1),
    ({"dog": 0.9, "cat": 0.1}, {"dog": {"runs": 0.6, "sits": 0.4}, "cat": {"sits": 1.0}}, 2),
)
def extend(beams: Probabilities, following: Mapping[str, Probabilities], k: int) -> list[str]:
    totals = {(text, word): beams[text] * p for text in beams for word, p in following[text].items()}
    return [" ".join(pair) for pair in top_keys(totals, k)]


def _finished(rng: Generator, size: int) -> Arguments:
    words = "a dog runs on wet grass".split()
    lengths = rng.permutation(6)[: 2 + size // 2] + 1
    finished = {" ".join(words[:n]): -round((n + 1) ** 0.5 * rng.uniform(1, 1.5), 1) for n in lengths.tolist()}
    return finished, *choose(rng, (0.0, 0.5, 0.7, 1.0), 1)


@exercise(
    "T counts the words and the end token. Log-probabilities are negative, so dividing by more raises them.",
    _finished,
    ({"dog": -2.0, "a dog": -2.5}, 1.0),
    ({"dog": -2.0, "a dog": -3.5}, 1.0),
)
def best_caption(finished: Probabilities, alpha: float) -> str:
    return top_keys({text: log_p * (text.count(" ") + 2) ** -alpha for text, log_p in finished.items()})[0]


def _logits(rng: Generator, size: int) -> Arguments:
    logits = rng.permutation(max(9, size + 1))[: size + 1] / max(2, size // 2)
    return logits, *choose(rng, (0.5, 1.0, 2.0), 1), *choose(rng, (0.5, 0.8, 0.9), 1)


@exercise(
    "Apply the temperature first. The word that crosses the share is kept too. Divide by what is left.",
    _logits,
    (np.array([0.0, 1]), 1.0, 0.2),
    (np.array([0.0, 1]), 0.5, 0.9),
)
def nucleus(logits: Floats, temperature: float, share: float) -> Floats:
    probabilities = softmax(logits / temperature)
    likelier = np.array([probabilities[probabilities > p].sum() for p in probabilities])
    for total in likelier:
        check_no_tie(total, share)
    return softmax(np.where(likelier < share, logits / temperature, -np.inf))


@exercise(
    "Take the last n - 1 words. Wherever they came before, the word that followed them is banned.",
    lambda rng, size: (choose(rng, ("a", "dog", "in"), 2 * size), int(rng.integers(2, 5))),
    (["a", "a"], 2),
    (["a", "man", "in", "a"], 2),
    (["a", "man", "in", "a"], 3),
)
def banned_words(words: Sequence[str], n: int) -> set[str]:
    runs = set(zip(*(words[start:] for start in range(n)), strict=False))
    return {word for word in words if (*words[1 - n :], word) in runs}


def running_total(tokens: Ints, state: float) -> tuple[Floats, float]:
    """A decoder in miniature. Its one logit at each place is the state plus the tokens so far."""
    if len(tokens) != 1:
        raise ValueError(f"give advance a list of one token, and not {len(tokens)}")
    return np.array([[state + tokens[0]]]), state + tokens[0]


@exercise(
    "Give each call the state that the call before it returned. Each call gives one row of logits.",
    lambda rng, size: (running_total, rng.integers(1, 10, size), float(whole_numbers(rng, 1)[0])),
    (running_total, np.array([1, 2]), 0.0),
)
def word_by_word(advance: Callable[..., Any], tokens: Ints, state: Any) -> Floats:
    logits, state = advance(tokens[:1], state)
    if len(tokens) == 1:
        return logits
    return np.vstack([logits, word_by_word.reference(advance, tokens[1:], state)])
