"""The `Metric` record, and caplib's own metrics. Scores, intervals, results files and tables all go by these records.

A custom metric is one that a user passes as `metrics=`, or adds to `METRICS`. A result describes its custom metrics,
so that it can be read without their code. A result that was stored without a metric has None for it.
"""

import math
import uuid
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from caplib import store
from caplib.errors import CaplibError
from caplib.evaluation import learned, meteor
from caplib.metrics.bleu import Counts, bleu, count_matches
from caplib.metrics.cider import Cider
from caplib.metrics.rouge import rouge_l
from caplib.util.arrays import Floats
from caplib.versions.user import version_of

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["METRICS", "Metric", "Texts"]

DECIDING = "CIDEr"  # the primary metric: choosing the best of several afterwards would give more false positives
WITHOUT_REFERENCES = "SigLIPScore"  # decides where there are no references
HEADLINE = ("Bleu_4", DECIDING)  # those that charts and short tables show, and that every stored result has
UNLIMITED = (-math.inf, math.inf)
CUSTOM = "custom_metrics"  # the key under which a summary describes its custom metrics


@dataclass(frozen=True)
class Texts:
    """What a metric is given: each photo's caption and references, cleaned, with a space between two words.

    `photos` are the photos' files, in a study or where `images` was given. `written` has the texts without cleaning.

    >>> Texts(["a dog"], [["a dog runs", "the dog"]], "en").by_photo
    ({0: ['a dog runs', 'the dog']}, {0: ['a dog']})
    """

    captions: list[str]
    references: list[list[str]]
    lang: str
    photos: tuple[Path, ...] = ()
    uncleaned: "Texts | None" = None

    @property
    def written(self) -> "Texts":
        return self.uncleaned or self

    @cached_property
    def by_photo(self) -> tuple[dict[int, list[str]], dict[int, list[str]]]:
        """The references and the captions, as pycocoevalcap's scorers take them."""
        return dict(enumerate(self.references)), {n: [caption] for n, caption in enumerate(self.captions)}

    @cached_property
    def _bleu_counts(self) -> Counts:
        return count_matches(self.captions, self.references)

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
    terms: Callable[["pd.DataFrame"], Floats]
    from_sums: Callable[[Floats], Floats]


@dataclass(frozen=True)
class Metric:
    """`key` names it in JSON and CSV files, and `title` in print. `per_photo` gives each photo's score.

    The score of a set is the mean over its photos, unless there is a `total`. Such a metric has an interval only if
    it also has a `pooling`. While it is not `available`, its score is None and `hint` says what to install.
    `limits` are the lowest and the highest score that it can give, and its intervals stay within them. A metric that
    loads a model names it as its `version`, and stored scores of the same version are then not computed again.

    >>> def exact_matches(texts):
    ...     return [caption in group for caption, group in zip(texts.captions, texts.references)]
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
    version: str = ""

    def measure(self, texts: Texts) -> tuple[float, dict[str, ArrayLike]]:
        """The set's score, and the columns that it adds to the table of photos."""
        scores = np.asarray(self.per_photo(texts), float)
        if scores.shape != (len(texts.captions),):
            raise CaplibError(
                f'The metric "{self.key}" returned an array of shape {scores.shape} for {len(texts.captions):,} '
                "photos. Its `per_photo` function must return a list with one number for each photo."
            )
        if not np.isfinite(scores).all():
            first = np.flatnonzero(~np.isfinite(scores))[0]
            raise CaplibError(
                f'The metric "{self.key}" returned {scores[first]} for the caption "{texts.captions[first]}". '
                "Its `per_photo` function must return a finite number for each photo."
            )
        columns: dict[str, ArrayLike] = {}
        if self.pooling:
            columns.update(zip(self.pooling.columns, np.transpose(self.pooling.counts(texts)), strict=True))
        total = self.total(texts) if self.total else scores.mean()
        return float(total), columns | {self.key: scores}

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
    def columns(texts: Texts) -> ArrayLike:
        counts = texts._bleu_counts
        lengths = counts.ngrams[:, 0]
        return np.column_stack([lengths, counts.reference_length, counts.matches])

    def terms(table: "pd.DataFrame") -> Floats:
        """The length of the closest reference, the matching 1- to n-grams, and all of the caption's."""
        ngrams = np.maximum(table["length"].to_numpy()[:, None] - np.arange(n), 0)
        return np.hstack([table[list(_BLEU_COLUMNS[1 : 2 + n])].to_numpy(float), ngrams])

    def from_sums(sums: Floats) -> Floats:
        return bleu(Counts(reference_length=sums[..., 0], matches=sums[..., 1 : 1 + n], ngrams=sums[..., 1 + n :]), n)

    return Metric(
        f"Bleu_{n}",
        f"BLEU-{n}",
        per_photo=lambda texts: bleu(texts._bleu_counts, n),
        total=lambda texts: float(bleu(texts._bleu_counts.total(), n)),
        pooling=Pooling(_BLEU_COLUMNS, columns, terms, from_sums),
        limits=(0, 1),
    )


