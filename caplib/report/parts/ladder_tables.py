"""The ladder's own table, and sentences that lessons print."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from caplib.evaluation import tables
from caplib.evaluation.comparing import compare_systems
from caplib.evaluation.results import System
from caplib.evaluation.scoring import Scores
from caplib.report.answers import mean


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
    rows, precisions = [], sorted({_precision(run) for step in steps for run in step.runs})
    for lower, step in pairwise([None, *steps]):
        assert step is not None
        row = {"Step": step.title, "Seeds": str(len(step.runs)), "BLEU-4": f"{mean(step, 'Bleu_4'):.1f}"}
        row |= {"CIDEr": f"{mean(step, 'CIDEr'):.1f}", "Gain": tables.ABSENT, "95% interval": tables.ABSENT}
        if lower and lower.protocol == step.protocol:
            found = compare_systems(step, lower)["metrics"]["CIDEr"]
            low, high = found["interval"]
            row |= {
                "Gain": f"{100 * found['difference']:z.1f}",
                "95% interval": f"[{100 * low:z.1f}, {100 * high:z.1f}]",
            }
        for precision in precisions:  # times in different number formats do not compare
            seconds = [run.summary["training"]["seconds"] for run in step.runs if _precision(run) == precision]
            column = f"Minutes, {precision}" if precisions[1:] else "Minutes"
            row[column] = tables.mean_text(seconds, 1 / 60) if seconds else tables.ABSENT
        rows.append(row)
    machines = " and ".join(dict.fromkeys(run.summary["training"]["hardware"] for step in steps for run in step.runs))
    notes = [
        "Scores ×100, mean over seeds. Gain: in CIDEr, over the row above, with an interval over seeds and paired "
        f"photos. Minutes: training one seed from cached features, on {machines}.",
        *tables.context(steps),
    ]
    if any(len(step.runs) == 1 for step in steps):
        notes.append("With one seed, an interval does not cover training noise.")
    return tables.Table(pd.DataFrame(rows), tuple(notes))


def _precision(run: Scores) -> str:
    return run.summary["training"].get("precision", "")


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
        f"The model's CIDEr is {mean(model, 'CIDEr'):.1f} against a person's {mean(human, 'CIDEr'):.1f}. "
        f"Its captions of the test photos use {both('vocabulary', ',.0f')} different words. The share of captions that "
        f"differ from each other is {both('distinct', '.0%')}, the share copied from the training set "
        f'{both("copied", ".0%")}, and the share that stop on a word such as "a" or "with" {both("unfinished", ".1%")}.'
    )
