"""How often does caplib call equal systems different, and how often does a score's interval miss? Writes verdicts.json.

A trial draws its test photos from the per-photo scores of the published results, with B's scaled to A's mean. The
half-widths and the rules that withhold a verdict are caplib's own. Only the bootstrap of a mean is replaced, by the
standard deviation that it converges to, so that millions of trials take minutes.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from caplib import store
from caplib.evaluation.intervals import (
    CONFIDENCE,
    ROUNDING,
    confidence_for,
    fewest_photos,
    least_margin,
    photo_margin,
    seed_margin,
)
from caplib.evaluation.results import load_system
from caplib.evaluation.verdicts import seeds_agree, too_few_differ
from caplib.util.arrays import Floats

RESULTS = Path(__file__).parents[1] / "report" / "results"
PHOTOS = (2, 3, 5, 9, 10, 12, 15, 20, 30, 50, 100, 250, 500, 1000)
SEEDS = (
    (2, 2),
    (3, 3),
    (8, 8),
    (2, 1),
    (3, 1),
    (8, 1),
    (2, 8),
    (3, 8),
)  # one run is a fixed system, such as a baseline
TRIALS = 20_000
_CHUNK = 2_000_000  # scores in memory at once
Pair = tuple[Floats, Floats]  # each side's scores, (runs, N)


def equal_pairs() -> dict[str, Pair]:
    """Pairs of systems whose mean scores are equal, and whose scores by photo are not."""
    rng = np.random.default_rng(0)
    pairs = {
        "two models": (_cider("siglip-model1"), _cider("siglip-model3")),
        "a model and the nearest photo": (_cider("vgg16-model1"), _cider("model3-nearest")),
        "a model and a person": (_cider("flickr8k-best"), _cider("flickr8k-best-human")),
        "a weak system and a fixed sentence": (_cider("flickr8k-merge-nearest"), _cider("flickr8k-merge-fixed")),
        "made up: cosines like SigLIPScore's": (
            0.2 - rng.gamma(8, 0.012, (8, 1000)),
            0.2 - rng.gamma(3, 0.03, (8, 1000)),
        ),
    }
    pairs = {name: (a, b * a.mean() / b.mean()) for name, (a, b) in pairs.items()}
    one, other = _cider("siglip-model1")[:2]
    differs = rng.random(len(one)) < 0.2
    twin = np.where(differs, other * one[differs].mean() / other[differs].mean(), one)
    pairs["captions that differ on a fifth of the photos"] = (one[None], twin[None])
    right = 4.0 * (rng.random((8, 1000)) < 0.8)
    pairs["made up: templates, right or wrong"] = (right, rng.permuted(right, axis=1))
    return pairs


def _cider(name: str) -> Floats:
    return np.stack(
        [run.per_photo.sort_values("image_id")["CIDEr"].to_numpy() for run in load_system(RESULTS / name).runs]
    )


def draw(
    pair: Pair, photos: int, seeds: tuple[int, int], noise: tuple[float, float], trials: int
) -> Iterator[list[Floats]]:
    """Both sides' scores, each (trials, seeds, photos), in chunks of trials.

    A run takes each photo's score from one of the real runs, times a quality of its own with the spread `noise`.
    """
    rng = np.random.default_rng([photos, *seeds])
    size = max(1, _CHUNK // (photos * max(seeds)))
    for done in range(0, trials, size):
        count = min(size, trials - done)
        chosen = rng.integers(pair[0].shape[1], size=(count, 1, photos))
        sides: list[Floats] = []
        for scores, runs, spread in zip(pair, seeds, noise, strict=True):
            quality = rng.normal(1, spread if runs > 1 else 0, (count, runs, 1))
            sides.append(quality * scores[rng.integers(len(scores), size=(count, runs, photos)), chosen])
        yield sides


def verdicts(a: Floats, b: Floats, confidence: float = CONFIDENCE) -> Floats:
    """1 where caplib calls A better, -1 where it calls B better and otherwise 0, from scores (..., seeds, photos)."""
    photos, differences = a.shape[-1], a.mean(axis=-2) - b.mean(axis=-2)
    value, runs = differences.mean(axis=-1), [a.mean(axis=-1), b.mean(axis=-1)]
    from_photos = photo_margin(value, differences.std(axis=-1) / np.sqrt(photos), photos, confidence)
    margin = np.maximum(
        np.hypot(seed_margin(runs, confidence), from_photos), least_margin(runs, from_photos, confidence)
    )
    clear = np.abs(value) > margin + ROUNDING
    withheld = too_few_differ(differences, confidence) | seeds_agree(runs, confidence)
    return np.sign(value) * (clear & ~withheld & (photos >= fewest_photos(confidence)))


def false_alarms(
    pair: Pair,
    photos: int,
    seeds: tuple[int, int] = (1, 1),
    noise: tuple[float, float] = (0, 0),
    questions: int = 1,
    trials: int = TRIALS,
) -> float:
    """The share of studies in which any of the independent `questions` gets a verdict."""
    chunks = draw(pair, photos, seeds, noise, trials * questions)
    found = np.concatenate([verdicts(a, b, confidence_for(questions)) for a, b in chunks])
    return float(found.reshape(trials, questions).any(axis=1).mean())


def against_baselines(pair: Pair, photos: int, systems: int, trials: int = TRIALS) -> float:
    """The share of studies in which the best of some equal systems beats, or loses to, the better of two baselines."""
    alarms = []
    for ours, rivals in draw(pair, photos, (systems, 2), (0, 0), trials):
        best = [side[np.arange(len(side)), side.mean(axis=-1).argmax(axis=1), None] for side in (ours, rivals)]
        alarms.append(verdicts(best[0], best[1], confidence_for(systems)) != 0)
    return float(np.concatenate(alarms).mean())


def one_template_a_run(photos: int, seeds: tuple[int, int], trials: int = TRIALS) -> float:
    """The false alarms on a group of photos so alike that a run is right on all of them or on none."""
    rng = np.random.default_rng([photos, *seeds])
    a, b = (rng.choice([0.0, 4.0], (trials, runs, 1)) if runs > 1 else np.full((trials, 1, 1), 2.0) for runs in seeds)
    return float((verdicts(a.repeat(photos, axis=2), b.repeat(photos, axis=2)) != 0).mean())


def misses(scores: Floats, photos: int, seeds: int, trials: int = TRIALS) -> float:
    """The share of intervals of one system's CIDEr that miss its true score."""
    missed = []
    for runs, _ in draw((scores, scores), photos, (seeds, 1), (0.05, 0), trials):
        by_photo = runs.mean(axis=1)
        value, spread = by_photo.mean(axis=1), by_photo.std(axis=1) / np.sqrt(photos)
        from_photos = photo_margin(value, spread, photos, CONFIDENCE, from_zero=True)
        missed.append(
            np.abs(value - scores.mean()) > np.hypot(seed_margin([runs.mean(axis=2)], CONFIDENCE), from_photos)
        )
    return float(np.concatenate(missed).mean())


