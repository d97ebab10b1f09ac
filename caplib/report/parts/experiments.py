"""Experiments that belong to no study, and what each is compared with."""

from collections.abc import Collection, Sequence

from caplib.evaluation.intervals import confidence_for
from caplib.evaluation.results import System
from caplib.evaluation.tables import distinct_titles
from caplib.report.answers import Answer
from caplib.report.evidence import Evidence, quoted, titled
from caplib.studies import arabic, flickr8k

_REFERENCE_MODELS = ("model3", "model1", flickr8k.NAME, arabic.BASELINE)


class Experiments:
    """Those of the results that no study has `covered`. The titles of `models` are in quotation marks."""

    def __init__(self, evidence: Evidence, covered: Collection[str]) -> None:
        self.names = [
            name
            for name, system in evidence.systems.items()
            if name not in covered and system.facts.get("baseline_of") not in evidence.systems
        ]
        pairs = _compared_with(evidence, self.names)
        # The paper is about these alone if, of the studies, the folder holds only what they are compared with.
        self.stand_alone = bool(self.names) and set(covered) & set(evidence.systems) <= set(pairs.values())

        shown = list(dict.fromkeys([*self.names, *pairs.values()]))
        taken = evidence.take(shown)
        self.systems = [titled(system, title) for system, title in zip(taken, distinct_titles(taken), strict=True)]
        models = {system.name: quoted(system) for system in self.systems if system.name in shown}
        self.models = list(models.values())
        self.answers = [Answer(models[a], models[b], confidence_for(len(pairs))) for a, b in pairs.items()]
        self.questions = {f"{answer.first.title} against {answer.second.title}": answer for answer in self.answers}
        self.scored = [quoted(system) for system in self.systems if "baseline" not in system.facts] or self.systems

    def baselines_of(self, model: System) -> list[System]:
        return [system for system in self.systems if system.facts.get("baseline_of") == model.name]


def _compared_with(evidence: Evidence, names: Sequence[str]) -> dict[str, str]:
    """For each experiment, the first reference model that shares its protocol, or else the first such experiment."""
    present = [evidence.systems[name] for name in (*_REFERENCE_MODELS, *names) if name in evidence.systems]
    candidates = [system for system in present if "baseline" not in system.facts]
    pairs = {}
    for name in names:
        other = next((system for system in candidates if system.protocol == evidence.systems[name].protocol), None)
        if other is not None and other.name != name:
            pairs[name] = other.name
    return pairs
