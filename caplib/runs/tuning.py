"""Choosing settings on the validation set. The test set is not read here."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import pandas as pd

from caplib.training import distribution
from caplib.config import Experiment, SearchConfig, settings_of
from caplib.data.examples import references_of
from caplib.evaluation import score
from caplib.runs.run import Run
from caplib.workspace import Workspace


def tune(
    workspace: Workspace, candidates: Mapping[str, Experiment], searches: Sequence[SearchConfig], by: str = "CIDEr"
) -> tuple[Experiment, pd.DataFrame]:
    """Train each candidate with seed 0 and try each search. Gives the pair that validates best, and all trials.

    `by` is "CIDEr" or "Bleu_4".
    """
    tried, rows = [], []
    for number, (label, candidate) in enumerate(candidates.items(), 1):
        run = Run(workspace, replace(candidate, name=f"{candidate.name}-trial{number}"))
        run._expect_score()
        loss, wanted = run.history()["val_loss"].min(), references_of(run.corpus.validation)
        for search in searches:
            said = run.captions("validation", search)
            scores = score(said, wanted, lang=candidate.lang, cleaning=candidate.text.cleaning, meteor=False)
            tried.append(replace(candidate, search=search))
            rows.append(
                {"candidate": label, **asdict(search), "val_loss": loss} | {m: scores[m] for m in ("Bleu_4", "CIDEr")}
            )
    trials = pd.DataFrame(rows)
    trials["chosen"] = trials.index == trials[by].idxmax()
    best = tried[trials[by].idxmax()]
    settings = {label: settings_of(candidate) for label, candidate in candidates.items()}
    if distribution.leads():
        workspace.record(f"tuning-{best.name}", {"trials": trials.to_dict("records"), "candidates": settings})
    return best, trials
