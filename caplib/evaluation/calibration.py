"""A simulation that tests the comparison itself: how often does it call two equal systems different?"""

from typing import Any

import numpy as np

from caplib.evaluation.intervals import interval, photo_weights
from caplib.util.arrays import Floats

__all__ = ["simulate"]

METHODS = {
    "combined": "t over seeds and photo bootstrap",
    "resampled": "resampled seeds and photos",
    "photos": "photos only",
}


def simulate(trials: int) -> list[dict[str, Any]]:
    """Equal systems over a grid of seeds and seed noise, then truly different ones at three seeds.

    Each row has the share of `trials` that each method calls different.

    >>> rows = simulate(trials=2)
    >>> len(rows), rows[0]["seeds"], rows[-1]["gap"]
    (15, 2, 0.09)
    """
    equal = [alarm_rates(seeds, noise, trials=trials) for seeds in (2, 3, 5) for noise in (0.0, 0.01, 0.02, 0.04)]
    return equal + [alarm_rates(3, 0.01, gap=gap, trials=trials) for gap in (0.03, 0.06, 0.09)]


def alarm_rates(
    seeds: int, seed_noise: float, *, gap: float = 0.0, trials: int = 2000, photos: int = 750, seed: int = 0
) -> dict[str, Any]:
    """The share of simulated comparisons that each method calls different, when A truly leads B by `gap`.

    A photo's score is skewed, like CIDEr, with mean 0.5: its own difficulty, times how it suits the system, times how
    it suits the run. Each run then has a quality of its own, with standard deviation `seed_noise`.
    """
    rng = np.random.default_rng([seed, seeds])
    weights = np.vstack([np.ones(photos), photo_weights(photos, 400, rng)]).T / photos  # (N, 1 + resamples)
    alarms = dict.fromkeys(METHODS, 0)
    for _ in range(trials):
        difficulty = rng.gamma(2.0, 0.25, photos)
        a = _runs(difficulty, seeds, seed_noise, rng) @ weights + gap  # (seeds, 1 + resamples)
        b = _runs(difficulty, seeds, seed_noise, rng) @ weights
        found = interval(a, b)
        low, high = np.quantile(_resampling_seeds(a, rng) - _resampling_seeds(b, rng), [0.025, 0.975])
        alarms["combined"] += abs(found.value) > found.margin
        alarms["resampled"] += bool(low > 0 or high < 0)
        alarms["photos"] += abs(found.value) > found.from_photos
    rates = {method: count / trials for method, count in alarms.items()}
    return {"seeds": seeds, "seed_noise": seed_noise, "gap": gap, "trials": trials, "photos": photos, **rates}


def _runs(difficulty: Floats, seeds: int, seed_noise: float, rng: np.random.Generator) -> Floats:
    system_effect = rng.gamma(10, 1 / 10, len(difficulty))
    run_effect = rng.gamma(4, 1 / 4, (seeds, len(difficulty)))
    return difficulty * system_effect * run_effect + rng.normal(0, seed_noise, (seeds, 1))


def _resampling_seeds(scores: Floats, rng: np.random.Generator) -> Floats:
    """The tempting way: draw the seeds with replacement, as the photos are."""
    resamples = scores[:, 1:]
    return np.take_along_axis(resamples, rng.integers(len(scores), size=resamples.shape), axis=0).mean(axis=0)
