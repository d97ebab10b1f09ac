"""When a difference between two systems supports no verdict, and the words for a verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import bdtr

from caplib.evaluation.intervals import ROUNDING, confidence_text, fewest_agreeing, fewest_photos
from caplib.evaluation.metrics import ALL_METRICS, DECIDING, Metric
from caplib.evaluation.results import System
from caplib.evaluation.system_faults import faults_of
from caplib.util.arrays import Floats

FEW_PHOTOS, ONE_SEED, SAME_SEEDS, LENGTH = "too few photos", "one seed", "identical seeds", "length penalty"
_MANY_TOO_LONG = 0.1  # a share of a system's captions


def obstacles(
    systems: Sequence[System], names: Sequence[str], metric: str, row: Mapping[str, Any], confidence: float
) -> dict[str, str]:
    """Why there can be no verdict: a clause for each reason, by its short name. It is empty if there can be one.

    `systems` are A and B, `names` are what to call them, and `row` is their difference on the deciding `metric`.
    """
    reasons = {}
    lower = 0 if row["a"] <= row["b"] else 1
    if metric == DECIDING and _decided_by_length_penalty(systems[lower], row):
        reasons[LENGTH] = (
            f"the captions of {names[lower]} are far longer than the references, "
            "so CIDEr's length penalty decides the result"
        )
    scores = [_scores_by_photo(system, metric) for system in systems]
    photos = scores[0].shape[1]
    differences = scores[0].mean(axis=0) - scores[1].mean(axis=0)
    if photos < fewest_photos(confidence):
        reasons[FEW_PHOTOS] = f"there are too few photos ({photos}, and a verdict needs {fewest_photos(confidence)})"
    elif too_few_differ(differences, confidence):
        reasons[FEW_PHOTOS] = (
            f"their scores differ on too few photos ({_differing(differences)}, and a verdict needs "
            f"{fewest_agreeing(confidence)})"
        )
    single = [name for name, system in zip(names, systems, strict=True) if _has_one_seed(system)]
    if single:
        subject = single[0] if len(single) == 1 else "each side"
        reasons[ONE_SEED] = f"{subject} has one seed, and another could reverse the result"
    elif FEW_PHOTOS not in reasons and seeds_agree([side.mean(axis=1) for side in scores], confidence):
        reasons[SAME_SEEDS] = "too many of the seeds give the very same score, so training noise cannot be measured"
    return reasons


def _has_one_seed(system: System) -> bool:
    """A stored experiment stands for a way of training. A results file is judged only as the captions that it holds."""
    return system.trained and bool(system.folders) and len(system.runs) == 1


def too_few_differ(differences: Floats, confidence: float) -> Any:
    """For each set of per-photo differences (..., N), whether so few are not zero that chance could align them."""
    differing = _differing(differences)
    return (differing > 0) & (differing < fewest_agreeing(confidence))


def seeds_agree(sides: list[Floats], confidence: float) -> Any:
    """Whether two sides' scores (..., seeds) differ, among seeds so few and so alike that this may be chance."""
    seeds = sum(side.shape[-1] for side in sides if side.shape[-1] > 1)
    spread = sum(np.ptp(side, axis=-1) for side in sides)
    differ = np.abs(sides[0].mean(axis=-1) - sides[1].mean(axis=-1)) > ROUNDING
    if seeds < fewest_agreeing(confidence):
        return (seeds > 0) & differ & (spread < ROUNDING)
    return differ & _two_scores_by_chance(sides, confidence)


def _two_scores_by_chance(sides: list[Floats], confidence: float) -> Any:
    """Whether the seeds give only two scores between them, and favour one side no more often than a coin might.

    A t interval is too narrow for such scores, so the exact sign test must agree with it.
    """
    fewer, more = sorted(sides, key=lambda side: side.shape[-1])
    is_fixed = fewer.shape[-1] == 1
    seeds = more if is_fixed else np.concatenate([more, fewer], axis=-1)
    low, high = seeds.min(axis=-1, keepdims=True), seeds.max(axis=-1, keepdims=True)
    two_scores = ((seeds < low + ROUNDING) | (seeds > high - ROUNDING)).all(axis=-1)
    if is_fixed:
        in_favour = (more > fewer).sum(axis=-1)
    else:
        middle = (low + high) / 2
        in_favour = (more > middle).sum(axis=-1) + (fewer < middle).sum(axis=-1)
    count = seeds.shape[-1]
    chance = 2 * bdtr(np.minimum(in_favour, count - in_favour), count, 0.5)
    return two_scores & (chance > 1 - confidence)


