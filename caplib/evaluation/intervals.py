"""Intervals that cover both the randomness of training and the sampling of the test set.

Training: a t interval over the seeds' scores (Welch's, for a difference). Test set: a bootstrap over photos, the same
resample for every run, of the mean over seeds. The two half-widths are added as squares.
`python -m benchmarks.verdicts` measures how often these intervals miss.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import exprel, ndtri, stdtrit

from caplib.evaluation.metrics import ALL_METRICS, UNLIMITED, Metric
from caplib.util.arrays import Floats

RESAMPLES = 2000
CONFIDENCE = 0.95
ROUNDING = 1e-9  # equal scores that are summed in another order are still equal
_FEWEST_PHOTOS = 10
_MANY_PHOTOS = 500  # from here on, the mean of skewed scores is close enough to a normal distribution
_SKEW_CORRECTION = 0.5  # on fewer, a t interval is widened by this share, divided by the root of the number of photos
_CHUNK = 250  # resamples in memory at once


@dataclass(frozen=True)
class Interval:
    """An estimate, and the half-widths that seeds and photos would each give alone.

    Its ends stay within `limits`. With too few photos nothing can be ruled out, and so its ends are those limits.
    """

    value: float
    from_seeds: float
    from_photos: float
    at_least: float = 0.0  # the least that the margin may be
    limits: tuple[float, float] = UNLIMITED
    too_few_photos: bool = False

    @property
    def margin(self) -> float:
        if self.too_few_photos:
            return math.inf
        return max(self.at_least, math.hypot(self.from_seeds, self.from_photos))

    @property
    def low(self) -> float:
        return max(self.limits[0], self.value - self.margin)

    @property
    def high(self) -> float:
        return min(self.limits[1], self.value + self.margin)


def interval(
    first: Floats,
    second: Floats | None = None,
    *,
    confidence: float = CONFIDENCE,
    photos: int = _MANY_PHOTOS,
    limits: tuple[float, float] = UNLIMITED,
) -> Interval:
    """For one system's score, or for the first's minus the second's.

    Each is (seeds, 1 + resamples): a row holds one run's score on the test set, then on each resample of it.
    `photos` is the size of the test set, and `limits` are the lowest and the highest score that the metric can give.
    """
    sides, means = [first], first.mean(axis=0)
    if second is not None:
        sides, means = [first, second], means - second.mean(axis=0)
        limits = (limits[0] - limits[1], limits[1] - limits[0])
    runs = [side[:, 0] for side in sides]
    standard_error = means[1:].std(ddof=1)
    from_photos = photo_margin(means[0], standard_error, photos, confidence, from_zero=limits[0] == 0)
    return Interval(
        value=float(means[0]),
        from_seeds=float(seed_margin(runs, confidence)),
        from_photos=float(from_photos),
        at_least=float(least_margin(runs, from_photos, confidence)),
        limits=limits,
        too_few_photos=photos < fewest_photos(confidence),
    )


def seed_margin(sides: Sequence[Floats], confidence: float) -> Floats:
    """Welch's half-width, (...), from the scores of one side or two, each (..., seeds). One run alone adds nothing."""
    seeded = [side for side in sides if side.shape[-1] > 1]
    if not seeded:
        return np.zeros(sides[0].shape[:-1])
    variances = np.stack([side.var(axis=-1, ddof=1) / side.shape[-1] for side in seeded], axis=-1)  # (..., sides)
    weights = variances + np.finfo(float).eps ** 2  # seeds may agree exactly
    degrees_of_freedom = weights.sum(axis=-1) ** 2 / (weights**2 / [side.shape[-1] - 1 for side in seeded]).sum(axis=-1)
    return stdtrit(degrees_of_freedom, (1 + confidence) / 2) * np.sqrt(variances.sum(axis=-1))


