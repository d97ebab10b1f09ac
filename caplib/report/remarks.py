"""What stands out in a study's tables of scores and faults, and so needs a word in its discussion."""

from collections.abc import Sequence
from dataclasses import dataclass

from caplib.evaluation.results import System
from caplib.report.answers import diagnostic, mean
from caplib.report.evidence import baseline

_MOSTLY_COPIED = 0.5
_MANY_REPEATS = 0.2  # of the captions, and at least twice a person's share
_OTHER_LENGTH = 1.5  # times as long as a person's captions, or as short
_FEW_WORDS = 1 / 3  # of those that a person uses
_HARDLY_LOOKS = 0.7  # of a model's score, with the photos shuffled
_SEEDS_APART = 0.25  # of the mean score, from the lowest seed to the highest


@dataclass(frozen=True)
class Remarks:
    """Each property gives the `systems` to which it applies. `table` also has the baselines."""

    systems: Sequence[System]
    table: Sequence[System]

    @property
    def human(self) -> System | None:
        return baseline(self.table, "human")

    @property
    def copying(self) -> list[System]:
        return [system for system in self.systems if (diagnostic(system, "copied") or 0) >= _MOSTLY_COPIED]

    @property
    def repeating(self) -> list[System]:
        least = max(_MANY_REPEATS, 2 * self._of_human("repeating"))
        return [system for system in self.systems if (diagnostic(system, "repeating") or 0) >= least]

    @property
    def other_length(self) -> list[System]:
        usual = self._of_human("mean_length")
        lengths = [(system, diagnostic(system, "mean_length")) for system in self.systems] if usual else []
        return [system for system, n in lengths if n and not usual / _OTHER_LENGTH < n < usual * _OTHER_LENGTH]

    @property
    def few_words(self) -> list[System]:
        most = _FEW_WORDS * self._of_human("vocabulary")
        return [system for system in self.systems if 0 < (diagnostic(system, "vocabulary") or 0) < most]

    @property
    def no_bleu(self) -> list[System]:
        return [system for system in self.systems if round(mean(system, "Bleu_4"), 1) == 0]

    @property
    def above_human(self) -> list[System]:
        return [system for system in self.systems if self.human and mean(system) > mean(self.human)]

    @property
    def unsteady(self) -> list[System]:
        return [system for system in self.systems if 100 * self.spread(system) > _SEEDS_APART * max(1, mean(system))]

    @property
    def hardly_looks(self) -> tuple[System, System] | None:
        """A model, and its captions with the photos shuffled."""
        shuffled = baseline(self.table, "shuffled")
        model = next((each for each in self.systems if shuffled and each.name == shuffled.facts["baseline_of"]), None)
        return (model, shuffled) if model and shuffled and mean(shuffled) >= _HARDLY_LOOKS * mean(model) > 0 else None

    @property
    def leaders(self) -> tuple[System, System] | None:
        """The best system by CIDEr and by BLEU-4, if those differ as their scores are printed."""
        by_cider, by_bleu = max(self.systems, key=mean), max(self.systems, key=lambda system: mean(system, "Bleu_4"))
        return (by_cider, by_bleu) if round(mean(by_bleu, "Bleu_4"), 1) > round(mean(by_cider, "Bleu_4"), 1) else None

    @staticmethod
    def spread(system: System) -> float:
        scores = [run.summary["CIDEr"] for run in system.runs]
        return max(scores) - min(scores)

    def _of_human(self, key: str) -> float:
        return (diagnostic(self.human, key) if self.human else None) or 0
