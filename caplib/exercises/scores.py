"""Exercises on metrics and comparisons."""

import math
import statistics
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations, count
from typing import Any

import numpy as np
from numpy.random import Generator

from caplib.exercises.exercise import Arguments, check_no_tie, choose, exercise, top_keys, whole_numbers
from caplib.util.arrays import Floats, Ints


@exercise(
    "The words must keep their order, and may have gaps between them. Taking the first match is not always best.",
    # The size is limited, since a plain recursion is a right answer too.
    lambda rng, size: tuple(choose(rng, ("a", "dog", "in", "snow"), min(size, 12) + n) for n in (1, 2)),
    (["a", "dog"], ["dog", "a"]),
    (["a", "a"], ["a"]),
    (["a", "big", "dog"], ["a", "dog"]),
)
def common_length(first: Sequence[str], second: Sequence[str]) -> int:
    @cache
    def after(i: int, j: int) -> int:
        if i == len(first) or j == len(second):
            return 0
        return 1 + after(i + 1, j + 1) if first[i] == second[j] else max(after(i + 1, j), after(i, j + 1))

    return after(0, 0)


def _resamples(rng: Generator, size: int) -> Arguments:
    return *whole_numbers(rng, 2, size + 1, low=0, high=9), *rng.integers(size + 1, size=(2, size + 2, size + 1))


@exercise(
    "Each row of draws gives one difference of means. The middle 95% leaves out 2.5% at each end.",
    _resamples,
    (np.array([5.0, 9]), np.array([4.0, 8]), np.array([[0, 0], [1, 1]]), np.array([[0, 0], [1, 1]])),
)
def gap_interval(a: Floats, b: Floats, draws_a: Ints, draws_b: Ints) -> tuple[float, float]:
    gaps = [a[ours].mean() - b[theirs].mean() for ours, theirs in zip(draws_a, draws_b, strict=True)]
    low, *_, high = statistics.quantiles(gaps, n=40, method="inclusive")
    return float(low), float(high)