def least_margin(sides: Sequence[Floats], from_photos: Floats | float, confidence: float) -> Floats:
    """The half-width that the noisier side's seeds give alone, where a difference needs that much, and otherwise zero.

    Welch's interval misses too often if one side's few seeds vary far more than the other's. The photos' half-width
    makes up for that, unless it is under a third of this one or a side has only two seeds.
    """
    noisier = np.max([seed_margin([side], confidence) for side in sides], axis=0)
    if any(side.shape[-1] == 2 for side in sides):
        return noisier
    return np.where(from_photos < noisier / 3, noisier, 0)


def photo_margin(
    value: Floats, standard_error: Floats, photos: int, confidence: float, *, from_zero: bool = False
) -> Floats:
    """The half-width for the sampling of the test set, from an estimate and its standard deviation over resamples.

    A small test set often lacks the rare photos that score very high, and so its interval is widened. That matters
    most for a score that runs `from_zero`, as CIDEr does, and less for a difference.
    """
    quantile = (1 + confidence) / 2
    if photos >= _MANY_PHOTOS:
        return ndtri(quantile) * standard_error
    degrees_of_freedom = max(1, photos - 1)
    margin = (
        stdtrit(degrees_of_freedom, quantile)
        * np.sqrt(photos / degrees_of_freedom)
        * standard_error
        * (1 + _SKEW_CORRECTION / np.sqrt(photos))
    )
    if from_zero:  # the upper half of an interval on the score's logarithm
        margin = margin * exprel(np.minimum(3, margin / (value + ROUNDING)))
    # Even if all these photos score alike, this share of all photos may be of another kind (the rule of three).
    unseen = 1 - (1 - quantile) ** (1 / photos)
    return np.maximum(margin, unseen * np.abs(value))


def fewest_agreeing(confidence: float) -> int:
    """How many tosses of a coin must all fall alike before that is too rare to be chance: six, at 95%."""
    return math.ceil(math.log2(2 / (1 - confidence)))


def fewest_photos(confidence: float = CONFIDENCE) -> int:
    """On fewer photos than this, there is no interval and no verdict."""
    return max(_FEWEST_PHOTOS, fewest_agreeing(confidence))


def confidence_for(questions: int) -> float:
    """Bonferroni's: with intervals of this confidence, the chance that any of them misses is at most 5%."""
    return 1 - (1 - CONFIDENCE) / max(1, questions)


def confidence_text(confidence: float) -> str:
    return f"{100 * confidence:.4g}%"


def photo_weights(photos: int, resamples: int, rng: np.random.Generator) -> Floats:
    """How often each photo is drawn in each resample, (resamples, N)."""
    return np.array([np.bincount(rng.integers(photos, size=photos), minlength=photos) for _ in range(resamples)], float)


def resampled_scores(
    runs: Sequence[pd.DataFrame], resamples: int = RESAMPLES, metrics: Mapping[str, Metric] = ALL_METRICS
) -> dict[str, Floats]:
    """(seeds, 1 + resamples) for each metric that can be resampled and that every run has.

    Runs on the same photos get the same resamples, in any call.
    """
    runs = [run.sort_values("image_id") for run in runs]
    poolings = {}
    for key, metric in metrics.items():
        pooling = metric.resampling
        if pooling and all(set(pooling.columns) <= set(run.columns) for run in runs):
            poolings[key] = pooling
    terms = [np.stack([pooling.terms(run) for run in runs]) for pooling in poolings.values()]  # each (seeds, N, C)

    # All metrics' terms are summed in one matrix product, over the test set and then over each resample.
    joined = np.concatenate(terms, axis=2)
    rng = np.random.default_rng(0)
    sums = [joined.sum(axis=1, keepdims=True)]
    for done in range(0, resamples, _CHUNK):
        sums.append(photo_weights(len(runs[0]), min(_CHUNK, resamples - done), rng) @ joined)

    ends = np.cumsum([each.shape[2] for each in terms])
    parts = np.split(np.concatenate(sums, axis=1), ends[:-1], axis=2)
    return {key: pooling.from_sums(part) for (key, pooling), part in zip(poolings.items(), parts, strict=True)}
