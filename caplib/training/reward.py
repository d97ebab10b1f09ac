"""CIDEr-D as a reward: one caption at a time, against document frequencies that are fixed beforehand."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence

__all__ = ["CiderReward"]

Words = Sequence[Hashable]
_Vectors = list[tuple[dict[tuple[Hashable, ...], float], float]]  # for each length of n-gram, weights and their norm

_LONGEST, _SIGMA = 4, 6


class CiderReward:
    """`references[n]` holds photo n's captions. They are the training set's, and they give the document frequencies.

    It is pycocoevalcap's number, which cannot be had from there for a batch: that takes the frequencies from the batch.

    >>> reward = CiderReward([["a dog runs on grass".split()], ["the red bus stops".split()]])
    >>> [round(each, 1) for each in reward(0, ["a dog runs on grass".split(), "the red bus".split()])]
    [10.0, 0.0]
    """

    def __init__(self, references: Sequence[Sequence[Words]]) -> None:
        self._references, self._log_photos = references, math.log(len(references))
        self._photos_with: Counter[tuple[Hashable, ...]] = Counter()
        for captions in references:
            self._photos_with.update({g for c in captions for n in range(1, _LONGEST + 1) for g in _grams(c, n)})

    def __call__(self, photo: int, captions: Sequence[Words]) -> list[float]:
        """The score of each of several captions of one photo."""
        wanted = [(self._vectors(reference), len(reference)) for reference in self._references[photo]]
        return [
            10 * sum(_overlap(said, other) * _penalty(len(words) - length) for other, length in wanted) / len(wanted)
            for words, said in zip(captions, map(self._vectors, captions), strict=True)
        ]

    def _vectors(self, words: Words) -> _Vectors:
        vectors = []
        for n in range(1, _LONGEST + 1):
            counts = Counter(_grams(words, n)).items()
            weights = {g: count * (self._log_photos - math.log(self._photos_with[g] or 1)) for g, count in counts}
            vectors.append((weights, math.hypot(*weights.values())))
        return vectors


def _grams(words: Words, n: int) -> list[tuple[Hashable, ...]]:
    return [tuple(words[start : start + n]) for start in range(len(words) - n + 1)]


def _overlap(said: _Vectors, wanted: _Vectors) -> float:
    """The mean cosine, in which saying an n-gram more often than the reference earns nothing."""
    cosines = (
        sum(min(weight, theirs[g]) * theirs[g] for g, weight in ours.items() if g in theirs) / (norm * other_norm)
        for (ours, norm), (theirs, other_norm) in zip(said, wanted, strict=True)
        if norm and other_norm
    )
    return sum(cosines) / _LONGEST


def _penalty(difference: int) -> float:
    return math.exp(-(difference**2) / (2 * _SIGMA**2))