def _near_the_margin(rng: Generator, size: int) -> Arguments:
    """The gap is near the margin, where a small mistake in the margin changes the verdict."""
    a, b = whole_numbers(rng, 2, 2 + size // 2, low=30, high=38)
    photos_margin = float(rng.integers(2, 7))
    (t,) = choose(rng, (2.0, 3.0), 1)
    gap = _margin(a, b, photos_margin, t) * rng.choice([-1.08, -0.92, 0.92, 1.08])
    return a + round(gap - a.mean() + b.mean(), 1), b, photos_margin, t


def _margin(a: Floats, b: Floats, photos_margin: float, t: float) -> float:
    return math.hypot(t * math.sqrt((statistics.variance(a) + statistics.variance(b)) / len(a)), photos_margin)


@exercise(
    "A variance needs ddof=1. Add the squares of the two margins, and take the root.",
    _near_the_margin,
    (np.array([9.0, 9]), np.array([5.0, 5]), 3.0, 2.0),
)
def verdict(a: Floats, b: Floats, photos_margin: float, t: float) -> str:
    gap = a.mean() - b.mean()
    return top_keys({"A": gap, "B": -gap, "not significant": _margin(a, b, photos_margin, t)})[0]


@exercise(
    "Sort the photos by their scores, and take the middle one. Return its place in the original order.",
    lambda rng, size: (rng.permutation(np.arange(1, 16) ** 2 / 10)[: size + 2],),  # a few are very high
    (np.array([9.0, 1, 2]),),
    (np.array([0.0, 1, 2, 4, 13]),),
)
def typical(scores: Floats) -> int:
    return next(place for place, score in enumerate(scores) if score == statistics.median_high(scores))


@exercise(
    "Good goes by the lower of a photo's two scores, and bad by the higher. No photo is in both lists.",
    lambda rng, size: (*rng.permutation(4 + 2 * size).reshape(2, -1).astype(float), (size + 1) // 2),
    (np.array([9.0, 3, 2]), np.array([0.0, 4, 1]), 1),
    (np.array([9.0, 3]), np.array([0.0, 4]), 1),
)
def good_and_bad(first: Floats, second: Floats, number: int) -> tuple[list[int], list[int]]:
    pairs = dict(enumerate(zip(first, second, strict=True)))
    good = top_keys({photo: min(pair) for photo, pair in pairs.items()}, number)
    return good, top_keys({photo: -max(pair) for photo, pair in pairs.items() if photo not in good}, number)


def _experiments(rng: Generator, size: int) -> Arguments:
    keys = ("words", "tasks", "layers")[: 2 + size // 3]
    experiments = {}
    for name in "dbeac"[: 2 + size // 2]:
        experiments[name] = dict(zip(keys, choose(rng, (0, 1, 2), len(keys)), strict=True))
    return (experiments,)


@exercise(
    "A pair counts if exactly one setting differs. Give each pair once, with its names in sorted order.",
    _experiments,
    ({"b": {"tasks": 0}, "a": {"tasks": 2}},),
    ({"a": {"tasks": 0}, "b": {"tasks": 0}},),
)
def controls(experiments: Mapping[str, Mapping[str, Any]]) -> set[tuple[str, str]]:
    pairs = combinations(sorted(experiments), 2)
    return {(a, b) for a, b in pairs if len(experiments[a].items() - experiments[b].items()) == 1}


@exercise(
    "In each row, choose by the validation score. Take that same candidate's test score, and not the best one.",
    lambda rng, size: tuple(whole_numbers(rng, 2, 1 + size // 2, 2 + size // 3, low=40, high=60)),
    (np.array([[48.0, 47]]), np.array([[45.0, 53]])),
)
def winners_luck(validation: Floats, test: Floats) -> float:
    winners = [top_keys(dict(enumerate(row)))[0] for row in validation]
    return statistics.fmean(validation[row, winner] - test[row, winner] for row, winner in enumerate(winners))


def _counts(rng: Generator, size: int) -> Arguments:
    lengths = rng.integers(2, 10, size)
    return rng.integers(1, lengths + 1), lengths, rng.integers(2, 10, size)


@exercise(
    "Add up each column first, and divide afterwards. The brevity penalty is never above 1.",
    _counts,
    (np.array([1, 6]), np.array([2, 6]), np.array([2, 6])),
)
def bleu_1(matches: Ints, lengths: Ints, reference_lengths: Ints) -> float:
    length = lengths.sum()
    brevity_penalty = math.exp(min(0, length - reference_lengths.sum()) / length)
    return float(matches.sum() / length * brevity_penalty)


def _systems(rng: Generator, size: int) -> Arguments:
    """Some photos are hard for all the systems."""
    systems, photos = 2 + size // 2, 3 + size // 4
    levels = np.arange(systems)[:, None] + whole_numbers(rng, photos, low=0, high=6)
    return (rng.permutation(levels + whole_numbers(rng, systems, photos, low=0, high=3)),)


@exercise(
    "Subtract from the best row photo by photo, and use the deviation of those differences, with ddof=1.",
    _systems,
    (np.array([[1.0, 8], [2, 9]]),),
    (np.array([[5.0, 5], [3, 7.5]]),),
)
def leaders(scores: Floats) -> set[int]:
    (best,) = top_keys(dict(enumerate(scores.mean(axis=1))))
    found = {best}
    for system in set(range(len(scores))) - found:
        gaps = scores[best] - scores[system]
        margin = 2 * math.sqrt(statistics.variance(gaps) / len(gaps))
        check_no_tie(gaps.mean(), margin)
        if gaps.mean() < margin:
            found.add(system)
    return found


@exercise(
    "A variance needs ddof=1. Subtract the square of the photos' margin from the square of the gain, and round up.",
    lambda rng, size: (whole_numbers(rng, size + 1, low=40, high=48), *(float(rng.integers(1, top)) for top in (4, 7))),
    (np.array([40.0, 41]), 1.0, 9.0),
    (np.array([40.0, 41]), 2.0, 2.0),
)
def seeds_needed(scores: Floats, photos_margin: float, gain: float) -> int:
    if photos_margin >= gain:
        return 0
    for seeds in count(3):
        margin = math.hypot(2 * statistics.stdev(scores) * math.sqrt(2 / seeds), photos_margin)
        check_no_tie(margin, gain)
        if margin < gain:
            break
    return seeds
