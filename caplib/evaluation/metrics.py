"""One record a metric. Scores, intervals, results files and tables all go by `METRICS`, so add a new one there.

Results that were stored before a metric was added stay readable, and have None for it.
"""

import math
import sys
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pycocoevalcap.bleu.bleu_scorer import BleuScorer
from pycocoevalcap.cider.cider_scorer import CiderScorer, cook_refs, cook_test
from pycocoevalcap.rouge.rouge import Rouge

from caplib.evaluation import learned, meteor
from caplib.util.arrays import Floats

__all__ = ["METRICS", "Metric", "Texts"]

DECIDING = "CIDEr"  # named beforehand: picking the kindest of several metrics would raise the false alarms
WITHOUT_REFERENCES = "SigLIPScore"  # decides where there are no references
HEADLINE = ("Bleu_4", DECIDING)  # those that charts and short tables show, and that every stored result has
UNLIMITED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Texts:
    """What a metric is given: each photo's caption and references, cleaned, with a space between two words.

    A metric that looks at the `photos` is given those too, and the texts as they were written.

    >>> Texts(["a dog"], [["a dog runs", "the dog"]], "en").by_photo
    ({0: ['a dog runs', 'the dog']}, {0: ['a dog']})
    """

    captions: list[str]
    references: list[list[str]]
    lang: str
    photos: tuple[Path, ...] = ()

    @cached_property
    def by_photo(self) -> tuple[dict[int, list[str]], dict[int, list[str]]]:
        """The references and the captions, as pycocoevalcap's scorers take them."""
        return dict(enumerate(self.references)), {n: [caption] for n, caption in enumerate(self.captions)}

    @cached_property
    def _bleu(self) -> tuple[list[float], list[list[float]], list[list[int]]]:
        """BLEU-1 to 4 in total and for each photo, and each photo's `_BLEU_COLUMNS`."""
        scorer = BleuScorer(n=4)
        for pair in zip(self.captions, self.references, strict=True):
            scorer += pair
            scorer.crefs.clear()  # the references' n-grams have been matched, and would only fill the memory
        totals, per_photo = scorer.compute_score(option="closest", verbose=0)
        counts = []
        for photo in scorer.ctest:
            length = photo["testlen"]
            _, closest = min((abs(other - length), other) for other in photo["reflen"])
            counts.append([length, closest, *photo["correct"]])
        return totals, per_photo, counts

    @cached_property
    def _meteor(self) -> tuple[float, list[float]]:
        return meteor.meteor_scores(*self.by_photo, self.lang)


@dataclass(frozen=True)
class Pooling:
    """How a total that is not a mean is made from counts, so that it can be resampled from per_photo.csv.

    `counts` gives each photo's `columns`, `terms` turns those into numbers (N, C) that add up over photos, and
    `from_sums` turns their sums (..., C) into the score (...).
    """

    columns: tuple[str, ...]
    counts: Callable[[Texts], ArrayLike]
    terms: Callable[[pd.DataFrame], Floats]
    from_sums: Callable[[Floats], Floats]


@dataclass(frozen=True)
class Metric:
    """`key` names it in JSON and CSV files, and `title` in print. `per_photo` gives each photo's score.

    The score of a set is the mean over its photos, unless there is a `total`. Such a metric has an interval only if
    it also has a `pooling`. While it is not `available`, its score is None and `hint` says what to install.
    `limits` are the lowest and the highest score that it can give, and its intervals stay within them.

    >>> def exact_matches(texts):
    ...     return [caption in some for caption, some in zip(texts.captions, texts.references)]
    >>> exact = Metric("Exact", "Exact match", exact_matches)
    >>> exact.measure(Texts(["a dog", "a cat"], [["a dog"], ["a bus"]], "en"))[0]
    0.5
    """

    key: str
    title: str
    per_photo: Callable[[Texts], ArrayLike]
    total: Callable[[Texts], float] | None = None
    pooling: Pooling | None = None
    available: Callable[[], bool] = lambda: True
    hint: str = ""
    limits: tuple[float, float] = UNLIMITED

    def measure(self, texts: Texts) -> tuple[float, dict[str, ArrayLike]]:
        """The set's score, and the columns that it adds to the table of photos."""
        scores = np.asarray(self.per_photo(texts), float)
        columns: dict[str, ArrayLike] = {}
        if self.pooling:
            columns.update(zip(self.pooling.columns, np.transpose(self.pooling.counts(texts)), strict=True))
        return self.total(texts) if self.total else float(scores.mean()), columns | {self.key: scores}

    @property
    def resampling(self) -> Pooling | None:
        """How its score is made on a resample of the photos, or None if it cannot be."""
        if self.total:
            return self.pooling
        return Pooling(
            columns=(self.key,),
            counts=self.per_photo,
            terms=lambda table: np.column_stack([table[self.key], np.ones(len(table))]),
            from_sums=lambda sums: sums[..., 0] / sums[..., 1],
        )


