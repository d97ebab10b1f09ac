"""The numbers and tables on how scores and intervals are made, on the checks of them, and on the published claims."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from caplib.evaluation import blind_spots, intervals, learned
from caplib.evaluation.calibration import METHODS
from caplib.evaluation.metrics import ALL_METRICS, CUSTOM, WITHOUT_REFERENCES
from caplib.evaluation.results import System
from caplib.evaluation.tables import Table, demo_notes
from caplib.report.answers import Claim, diagnostic
from caplib.report.evidence import Evidence
from caplib.report.prose import capital, single_spaced
from caplib.text.languages import language

RESAMPLES, LEARNED_SCORE_CAVEAT = intervals.RESAMPLES, learned.CAVEAT


class Protocols:
    """What the results' measurements have that needs to be explained."""

    def __init__(self, evidence: Evidence) -> None:
        self.systems = list(evidence.systems.values())
        self.baselines = {system.facts.get("baseline") for system in self.systems}
        self.has_meteor = any(system.facts["METEOR"] for system in self.systems)
        self.drops_words = any(system.protocol["tokenizer"] == "thesis" for system in self.systems)
        self.has_reduced_photos = any(system.facts.get("reduced_photos") for system in self.systems)
        self.has_several_seeds = any(len(model.runs) > 1 for model in evidence.models)
        self.has_single_seed = any(model.trained and len(model.runs) == 1 for model in evidence.models)

    def has_metric(self, key: str) -> bool:
        return any(system.facts.get(key) is not None for system in self.systems)

    def model_of(self, metric: str) -> str:
        """Which model a learned metric used, or nothing if that was not recorded."""
        described = (system.facts.get(CUSTOM, {}).get(metric, {}) for system in self.systems)
        return next((each["version"] for each in described if each.get("version")), "")

    def counts(self, fault: str) -> bool:
        return any(diagnostic(system, fault) is not None for system in self.systems)


def in_order_of_training(evidence: Evidence) -> list[System]:
    """The trained models, by when their first seeds were finished. Empty if any of them does not say."""
    models = [model for model in evidence.models if "training" in model.facts]
    if not all(model.facts["training"].get("finished") for model in models):
        return []
    return sorted(models, key=lambda model: model.facts["training"]["finished"])


def test_sets_table(evidence: Evidence) -> Table:
    rows = [
        {
            "Test set": name,
            "Language": language(system.lang).name,
            "Cleaning of text": capital(system.protocol["references"]),
            "Photos": f"{system.protocol['photos']:,}",
            "References per photo": f"{system.protocol['references_per_photo']:g}",
        }
        for name, system in evidence.test_sets.items()
    ]
    return Table(pd.DataFrame(rows), tuple(demo_notes(evidence.profile)), text_columns=3)


def claims_table(claims: Sequence[Claim], profile: str) -> Table:
    rows = [(claim.source, claim.text, claim.verdict, claim.answer.size()) for claim in claims]
    cells = pd.DataFrame(rows, columns=["Source", "Claim", "Verdict", "Difference in CIDEr"])
    notes = ("Differences ×100, with 95% intervals over seeds and paired photos.", *demo_notes(profile))
    return Table(cells, notes, text_columns=3)


def worst_false_alarms(simulations: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """For each kind of interval, the highest rate at which it calls equal systems of three seeds different."""
    equal_systems = pd.DataFrame(simulations).query("gap == 0 and seeds == 3")
    return equal_systems[list(METHODS)].max().to_dict()


def metrics_by_agreement(experts: Mapping[str, Any]) -> list[tuple[str, float]]:
    """Each metric's title and its Kendall's tau with the experts' ratings, the highest first."""
    agreements = [(ALL_METRICS[metric].title, result["kendall"]) for metric, result in experts["metrics"].items()]
    return sorted(agreements, key=lambda agreement: -agreement[1])


def has_learned_score(experts: Mapping[str, Any]) -> bool:
    return WITHOUT_REFERENCES in experts["metrics"]


def agreement_table(experts: Mapping[str, Any], note: str) -> Table:
    rows = [
        (ALL_METRICS[metric].title, f"{result['kendall']:.3f}", f"{result['spearman']:.3f}")
        for metric, result in experts["metrics"].items()
    ]
    return Table(pd.DataFrame(rows, columns=["Metric", "Kendall's tau-c", "Spearman's rho"]), (single_spaced(note),))


def blind_spots_table(result: Mapping[str, Any]) -> Table:
    return blind_spots.blind_spots_table(result)
