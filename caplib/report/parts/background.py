"""Which methods were run, for the paper's related work, and the tables of the lessons that belong to no study."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from scipy.stats import binomtest

from caplib.data.corpora import OWN
from caplib.evaluation.results import System
from caplib.evaluation.tables import Table, demo_notes
from caplib.report.evidence import Evidence

__all__ = ["learning_table"]


@dataclass
class Methods:
    """`encoders` holds all the encoders' names in lower case, so that one can look for a family such as "vgg"."""

    decoders: set[str]
    encoders: str = ""
    any_trained: bool = False
    self_critical: bool = False


def methods_in(evidence: Evidence) -> Methods:
    methods = Methods(set())
    for model in evidence.models:
        if settings := model.facts.get("settings"):
            methods.decoders.add(model.facts["decoder_kind"])
            methods.encoders += f" {settings['encoder'].lower()}"
            methods.any_trained = True
            if settings.get("self_critical", {}).get("epochs"):
                methods.self_critical = True
        source = model.facts.get("source", {})
        if "encoder" in source:  # a saved model that was scored as it is
            methods.decoders.add(source["decoder"])
            methods.encoders += f" {source['encoder'].lower()}"
    return methods


def of_the_course(evidence: Evidence) -> list[System]:
    """The models that were trained on caplib's own corpora, whichever paper they are in."""
    trained = [each for each in evidence.all_systems.values() if "training" in each.facts and "settings" in each.facts]
    return [system for system in trained if system.facts["settings"]["corpus"] != OWN]


def subwords_table(measured: Mapping[str, Any]) -> Table:
    """From lesson 71's counts."""
    columns = {
        name: {
            "Whole words in the vocabulary": f"{counts['words']:,}",
            "Out-of-vocabulary words %": f"{100 * counts['out_of_vocabulary']:.1f}",
            **{f"Tokens per word, {int(size):,} pieces": f"{each:.2f}" for size, each in counts["fertility"].items()},
        }
        for name, counts in measured["languages"].items()
    }
    notes = ("Vocabularies are from Flickr8k's training captions, and are measured on its validation captions.",)
    return Table(pd.DataFrame(columns).reset_index(names="Measure"), (*notes, *demo_notes(measured["profile"])))


def learning_table(facts: Mapping[str, Any]) -> Table:
    """From lesson 25's count of right answers, for each kind of feature and each classifier.

    >>> facts = {"trained": 400, "tested": 100, "classes": ["dog", "bus"], "profile": "mini"}
    >>> learning_table(facts | {"right": {"HOG": {"SVM": 70}}}).cells.values.tolist()
    [['SVM', '70 [60, 78]']]
    """

    def accuracy(right: int) -> str:
        low, high = binomtest(right, facts["tested"]).proportion_ci(method="wilson")
        return f"{100 * right / facts['tested']:.0f} [{100 * low:.0f}, {100 * high:.0f}]"

    notes = [
        f"Accuracy in % on {facts['tested']} held-out photos, with 95% Wilson intervals, after training on "
        f"{facts['trained']}. The classes are {', '.join(facts['classes'])}; guessing gives "
        f"{100 / len(facts['classes']):.0f}. No classifier is tuned."
    ]
    notes += demo_notes(facts["profile"])
    return Table(pd.DataFrame(facts["right"]).map(accuracy).reset_index(names="Classifier"), tuple(notes))