_BLEU_COLUMNS = ("length", "reference_length", "matches_1", "matches_2", "matches_3", "matches_4")


def _bleu(n: int) -> Metric:
    def terms(table: pd.DataFrame) -> Floats:
        """The length of the closest reference, the matching 1- to n-grams, and all of the caption's."""
        guesses = np.maximum(table["length"].to_numpy()[:, None] - np.arange(n), 0)
        return np.hstack([table[list(_BLEU_COLUMNS[1 : 2 + n])].to_numpy(float), guesses])

    def from_sums(sums: Floats) -> Floats:
        """Corpus BLEU, with pycocoevalcap's guards against zero."""
        reference_length, matches, guesses = sums[..., 0], sums[..., 1 : 1 + n], sums[..., 1 + n :]
        precision = np.prod((matches + 1e-15) / (guesses + 1e-9), axis=-1) ** (1 / n)
        ratio = (guesses[..., 0] + 1e-15) / (reference_length + 1e-9)
        return precision * np.exp(np.minimum(0, 1 - 1 / ratio))

    return Metric(
        f"Bleu_{n}",
        f"BLEU-{n}",
        per_photo=lambda texts: texts._bleu[1][n - 1],
        total=lambda texts: texts._bleu[0][n - 1],
        pooling=Pooling(_BLEU_COLUMNS, lambda texts: texts._bleu[2], terms, from_sums),
        limits=(0, 1),
    )


def _rouge(texts: Texts) -> Floats:
    """pycocoevalcap would match an empty caption with an empty reference."""
    return Rouge().compute_score(*texts.by_photo)[1] * [bool(caption) for caption in texts.captions]


def _cider(texts: Texts) -> list[float]:
    """pycocoevalcap's arithmetic. Its scorer would hold every photo's n-grams at once; here it gets one photo's."""
    scorer = CiderScorer()
    scorer.document_frequency = Counter()
    for n in range(1, scorer.n + 1):
        photos_with = Counter[tuple[str, ...]]()
        for references in texts.references:
            split = [list(map(sys.intern, reference.split())) for reference in references]
            photos_with.update({gram for words in split for gram in zip(*(words[k:] for k in range(n)), strict=False)})
        # Most n-grams are in one photo alone, which CIDEr treats as it does none.
        scorer.document_frequency.update({gram: count for gram, count in photos_with.items() if count > 1})
    scorer.ctest, scorer.crefs = map(cook_test, texts.captions), _Cooked(texts.references)
    return scorer.compute_cider()


@dataclass(frozen=True)
class _Cooked:
    """Each photo's references as counts of n-grams, which are made when the scorer comes to them."""

    references: list[list[str]]

    def __len__(self) -> int:
        return len(self.references)

    def __iter__(self) -> Iterator[object]:
        return map(cook_refs, self.references)


#: Every metric by its key, in the order of a table's columns.
METRICS = {
    metric.key: metric
    for metric in (
        *map(_bleu, (1, 2, 3, 4)),
        # It pools its counts inside Java, so it has no interval.
        Metric(
            "METEOR",
            "METEOR",
            per_photo=lambda texts: texts._meteor[1],
            total=lambda texts: texts._meteor[0],
            available=lambda: meteor.available(),
            hint=meteor.HINT,
            limits=(0, 1),
        ),
        Metric("ROUGE_L", "ROUGE-L", _rouge, limits=(0, 1)),
        Metric("CIDEr", "CIDEr", _cider, limits=(0, 10)),
    )
}


# These need the photos themselves, so a result has them only where they were asked for.
PHOTO_METRICS = {
    metric.key: metric
    for metric in (
        Metric(
            WITHOUT_REFERENCES,
            "SigLIPScore",
            lambda texts: learned.siglip_scores(texts.photos, texts.captions),
            limits=(-1, 1),
        ),
        Metric(
            "RefSigLIPScore",
            "RefSigLIPScore",
            lambda texts: learned.ref_siglip_scores(texts.photos, texts.captions, texts.references),
            limits=(-1.15, 1.15),
        ),
    )
}
ALL_METRICS = ChainMap(PHOTO_METRICS, METRICS)  # in the order of a table's columns, with any that a user has added


def lacking(summary: Mapping[str, object]) -> list[Metric]:
    """The metrics that a result has no score for."""
    return [metric for key, metric in METRICS.items() if summary.get(key) is None]
