"""The Arabic study's own tables."""

from collections.abc import Mapping, Sequence

import pandas as pd

from caplib.evaluation.results import System
from caplib.evaluation.tables import ABSENT, Table, context, mean_text
from caplib.report.templating import macro_text
from caplib.studies.arabic import PUBLISHED

__all__ = ["forgetting", "forgetting_text", "paper_rows"]

NOT_COMPARABLE = (
    "The published scores are not comparable with ours: they were scored against up to 15 machine-made references per "
    "photo, on data that is not available."
)


def paper_rows(systems: Sequence[System]) -> Table:
    """Each row of the paper beside what was run for it.

    >>> set(paper_rows([]).cells["Ours"])
    {'not run'}
    """
    ours, rows = {system.name: system for system in systems if system.name in PUBLISHED}, []
    for name, (title, published) in PUBLISHED.items():
        runs = [run.summary for run in ours[name].runs] if name in ours else []
        row = {"Paper's row": title, "Ours": ours[name].title if runs else "not run", "Seeds": str(len(runs) or ABSENT)}
        for column, key in {"BLEU-2": "Bleu_2", "BLEU-3": "Bleu_3", "BLEU-4": "Bleu_4", "METEOR": "METEOR"}.items():
            row[column] = mean_text([run[key] for run in runs] or [None], 100)
        row["Unfolded"] = mean_text([run["unfolded"]["Bleu_4"] for run in runs] or [None], 100)
        rows.append(row | {"Paper": f"{published:.2f}"})
    legend = "Scores ×100, mean over seeds. Unfolded: BLEU-4 without normalising spelling. Paper: the published BLEU-4."
    return Table(pd.DataFrame(rows), (legend, NOT_COMPARABLE, *context(list(ours.values()))), text_columns=2)


def forgetting(systems: Sequence[System]) -> Table:
    """The side tasks' accuracy at each stage of training.

    >>> from caplib.evaluation.scoring import evaluate
    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, references, meteor=False)
    >>> actions = {"chance": 0.1, "learned": 0.6, "before": 0.5, "after": 0.2}
    >>> run.summary["training"] = {"side_tasks": {"actions": actions}}
    >>> forgetting([System("mine", (run,))]).cells.loc[0, ["Task", "After captions"]].tolist()
    ['Actions', '20.0']
    """
    moments = {"Chance": "chance", "After the task": "learned", "Before captions": "before", "After captions": "after"}
    trained, rows = [system for system in systems if side_tasks(system)], []
    for system in trained:
        for task, seeds in side_tasks(system).items():
            row = {"System": system.title, "Task": task.capitalize(), "Seeds": str(len(seeds))}
            rows.append(row | {name: mean_text([s.get(key) for s in seeds], 100) for name, key in moments.items()})
    legend = (
        "Test accuracy (%), mean over seeds. In sequence, actions are learned before objects. When tasks "
        "alternate, nothing is learned before the captions."
    )
    return Table(pd.DataFrame(rows), (legend, *context(trained)), text_columns=2)


def side_tasks(system: System) -> dict[str, list[Mapping[str, float]]]:
    """Each side task's accuracies, by seed."""
    seeds = [run.summary.get("training", {}).get("side_tasks", {}) for run in system.runs]
    return {task: [seed[task] for seed in seeds] for task in seeds[0]}


def forgetting_text(system: System) -> str:
    """A sentence for each side task: its accuracy once learned, after the captions, and by chance.

    >>> from caplib.evaluation.scoring import evaluate
    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, references, meteor=False)
    >>> actions = {"chance": 0.1, "learned": 0.6, "before": 0.5, "after": 0.2}
    >>> run.summary["training"] = {"side_tasks": {"actions": actions}}
    >>> forgetting_text(System("mine", (run,)))  # doctest: +ELLIPSIS
    'On actions, mine is right 60% of the time once it has learned them, and 20% after the captions; ...'
    """
    return macro_text("macros/lessons.jinja", "forgetting", system.title, side_tasks(system))
