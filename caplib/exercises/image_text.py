"""Exercises on image-text models, and on what a caption does to its reader."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from caplib.exercises.exercise import Arguments, choose, exercise, top_keys, whole_numbers
from caplib.util.arrays import Floats


@exercise(
    "Take each class's mean over its prompts, and only then the best. In a cosine, a vector's length must not count.",
    lambda rng, size: (
        whole_numbers(rng, 3, low=1, high=6),
        whole_numbers(rng, 2 + size // 3, 2 + size // 5, 3, low=1, high=9),
    ),
)
def ensemble_choice(photo: Floats, prompts: Floats) -> int:
    def cosine(texts: Floats) -> float:
        total = np.sum([text / math.hypot(*text) for text in texts], axis=0)
        return float(photo @ total) / math.hypot(*photo) / math.hypot(*total)

    return top_keys({place: cosine(texts) for place, texts in enumerate(prompts)})[0]


def _offer(rng: Generator, size: int) -> Arguments:
    count = 3 + size // 2
    return (
        whole_numbers(rng, count, low=0, high=30) + np.arange(count) / 10,
        rng.random(count) < 0.5,
        *choose(rng, (3, 8), 1),
        int(rng.integers(1, count)),
    )


@exercise(
    "Take the handicap from the new nouns alone, and rank by what is left, with the highest first.",
    _offer,
    (np.array([9.0, 7, 1]), np.array([True, False, False]), 3, 2),
)
def offered(scores: Floats, is_new: Sequence[bool], handicap: float, count: int) -> list[int]:
    return top_keys({place: score - handicap if is_new[place] else score for place, score in enumerate(scores)}, count)


def _people(rng: Generator, size: int) -> Arguments:
    return ["man", *choose(rng, ("man", "woman", "person"), size + 1)], choose(rng, ("man", "woman"), size + 2)


@exercise(
    "The first share is among the captions that name a gender. The second is among all the captions.",
    _people,
    (["man", "person"], ["woman", "man"]),
)
def gender_rates(predicted: Sequence[str], true: Sequence[str]) -> tuple[float, float]:
    named = [word == true_word for word, true_word in zip(predicted, true, strict=True) if word != "person"]
    return named.count(False) / len(named), 1 - len(named) / len(predicted)


def _rated(rng: Generator, size: int) -> Arguments:
    return whole_numbers(rng, size + 2, low=0, high=5), np.array([1.0, 4, *whole_numbers(rng, size, low=1, high=4)])


@exercise(
    "Look at each pair once, and leave out the pairs with equal ratings. A pair with equal scores counts as half.",
    _rated,
    (np.array([1.0, 1, 5]), np.array([1.0, 2, 2])),
)
def agreement(scores: Floats, ratings: Floats) -> float:
    places = range(len(scores))
    gaps = [scores[better] - scores[worse] for better in places for worse in places if ratings[better] > ratings[worse]]
    agreeing = sum(1 for gap in gaps if gap > 0)
    return (agreeing + gaps.count(0) / 2) / len(gaps)


@exercise(
    "Go through the squares row by row. Within a square, join its patches' vectors row by row too.",
    lambda rng, size: (whole_numbers(rng, *[2 * (1 + size // 4)] * 2, 2, low=0, high=20), 2),
    (np.arange(36.0).reshape(6, 6, 1), 3),
    (np.arange(32.0).reshape(4, 4, 2), 2),
)
def image_tokens(grid: Floats, side: int) -> Floats:
    starts = range(0, len(grid), side)
    return np.array([grid[top : top + side, left : left + side].ravel() for top in starts for left in starts])


@exercise(
    "Leave each person out in turn, and count the others who gave the answer. Three are enough for a full mark.",
    lambda rng, size: (*choose(rng, ("red", "blue"), 1), choose(rng, ("red", "blue", "pink"), 4 + size)),
    ("red", ["red"] * 3 + ["blue"] * 7),
)
def vqa_accuracy(answer: str, people: Sequence[str]) -> float:
    others = ([*people[:out], *people[out + 1 :]] for out in range(len(people)))
    return sum(min(rest.count(answer), 3) for rest in others) / (3 * len(people))
