"""95% intervals that cover both the luck of training and the luck of the test set.

Training: a t interval over the seeds' scores (Welch's, for a difference). Test set: a bootstrap over photos, the same
resample for every run, of the mean over seeds. The two half-widths are added as squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from caplib._arrays import Floats
from caplib.evaluation.metrics import ALL_METRICS

RESAMPLES = 2000
CONFIDENCE = 0.95
_FEW_PHOTOS = 50  # below this, the bootstrap's spread is too uncertain for a normal quantile
_CHUNK = 250  # resamples in memory at once


@dataclass(frozen=True)
class Interval:
    """An estimate, and the half-widths that seeds and photos would each give alone."""

    value: float
    from_seeds: float
    from_photos: float

    @property
    def margin(self) -> float:
        return float(np.hypot(self.from_seeds, self.from_photos))

    @property
    def low(self) -> float:
        return self.value - self.margin

    @property
    def high(self) -> float:
        return self.value + self.margin


def interval(
    first: Floats, second: Floats | None = None, *, confidence: float = CONFIDENCE, photos: int = _FEW_PHOTOS
) -> Interval:
    """For one system's score, or for the first's minus the second's.

    Each is (seeds, 1 + resamples): a row holds one run's score on the test set, then on each resample of it.
    `photos` is the size of the test set. On a small one, the bootstrap's part is a t interval too.
    """
    share = (1 + confidence) / 2
    quantile = ndtri(share) if photos >= _FEW_PHOTOS else stdtrit(photos - 1, share) * np.sqrt(photos / (photos - 1))
    sides = [first] if second is None else [first, second]
    means = first.mean(axis=0) - (0 if second is None else second.mean(axis=0))
    spreads = [(side[:, 0].var(ddof=1) / len(side), len(side) - 1) for side in sides if len(side) > 1]
    variance, from_seeds = sum(spread for spread, _ in spreads), 0.0
    if variance > 0:
        freedom = 1 / sum((spread / variance) ** 2 / degrees for spread, degrees in spreads)
        from_seeds = stdtrit(freedom, share) * np.sqrt(variance)
    return Interval(float(means[0]), float(from_seeds), float(quantile * means[1:].std(ddof=1)))


def confidence_for(questions: int) -> float:
    """Bonferroni's: with intervals of this confidence, the chance that any of them misses is at most 5%."""
    return 1 - (1 - CONFIDENCE) / max(1, questions)


def confidence_text(confidence: float) -> str:
    return f"{100 * confidence:.4g}%"


def photo_weights(photos: int, resamples: int, rng: np.random.Generator) -> Floats:
    """How often each photo is drawn in each resample, (resamples, N)."""
    return np.array([np.bincount(rng.integers(photos, size=photos), minlength=photos) for _ in range(resamples)], float)


def resampled_scores(runs: Sequence[pd.DataFrame], resamples: int = RESAMPLES) -> dict[str, Floats]:
    """(seeds, 1 + resamples) for each metric that can be resampled and that every run has.

    Runs on the same photos get the same resamples, in any call.
    """
    runs = [run.sort_values("image_id") for run in runs]
    poolings = {
        key: pooling
        for key, metric in ALL_METRICS.items()
        if (pooling := metric.resampling) and all(column in run for run in runs for column in pooling.columns)
    }
    terms = [np.stack([pooling.terms(run) for run in runs]) for pooling in poolings.values()]  # each (seeds, N, C)
    joined, rng = np.concatenate(terms, axis=2), np.random.default_rng(0)
    sums = [joined.sum(axis=1, keepdims=True)]
    for done in range(0, resamples, _CHUNK):
        sums.append(photo_weights(len(runs[0]), min(_CHUNK, resamples - done), rng) @ joined)
    ends = np.cumsum([each.shape[2] for each in terms])
    parts = np.split(np.concatenate(sums, axis=1), ends[:-1], axis=2)
    return {key: pooling.from_sums(part) for (key, pooling), part in zip(poolings.items(), parts, strict=True)}