def measure() -> dict[str, Any]:
    """Each rate is by the number of photos. Where a row stands for several noises or pairs, it has the highest rate."""
    pairs, sizes = equal_pairs(), [photos for photos in PHOTOS if photos >= fewest_photos()]
    models = pairs["two models"]
    noises = ((0.05, 0.05), (0.3, 0.3), (0.1, 0), (0.3, 0.05))
    found: dict[str, Any] = {"trials": TRIALS, "trials_of_several_questions": TRIALS // 10}
    found["one_run"] = {name: {n: false_alarms(pair, n) for n in PHOTOS} for name, pair in pairs.items()}
    found["seeds"] = {
        f"{a} against {b}": {
            n: max(false_alarms(models, n, (a, b), noise) for noise in noises) for n in (5, 10, 20, 100, 1000)
        }
        for a, b in SEEDS
    }
    # Only a study has groups, and its systems have equal seeds.
    in_a_study = [(a, b) for a in (*range(2, 13), 15, 20, 30, 50, 100) for b in (1, a)]
    found["one_template_a_run"] = {f"{a} against {b}": {10: one_template_a_run(10, (a, b))} for a, b in in_a_study}
    found["questions"] = {
        f"{questions} questions, {runs} a side": {
            n: max(false_alarms(pair, n, (runs, runs), (0.3, 0.3), questions, TRIALS // 10) for pair in pairs.values())
            for n in (10, 12, 50)
        }
        for questions, runs in itertools.product((5, 20, 100), (1, 3))
    }
    found["against_baselines"] = {
        f"best of {systems}": {n: against_baselines(models, n, systems) for n in (10, 20, 100, 1000)}
        for systems in (1, 2, 5)
    }
    found["score_misses"] = {
        f"{name}, {seeds} a system": {n: misses(_cider(name), n, seeds) for n in sizes}
        for name, seeds in itertools.product(
            ("flickr8k-best", "vgg16-model2", "arabic-baseline", "model3-fixed"), (1, 3)
        )
    }
    better = (1.5 * models[0], models[1])
    found["power_when_a_scores_half_as_much_again"] = {
        f"{runs} a side": {n: false_alarms(better, n, (runs, runs), (0.05, 0.05)) for n in (10, 20, 50, 100)}
        for runs in (1, 2, 3)
    }
    return found


if __name__ == "__main__":
    store.write_json(Path(__file__).with_name("verdicts.json"), measure())
