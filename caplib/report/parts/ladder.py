"""The ladder from the merge model to a self-critical transformer, and its top step in Arabic."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from caplib.evaluation import tables
from caplib.evaluation.comparing import compare_systems
from caplib.evaluation.results import System
from caplib.report.evidence import Evidence
from caplib.report.paper import Paper, cite, table_ref
from caplib.report.parts import shared
from caplib.studies.modern import ARABIC_BEST, BEST, ON_PEOPLE, STEPS

__all__ = ["ladder_table", "not_human_text"]


def write(paper: Paper, evidence: Evidence) -> None:
    systems, demo = evidence.take(list(STEPS)), evidence.profile == "demo"
    where = "the scenes that stand in for Flickr8k" if demo else "Flickr8k's test photos"
    if steps := [system for system in systems if system.name in STEPS]:
        _ladder(paper, steps, where)
        shared.add_scores(paper, "ladder", systems, where)
        if BEST in evidence.systems and (human := evidence.systems.get(f"{BEST}-human")):
            paper.paragraph("Results", not_human_text(evidence.systems[BEST], human))
            paper.bullet("Limits", "A model that was trained on CIDEr is overrated by it.")
        shared.add_diagnostics(paper, "ladder", systems, where)
    if people := evidence.take([ON_PEOPLE]):
        place = "COCO's photos of people"
        text = (
            f"On {place}, none of which it trained on, the top step scores CIDEr {shared.mean(people[0], 'CIDEr'):.1f}"
        )
        paper.paragraph("Results", f"{text} (", table_ref("scores_best_on_coco"), ").")
        paper.table("Results", "scores_best_on_coco", tables.score_table(people), f"The top step on {place}.")
        shared.add_diagnostics(paper, "best_on_coco", people, place)
    if arabic := evidence.take([ARABIC_BEST]):
        paper.heading("Results", "The transformer in Arabic")
        bleu, cider = (shared.mean(arabic[0], metric) for metric in ("Bleu_4", "CIDEr"))
        text = f"In Arabic the transformer scores BLEU-4 {bleu:.1f} and CIDEr {cider:.1f}."
        paper.summary.append(text)
        paper.paragraph("Results", f"{text} {shared.method(arabic[0])}")
        if tuning := evidence.data(f"tuning-{ARABIC_BEST}"):
            trials = shared.trials_table(tuning, tables.context(arabic)[1:])
            paper.table("Results", "tuning_arabic_best", trials, "What was tried in Arabic.")
        shared.add_scores(paper, "arabic_best", arabic, f"{where}, in Arabic")


def _ladder(paper: Paper, steps: Sequence[System], where: str) -> None:
    paper.paragraph(
        "Question",
        "Which later ideas improve on the merge model? We add, one at a time, DINOv2's features ",
        cite("dinov2"),
        ", attention, a transformer ",
        cite("vaswani"),
        ", more photos, more views of each, and self-critical training ",
        cite("rennie"),
        ".",
    )
    paper.heading("Method", "The ladder")
    paper.paragraph(
        "Method",
        "Every step trains on Flickr8k's training photos. The last three add COCO's training pool, less any photo that "
        "Flickr8k validates or tests on. Each chooses its search on the development set. The highest step is as "
        f"follows. {shared.method(steps[-1])}",
    )
    paper.heading("Results", "The ladder")
    low, high = (shared.mean(step, "CIDEr") for step in (steps[0], steps[-1]))
    text = f"On {where} the ladder goes from CIDEr {low:.1f} to {high:.1f}"
    paper.summary.append(f"{text}.")
    paper.paragraph("Results", f"{text} (", table_ref("ladder"), ").")
    paper.table("Results", "ladder", ladder_table(steps), "Each step's gain and cost.")


def ladder_table(steps: Sequence[System]) -> tables.Table:
    """Each step's scores, its gain over the step before, and its training time.

    >>> from caplib.evaluation.scoring import evaluate
    >>> known = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, known, meteor=False)
    >>> run.summary["training"] = {"seconds": 90, "hardware": "a laptop"}
    >>> table = ladder_table([System("merge", (run,)), System("attention", (run,))])
    >>> table.cells.loc[1, ["Step", "Gain", "Minutes"]].tolist()
    ['attention', '0.0', '1.5']
    """
    rows = []
    for lower, step in pairwise([None, *steps]):
        assert step is not None
        row = {"Step": step.title, "Seeds": str(len(step.runs)), "BLEU-4": f"{shared.mean(step, 'Bleu_4'):.1f}"}
        row |= {"CIDEr": f"{shared.mean(step, 'CIDEr'):.1f}", "Gain": tables.ABSENT, "95% interval": tables.ABSENT}
        if lower and lower.protocol == step.protocol:
            found = compare_systems(step, lower)["metrics"]["CIDEr"]
            low, high = found["interval"]
            row |= {
                "Gain": f"{100 * found['difference']:z.1f}",
                "95% interval": f"[{100 * low:z.1f}, {100 * high:z.1f}]",
            }
        rows.append(row | {"Minutes": tables.mean_text([r.summary["training"]["seconds"] for r in step.runs], 1 / 60)})
    machines = " and ".join(dict.fromkeys(run.summary["training"]["hardware"] for step in steps for run in step.runs))
    notes = [
        "Scores ×100, mean over seeds. Gain: in CIDEr, over the row above, with an interval over seeds and paired "
        f"photos. Minutes: training one seed from cached features, on {machines}.",
        *tables.context(steps),
    ]
    if any(len(step.runs) == 1 for step in steps):
        notes.append("With one seed, an interval does not cover training noise.")
    return tables.Table(pd.DataFrame(rows), tuple(notes))


def not_human_text(model: System, human: System) -> str:
    """Sentences on how a model's captions differ from a person's, whatever its CIDEr.

    >>> from caplib.evaluation.scoring import evaluate
    >>> known = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, known, meteor=False)
    >>> run.summary["diagnostics"] = {"vocabulary": 8, "distinct": 1.0, "copied": 0.5, "unfinished": 0.0}
    >>> "use 8 against 8 different words" in not_human_text(System("model", (run,)), System("human", (run,)))
    True
    """

    def both(key: str, style: str) -> str:
        means = (np.mean([run.summary["diagnostics"][key] for run in system.runs]) for system in (model, human))
        return " against ".join(format(mean, style) for mean in means)

    return (
        f"The model's CIDEr is {shared.mean(model, 'CIDEr'):.1f} against a person's {shared.mean(human, 'CIDEr'):.1f}. "
        f"Its captions of the test photos use {both('vocabulary', ',.0f')} different words. The share of captions that "
        f"differ from each other is {both('distinct', '.0%')}, the share copied from the training set "
        f'{both("copied", ".0%")}, and the share that stop on a word such as "a" or "with" {both("unfinished", ".1%")}.'
    )
