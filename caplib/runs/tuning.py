"""Choosing settings on the validation set. The test set is not read here."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd

from caplib.config import Experiment, SearchConfig
from caplib.config.settings import settings_of
from caplib.data import Corpus
from caplib.data.examples import references_of
from caplib.errors import unknown
from caplib.evaluation import score
from caplib.runs.fitting import training_history
from caplib.runs.run import Run
from caplib.runs.scoring import captions_of
from caplib.workspace import Workspace

_METRICS = ("Bleu_4", "CIDEr")


def tune(
    workspace: Workspace,
    candidates: Mapping[str, Experiment],
    searches: Sequence[SearchConfig],
    by: str = "CIDEr",
    *,
    corpus: Corpus | None = None,
    start_from: Path | None = None,
) -> tuple[Experiment, pd.DataFrame]:
    """Train each candidate with seed 0 and try each search. Gives the pair that validates best, and all trials.

    `by` is "CIDEr" or "Bleu_4". Without `searches`, each candidate has its own. `corpus` and `start_from` are as in
    `Run`.

    >>> from caplib.studies import people
    >>> workspace = Workspace("demo")
    >>> model3 = people.models(workspace)["model3"]
    >>> best, trials = tune(workspace, {"Model 3": model3}, [SearchConfig(beams=1), SearchConfig(beams=3)])
    >>> trials["beams"].tolist(), int(trials["chosen"].sum())
    ([1, 3], 1)
    """
    if by not in _METRICS:
        raise unknown("metric to tune by", by, _METRICS)
    tried, rows = [], []
    for number, (label, candidate) in enumerate(candidates.items(), 1):
        trial = replace(candidate, name=f"{candidate.name}-trial{number}")
        recipe, ways = Run(workspace, trial, corpus=corpus, start_from=start_from).recipe, searches or [trial.search]
        loss, validation = training_history(recipe, workspace.outputs)["val_loss"].min(), recipe.corpus.validation
        for search, said in zip(ways, captions_of(recipe, workspace.outputs, validation, ways), strict=True):
            options = {"lang": recipe.corpus.lang, "cleaning": candidate.text.cleaning}
            scores = score(said, references_of(validation), meteor=False, **options)
            tried.append(replace(candidate, search=search))
            rows.append({"candidate": label, **asdict(search), "val_loss": loss} | {m: scores[m] for m in _METRICS})
    trials = pd.DataFrame(rows)
    trials["chosen"] = trials.index == trials[by].idxmax()
    best = tried[trials[by].idxmax()]
    settings = {label: settings_of(candidate) for label, candidate in candidates.items()}
    workspace.record(f"tuning-{best.name}", {"trials": trials.to_dict("records"), "candidates": settings})
    return best, trials