def _rouge(texts: Texts) -> list[float]:
    return [rouge_l(caption, group) for caption, group in zip(texts.captions, texts.references, strict=True)]


def _cider(texts: Texts) -> Floats:
    return Cider(texts.references).score(texts.captions, photos=range(len(texts.captions)))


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
            lambda texts: learned.siglip_scores(texts.photos, texts.written.captions),
            limits=(-1, 1),
            version="siglip",
        ),
        Metric(
            "RefSigLIPScore",
            "RefSigLIPScore",
            lambda texts: learned.ref_siglip_scores(texts.photos, texts.written.captions, texts.written.references),
            limits=(-1.15, 1.15),
            version="siglip",
        ),
    )
}
ALL_METRICS = ChainMap(PHOTO_METRICS, METRICS)  # in the order of a table's columns, with any that a user has added
_BUILT_IN = dict(METRICS)
_RESERVED_KEYS = {"image_id", *_BLEU_COLUMNS, CUSTOM, "degenerate", "faults", "hint", "left_out", "protocol"}


def lacking(summary: Mapping[str, object]) -> list[Metric]:
    """The metrics that a result has no score for."""
    return [metric for key, metric in METRICS.items() if summary.get(key) is None]


def custom_metrics(metrics: Iterable[Metric] = ()) -> dict[str, Metric]:
    """The metrics that a user has added to `METRICS`, and then these, by key. Refuses a name that is taken."""
    if isinstance(metrics, Metric | str):
        raise CaplibError("`metrics` must be a list of `Metric` records. Write metrics=[Metric(key, title, function)].")
    found = {key: metric for key, metric in METRICS.items() if metric is not _BUILT_IN.get(key)}
    for metric in metrics:
        if not isinstance(metric, Metric):
            raise CaplibError(
                f"`metrics` holds {metric!r}, which is not a `Metric`. Pass Metric(key, title, function)."
            )
        if metric in (METRICS.get(metric.key), found.get(metric.key)):
            continue
        others = {**ALL_METRICS, **found}
        if metric is PHOTO_METRICS.get(metric.key):  # a study may ask for one of these alone
            del others[metric.key]
        if metric.key in others or metric.key in _RESERVED_KEYS:
            raise CaplibError(f'The key "{metric.key}" is already in use. Give your metric another key.')
        if metric.title in [other.title for other in others.values()]:
            raise CaplibError(f'The title "{metric.title}" is already in use. Give your metric another title.')
        found[metric.key] = metric
    return found


def metrics_version(metrics: Iterable[Metric] = ()) -> str:
    """A digest of the code and values behind `custom_metrics(metrics)`, for deciding whether stored scores are current.

    A metric that may read a file, or that uses a library which might, gets a new version in every call.
    """
    versions = {}
    for key, metric in custom_metrics(metrics).items():
        versions[key] = metric.version or version_of(metric) or uuid.uuid4().hex
    return store.fingerprint(versions)


def describe_metric(metric: Metric) -> dict[str, Any]:
    """What a result records about a custom metric. JSON has no infinity, so such a limit is None."""
    limits = [float(limit) if math.isfinite(limit) else None for limit in metric.limits]
    description = {"title": metric.title, "limits": limits, "mean": metric.total is None}
    return description | {"version": metric.version} if metric.version else description


def described_metric(key: str, description: Mapping[str, Any]) -> Metric:
    """The metric that `describe_metric` recorded. It serves tables and intervals, but cannot score new captions."""

    def refuse(texts: Texts) -> NoReturn:
        raise CaplibError(f'A stored result does not hold the code of the metric "{key}". Pass your own `Metric`.')

    if not description["mean"] and key in METRICS:  # only its code knows how to resample its total
        return METRICS[key]
    low, high = description["limits"]
    limits = (-math.inf if low is None else low, math.inf if high is None else high)
    return Metric(key, description["title"], refuse, total=None if description["mean"] else refuse, limits=limits)


def recorded_metrics(summary: Mapping[str, Any]) -> dict[str, Metric]:
    """The custom metrics that a summary or a comparison describes."""
    return {key: described_metric(key, description) for key, description in summary.get(CUSTOM, {}).items()}


def with_custom(custom: Mapping[str, Metric]) -> dict[str, Metric]:
    """caplib's metrics and these, in the order of a table's columns."""
    return {**METRICS, **custom, **PHOTO_METRICS}
