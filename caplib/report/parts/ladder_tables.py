"""The ladder's own tables, and sentences that lessons print."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from caplib.evaluation import tables
from caplib.evaluation.comparing import compare_systems
from caplib.evaluation.results import System
from caplib.evaluation.scoring import Scores
from caplib.evaluation.system_faults import fault_notes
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
    # Times on a GPU and on a CPU do not compare. Where there are both, the CPU's are given.
    runs = [run for step in steps for run in step.runs]
    timed = {id(run): run for run in [run for run in runs if not _on_a_gpu(run)] or runs}
    rows, precisions = [], sorted(set(map(_precision, timed.values())))
    for lower, step in pairwise([None, *steps]):
        assert step is not None
        row = {"Step": step.title, "Seeds": str(len(step.runs)), "BLEU-4": f"{mean(step, 'Bleu_4'):.1f}"}
        row |= {"CIDEr": f"{mean(step, 'CIDEr'):.1f}", "Gain": tables.ABSENT, "95% interval": tables.ABSENT}
        if lower and lower.protocol == step.protocol:
            found = compare_systems(step, lower)
            row |= {
                "Gain": f"{100 * found['difference']:z.1f}",
                "95% interval": tables.difference_interval(found, "CIDEr"),
            }
        for precision in precisions:  # times in different number formats do not compare
            alike = (run for run in step.runs if id(run) in timed and _precision(run) == precision)
            seconds = [run.summary["training"]["seconds"] for run in alike]
            column = f"Minutes, {precision}" if precisions[1:] else "Minutes"
            row[column] = tables.mean_text(seconds, 1 / 60) if seconds else tables.ABSENT
        rows.append(row)
    machines = " and ".join(dict.fromkeys(map(_machine, timed.values())))
    notes = [
        "Scores ×100, mean over seeds. Gain: in CIDEr, over the row above, with an interval over seeds and paired "
        f"photos. Minutes: training one seed from cached features, on {machines}.",
        *tables.context(steps),
    ]
    if untimed := len(runs) - len(timed):
        notes.insert(1, f"Of the {len(runs)} trainings, {untimed} ran on a GPU, and are left out of the minutes.")
    if any(len(step.runs) == 1 for step in steps):
        notes.append("With one seed, an interval does not cover training noise.")
    return tables.Table(pd.DataFrame(rows), tuple(notes))


def _on_a_gpu(run: Scores) -> bool:
    return "GPU" in run.summary["training"].get("device", "")


def _machine(run: Scores) -> str:
    return run.summary["training"]["device" if _on_a_gpu(run) else "hardware"]


def _precision(run: Scores) -> str:
    return run.summary["training"].get("precision", "")


def beside_faults(pairs: Mapping[str, tuple[System, System]]) -> list[str]:
    """The notes on failed captions for `beside_table`, whose systems go by their test sets."""
    return fault_notes({f"{s.title.rpartition('/')[2]} on {test}": s for test, pair in pairs.items() for s in pair})


def beside_table(pairs: Mapping[str, tuple[System, System]]) -> tables.Table:
    """Two systems on each of several test sets, and the first one's lead in CIDEr.

    >>> from caplib.evaluation.scoring import evaluate
    >>> known = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, known, meteor=False)
    >>> beside_table({"Mine": (System("ours", (run,)), System("theirs", (run,)))}).cells["Lead"].tolist()
    ['0.0', 'n/a']
    """
    rows = []
    for test, pair in pairs.items():
        found, faults = compare_systems(*pair), tables.diagnostics_table(pair).cells
        leads = (f"{100 * found['difference']:z.1f}", tables.difference_interval(found, "CIDEr")), (tables.ABSENT,) * 2
        for place, (system, lead) in enumerate(zip(pair, leads, strict=True)):
            row = {"Test photos": f"{test}: {system.protocol['photos']:,}", "System": system.title.rpartition("/")[2]}
            row |= {"BLEU-4": f"{mean(system, 'Bleu_4'):.1f}", "CIDEr": f"{mean(system, 'CIDEr'):.1f}"}
            row |= dict(zip(("Lead", "95% interval"), lead, strict=True))
            rows.append(row | {name: faults[name][place] for name in ("Length", "CHAIR-s %", "Wrong gender %")})
    notes = (
        "Scores ×100, mean over seeds. Lead: in CIDEr, over the row below, with an interval over seeds and paired "
        "photos. CHAIR-s: captions that name an object which the photo's labels lack. Wrong gender: captions with "
        '"man" or "woman" that contradict the references.',
        *tables.data_notes([system for pair in pairs.values() for system in pair]),
        *beside_faults(pairs),
    )
    return tables.Table(pd.DataFrame(rows), notes, text_columns=2)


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
