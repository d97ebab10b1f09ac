"""Comparisons of two systems. Every verdict in the paper comes from here, so its sentences turn with the results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from caplib.evaluation.comparing import compare_systems
from caplib.evaluation.faults import FAULTS
from caplib.evaluation.intervals import CONFIDENCE, confidence_text
from caplib.evaluation.metrics import DECIDING, with_custom
from caplib.evaluation.results import System, custom_metrics_of
from caplib.evaluation.verdicts import FEW_PHOTOS, ONE_SEED, reasons_text, too_wide_text, unusable_interval
from caplib.report import marks
from caplib.report.evidence import baseline
from caplib.report.prose import decimals, points

HOLDS, FAILS, UNKNOWN = "Supported", "Contradicted", "Inconclusive"
_MANY_FAILED = 0.2  # the share of a system's captions from which their faults may explain its score


def mean(system: System, metric: str = DECIDING) -> float:
    """Over seeds, times 100."""
    return 100 * float(np.mean([run.summary[metric] for run in system.runs]))


def score_text(system: System, metric: str = DECIDING) -> str:
    return marks.number(decimals(mean(system, metric)), f"{_key(system)}/{metric}")


def all_scores(system: System) -> str:
    """Each of its scores as a marked number."""
    metrics = with_custom(custom_metrics_of(system.runs))
    known = [metric for metric in metrics if all(run.summary.get(metric) is not None for run in system.runs)]
    return " ".join(score_text(system, metric) for metric in known)


def _key(system: System) -> str:
    """What a system's numbers are named after. Those on a part of the test set say which part."""
    part = system.facts.get("part")
    return f"{system.name} on {part}".replace("/", " ") if part else system.name


def ranked(systems: Iterable[System]) -> list[System]:
    """The highest score first."""
    return sorted(systems, key=mean, reverse=True)


def lowest_and_highest(systems: Sequence[System]) -> tuple[System, System]:
    return min(systems, key=mean), max(systems, key=mean)


def diagnostic(system: System, key: str) -> float | None:
    """The mean over seeds of what `diagnose` counted, or None if it could not count that."""
    values = [run.summary.get("diagnostics", {}).get(key) for run in system.runs]
    return None if None in values else float(np.mean(values))


def counted_faults(system: System, faults: Iterable[str]) -> dict[str, float]:
    """The share of captions with each of these faults, without those that could not be counted."""
    return {fault: share for fault in faults if (share := diagnostic(system, fault)) is not None}


