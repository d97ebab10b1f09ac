"""Choosing settings on the validation set. The test set is not read here."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd

from caplib import store
from caplib.config import Experiment, SearchConfig
from caplib.config.settings import settings_of
from caplib.data import Corpus
from caplib.data.examples import references_of
from caplib.errors import DivergedError, InputWarning, unknown
from caplib.evaluation import score
from caplib.outputs import Outputs
from caplib.runs.fitting import training_history
from caplib.runs.recipe import Recipe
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
    `Run`. A candidate whose training diverges is left out.

    >>> from caplib.studies import people
    >>> workspace = Workspace("demo")
    >>> model3 = people.models(workspace)["model3"]
    >>> best, trials = tune(workspace, {"Model 3": model3}, [SearchConfig(beams=1), SearchConfig(beams=3)])
    >>> trials["beams"].tolist(), int(trials["chosen"].sum())
    ([1, 3], 1)
    """
    if by not in _METRICS:
        raise unknown("metric to tune by", by, _METRICS)
    tried, rows, diverged = [], [], dict[str, DivergedError]()
    for number, (label, candidate) in enumerate(candidates.items(), 1):
        trial = replace(candidate, name=f"{candidate.name}-trial{number}")
        recipe, ways = Run(workspace, trial, corpus=corpus, start_from=start_from).recipe, searches or [trial.search]
        try:
            loss, validation = least_loss(recipe, workspace.outputs), recipe.corpus.validation
        except DivergedError as error:
            diverged[label] = error
            continue
        for search, said in zip(ways, captions_of(recipe, workspace.outputs, validation, ways), strict=True):
            options = {"lang": recipe.corpus.lang, "cleaning": candidate.text.cleaning}
            scores = score(said, references_of(validation), meteor=False, **options)
            tried.append(replace(candidate, search=search))
            rows.append({"candidate": label, **asdict(search), "val_loss": loss} | {m: scores[m] for m in _METRICS})
    if not rows:
        raise next(iter(diverged.values()))
    for label in diverged:
        warnings.warn(f'With "{label}", the loss was no longer finite. It is left out.', InputWarning, stacklevel=1)
    trials = pd.DataFrame(rows)
    trials["chosen"] = trials.index == trials[by].idxmax()
    best = tried[trials[by].idxmax()]
    settings = {label: settings_of(candidate) for label, candidate in candidates.items()}
    facts = {"trials": trials.to_dict("records"), "candidates": settings}
    workspace.record(f"tuning-{best.name}", facts | ({"diverged": list(diverged)} if diverged else {}))
    return best, trials


def least_loss(recipe: Recipe, outputs: Outputs) -> float:
    """That a model diverged is remembered, so that it is not trained again each time the choice is asked for."""
    note = recipe.folder / ".diverged.json"
    if message := store.cached_manifest(note).get("message"):
        raise DivergedError(message)
    try:
        return training_history(recipe, outputs)["val_loss"].min()
    except DivergedError as error:
        store.write_manifest(note, message=str(error))
        raise