def unusable_interval(row: Mapping[str, Any], metric: Metric | str) -> str:
    """What stands in place of a difference's interval that is not worth printing, or else nothing.

    One that holds zero and is wider than the scores would say that a system leads by more than it scores.
    `metric` is a record, or the key of one of caplib's own.
    """
    if row["too_few_photos"]:
        return FEW_PHOTOS
    low, high = row["interval"]
    beyond_scores = high >= row["a"] + ROUNDING or -low >= row["b"] + ROUNDING
    lowest, _ = (ALL_METRICS[metric] if isinstance(metric, str) else metric).limits
    return "too wide" if lowest == 0 and low <= 0 <= high and beyond_scores else ""


def too_wide_text(comparison: Mapping[str, Any], metric: str) -> str:
    """Says that a comparison's interval is too wide to be of use, and why."""
    row = comparison["metrics"][metric]
    cause = "seeds" if row["from_seeds"] > row["from_photos"] else "photos"
    return f"with so few {cause}, the {confidence_text(comparison['confidence'])} interval is wider than the scores"


def verdict_text(comparison: Mapping[str, Any]) -> str:
    """The verdict of what `compare_systems` has found."""
    a, b, metric = comparison["a"]["name"], comparison["b"]["name"], comparison["metric"]
    row, level = comparison["metrics"][metric], confidence_text(comparison["confidence"])
    difference = 100 * row["difference"]
    low, high = (100 * end for end in row["interval"])
    gap = f"{a} minus {b} is {difference:+z.1f} {metric} points"
    ends = f"{level} interval {low:+z.1f} to {high:+z.1f}"
    if list(comparison["no_verdict"]) == [ONE_SEED] and not unusable_interval(row, metric):
        text = (
            f"No verdict on {metric}: {reasons_text(comparison)}. In these runs, {gap} ({ends}), but training noise is "
        )
        text += "not covered. Train with three seeds or more."
    elif comparison["no_verdict"]:
        text = f"No verdict on {metric}: {reasons_text(comparison)}. Here, {gap}."
    elif unusable_interval(row, metric):
        text = f"No significant difference: {gap}, and {too_wide_text(comparison, metric)}."
    elif comparison["better"] is None:
        text = f"No significant difference: {gap} ({ends})."
    else:
        if comparison["better"] == "b":
            a, b, difference, low, high = b, a, -difference, -high, -low
        text = f"{a} scores higher than {b}, by {difference:.1f} {metric} points "
        text += f"({level} interval {low:.1f} to {high:.1f})."
    if not comparison["no_verdict"] and not comparison["covers_training_noise"]:
        text += " That is about these captions alone: training noise is not covered, and another seed could change it."
    return " ".join([text, *comparison["notes"]])


def reasons_text(comparison: Mapping[str, Any]) -> str:
    return "; ".join(comparison["no_verdict"].values())


def _differing(differences: Floats) -> Any:
    return (np.abs(differences) > ROUNDING).sum(axis=-1)


def _scores_by_photo(system: System, metric: str) -> Floats:
    """(seeds, N)."""
    return np.stack([run.per_photo.sort_values("image_id")[metric].to_numpy() for run in system.runs])


def _decided_by_length_penalty(lower: System, row: Mapping[str, Any]) -> bool:
    """Whether the overlong captions of the side that scores lower may account for half of the gap, or more."""
    counts = faults_of(lower)
    share = counts["too_long"] / max(1, counts["captions"])
    return share >= _MANY_TOO_LONG and share * max(row["a"], row["b"]) >= abs(row["difference"]) / 2
