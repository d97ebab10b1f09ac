"""Comparisons in words. Every verdict in the paper comes from here, so that its sentences turn when a result does."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from caplib.evaluation.comparing import compare_systems
from caplib.evaluation.intervals import CONFIDENCE, confidence_text
from caplib.evaluation.metrics import DECIDING
from caplib.evaluation.results import System
from caplib.evaluation.verdicts import FEW_PHOTOS, ONE_SEED, reasons_text, too_wide_text, unusable_interval
from caplib.report.prose import listed, points

HOLDS, FAILS, UNKNOWN = "Holds", "Does not hold", "Cannot be told"


def mean(system: System, metric: str = DECIDING) -> float:
    """Over seeds, times 100."""
    return 100 * float(np.mean([run.summary[metric] for run in system.runs]))


def diagnostic(system: System, key: str) -> float | None:
    """The mean over seeds of what `diagnose` counted, or None if it could not count that."""
    values = [run.summary.get("diagnostics", {}).get(key) for run in system.runs]
    return None if None in values else float(np.mean(values))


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
    def found(self) -> dict[str, Any]:
        return compare_systems(self.first, self.second, confidence=self.confidence)

    @property
    def direction(self) -> int:
        """1 if the first is better, -1 if it is worse, and 0 if the evidence shows neither."""
        return {"a": 1, "b": -1, None: 0}[self.found["better"]] * self.found["covers_training_noise"]

    @property
    def obstacle(self) -> str:
        """A clause on why there can be no verdict, or nothing. That a side has one seed is said by `size`."""
        return reasons_text(self.found) if self.found["no_verdict"].keys() - {ONE_SEED} else ""

    def pick(self, higher: str, lower: str, unclear: str) -> str:
        return {1: higher, -1: lower, 0: unclear}[self.direction]

    def size(self, metric: str = DECIDING, interval: str = "interval") -> str:
        """Such as "+6.1, interval 3.8 to 8.5". An interval that is not at 95% is given with its level."""
        found = self.found["metrics"][metric]
        difference, unusable = points(found["difference"], "+"), unusable_interval(found, metric)
        if unusable == FEW_PHOTOS:
            return f"{difference}, on too few photos for an interval"
        if unusable:
            return f"{difference}; {too_wide_text(self.found, metric)}"
        if self.confidence != CONFIDENCE:
            interval = f"{confidence_text(self.confidence)} interval"
        low, high = map(points, found["interval"])
        one_seed = "" if self.found["covers_training_noise"] else ", from one seed"
        return f"{difference}, {interval} {low} to {high}{one_seed}"

    def sentence(self) -> str:
        first, second = self.first.title, self.second.title
        if self.direction < 0:
            return Answer(self.second, self.first, self.confidence).sentence()
        if self.direction:
            return f"{first} scores higher than {second} (CIDEr {self.size()})."
        if self.obstacle:
            difference = points(self.found["difference"], "+")
            return f"There is no verdict on {first} against {second} (CIDEr {difference}): {self.obstacle}."
        return f"Whether {first} is better than {second} cannot be told (CIDEr {self.size()})."


def effects(subject: str, answers: Mapping[str, Answer | None], *, sizes: bool = True) -> str:
    """Sentences on what one change does under several conditions, each a phrase such as "with VGG16"."""
    verbs = {1: "raises CIDEr", -1: "lowers CIDEr", 0: "has no clear effect"}
    sentences: list[str] = []
    for direction, verb in verbs.items():
        some = {where: answer for where, answer in answers.items() if answer and answer.direction == direction}
        if some:
            phrases = (f"{where} ({answer.size()})" if sizes else where for where, answer in some.items())
            cases = listed(phrases, "and" if direction else "or")
            sentences.append(f"{'It' if sentences else subject} {verb} {cases.strip()}".rstrip() + ".")
    return " ".join(sentences)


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