@dataclass(frozen=True)
class Answer:
    """The first system's score minus the second's."""

    first: System
    second: System
    confidence: float = CONFIDENCE

    @classmethod
    def of(cls, first: System | None, second: System | None, confidence: float = CONFIDENCE) -> "Answer | None":
        """None unless both were run, under one protocol."""
        return cls(first, second, confidence) if first and second and first.protocol == second.protocol else None

    @cached_property
    def comparison(self) -> dict[str, Any]:
        return compare_systems(self.first, self.second, confidence=self.confidence)

    @cached_property
    def winner_first(self) -> "Answer":
        return Answer(self.second, self.first, self.confidence) if self.direction < 0 else self

    @property
    def difference(self) -> float:
        return self.comparison["difference"]

    @property
    def covers_training_noise(self) -> bool:
        """False if a trained side has only one seed."""
        return self.comparison["covers_training_noise"]

    @property
    def direction(self) -> int:
        """1 if the first is better, -1 if it is worse, and 0 if the evidence shows neither."""
        if not self.covers_training_noise:
            return 0
        return {"a": 1, "b": -1, None: 0}[self.comparison["better"]]

    @property
    def obstacle(self) -> str:
        """A clause on why there can be no verdict, or nothing. That a side has one seed is said by `size`."""
        return reasons_text(self.comparison) if self.comparison["no_verdict"].keys() - {ONE_SEED} else ""

    @property
    def undecided(self) -> bool:
        """Whether too few seeds or photos prevent a verdict. Such a difference must not be called insignificant."""
        if self.direction or self.obstacle:
            return not self.direction
        low, high = self.interval()
        return low > 0 or high < 0

    @property
    def outcome(self) -> int | None:
        """The direction, or None if it is undecided."""
        return None if self.undecided else self.direction

    @property
    def many_failed(self) -> bool:
        """Whether a side has so many empty, repetitive or overlong captions that they may explain its score."""
        for side in "ab":
            counts = self.comparison[side]["faults"]
            if counts and sum(counts[fault] for fault in FAULTS) / counts["captions"] >= _MANY_FAILED:
                return True
        return False

    @property
    def has_usable_interval(self) -> bool:
        return not unusable_interval(self.comparison["metrics"][DECIDING], DECIDING)

    @property
    def seeds_matter_most(self) -> bool:
        """Whether the seeds add more to the interval's width than the test photos do."""
        result = self.comparison["metrics"][DECIDING]
        return result["from_seeds"] > result["from_photos"]

    def interval(self, metric: str = DECIDING) -> tuple[float, float]:
        low, high = self.comparison["metrics"][metric]["interval"]
        return low, high

    def pick(self, higher: str, lower: str, unclear: str, undecided: str) -> str:
        """The words that fit the outcome."""
        return {1: higher, -1: lower, 0: unclear, None: undecided}[self.outcome]

    def size(self, metric: str = DECIDING, interval: str = "interval") -> str:
        """Such as "+6.1, interval 3.8 to 8.5". An interval that is not at 95% is given with its level."""
        result = self.comparison["metrics"][metric]
        key = f"{_key(self.first)} minus {_key(self.second)}/{metric}"
        difference, unusable = marks.number(points(result["difference"], "+"), key), unusable_interval(result, metric)
        if unusable == FEW_PHOTOS:
            return f"{difference}, on too few photos for an interval"
        if unusable:
            return f"{difference}; {too_wide_text(self.comparison, metric)}"
        level = ""
        if self.confidence != CONFIDENCE:
            level = confidence_text(self.confidence)
            interval = f"{marks.number(level)} interval"
        ends = zip(("low", "high"), result["interval"], strict=True)
        low, high = (marks.number(points(value), f"{key}/{end} {level}") for end, value in ends)
        one_seed = "" if self.covers_training_noise else ", from one seed"
        return f"{difference}, {interval} {low} to {high}{one_seed}"


def answered(answers: Mapping[str, Answer | None]) -> dict[str, Answer]:
    """Without the questions whose systems were not both run."""
    return {question: answer for question, answer in answers.items() if answer}


def by_direction(answers: Mapping[str, Answer | None]) -> dict[int | None, dict[str, Answer]]:
    """The gains, the losses, the unclear answers and the undecided ones. An outcome that none has is left out."""
    grouped: dict[int | None, dict[str, Answer]] = {1: {}, -1: {}, 0: {}, None: {}}
    for question, answer in answered(answers).items():
        grouped[answer.outcome][question] = answer
    return {direction: group for direction, group in grouped.items() if group}


def against_best_baseline(model: System, systems: Sequence[System], confidence: float | None = None) -> Answer | None:
    """The model against the strongest of the baselines that need no labels."""
    rivals = [baseline(systems, kind) for kind in ("fixed", "nearest")]
    answers = [Answer.of(model, rival, confidence or CONFIDENCE) for rival in rivals]
    return max(filter(None, answers), key=lambda answer: mean(answer.second), default=None)


@dataclass(frozen=True)
class Claim:
    """What a source says, and the comparison that tests it. `direction` is the claimed one, or 0 for no difference."""

    source: str
    text: str
    answer: Answer
    direction: int = 1

    @property
    def verdict(self) -> str:
        """An interval around zero never shows that two systems are equal."""
        if not self.answer.direction:
            return UNKNOWN
        return HOLDS if self.answer.direction == self.direction else FAILS
