"""Choosing settings on the validation set. The test set is not read here."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from caplib import store
from caplib.config import Experiment, SearchConfig
from caplib.config.settings import settings_of
from caplib.config.sharing import without_path
from caplib.data import Corpus
from caplib.data.examples import references_of
from caplib.errors import DivergedError, InputWarning, unknown
from caplib.evaluation import score
from caplib.folders.outputs import Outputs
from caplib.runs.run import model_of_run
from caplib.studies.study import Search, Tuning
from caplib.systems.trained.model import TrainedModel
from caplib.versions.library import code_of
from caplib.versions.reuse import accepts
from caplib.workspace import Workspace

_METRICS = ("Bleu_4", "CIDEr")


def tune(
    workspace: Workspace,
    candidates: Mapping[str, Experiment],
    searches: Sequence[Search],
    by: str = "CIDEr",
    *,
    corpus: Corpus | None = None,
    start_from: str | Path | None = None,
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
    tuning = Tuning(candidates, searches, by)
    return Trials.of(workspace, tuning, corpus=corpus, start_from=start_from).choose()


@dataclass(frozen=True)
class Trials:
    """A tuning with the model of each of its candidates, by label."""

    tuning: Tuning
    models: Mapping[str, TrainedModel]
    outputs: Outputs

    @classmethod
    def of(cls, workspace: Workspace, tuning: Tuning, seed: int = 0, **photos_and_start: Any) -> "Trials":
        if tuning.by not in _METRICS:
            raise unknown("metric to tune by", tuning.by, _METRICS)
        models = {}
        for number, (label, candidate) in enumerate(tuning.candidates.items(), 1):
            if len(tuning.candidates) > 1:
                candidate = replace(candidate, name=f"{candidate.name}-trial{number}")
            models[label] = model_of_run(workspace, candidate, seed, **photos_and_start)
        return cls(tuning, models, workspace.outputs)

    def choose(self) -> tuple[Experiment, pd.DataFrame]:
        """The experiment that validates best, and the table of trials. Both are recorded, and then not made again."""
        record = self.recorded() or self._run()
        for label in record.get("diverged", ()):
            warnings.warn(f'With "{label}", the loss was no longer finite. It is left out.', InputWarning, stacklevel=1)
        best = self.best_in(record)
        metadata = {key: value for key, value in record.items() if key not in ("format", "profile")}
        self.outputs.write_metadata(f"tuning-{best.name}", metadata)
        return best, pd.DataFrame(record["trials"])

    def recorded(self, *, any_code: bool = False) -> dict[str, Any]:
        """The record of these trials, from the saved study or from this run. Empty if they must be carried out."""
        names = {candidate.name for candidate in self.tuning.candidates.values()}
        files = self.outputs.saved.tunings() if self.outputs.saved else []
        files += [self.outputs.metadata_file(f"tuning-{name}") for name in sorted(names)]
        fingerprint, code = self._fingerprint(), code_of("validate")
        for record in map(store.cached_manifest, files):
            if record.get("fingerprint") == fingerprint and (any_code or accepts(record.get("code"), code)):
                return record
        return {}

    def best_in(self, record: Mapping[str, Any]) -> Experiment:
        row = next(trial for trial in record["trials"] if trial["chosen"])
        search = SearchConfig(**{field.name: row[field.name] for field in fields(SearchConfig)})
        return replace(self.tuning.candidates[row["candidate"]], search=search)

    def _fingerprint(self) -> str:
        tried = []
        for label, model in self.models.items():
            tried.append((label, model.recipe.fingerprint, self.tuning.searches_of(label)))
        return store.fingerprint(tried, self.tuning.by)

    def _run(self) -> dict[str, Any]:
        rows, diverged = list[dict[str, Any]](), dict[str, DivergedError]()
        for label in self.models:
            try:
                rows += self._try(label)
            except DivergedError as error:
                diverged[label] = error
        if not rows:
            raise next(iter(diverged.values()))
        best = max(rows, key=lambda row: row[self.tuning.by])  # of equals, the first
        settings = {}
        for label, candidate in self.tuning.candidates.items():
            settings[label] = {key: without_path(value) for key, value in settings_of(candidate).items()}
        code = code_of("validate")
        if any(model.recipe.trained_by != model.recipe.code for model in self.models.values()):
            code["kept"] = "models of other code"
        record: dict[str, Any] = {"trials": [row | {"chosen": row is best} for row in rows], "candidates": settings}
        record |= {"diverged": list(diverged)} if diverged else {}
        return {**record, "fingerprint": self._fingerprint(), "code": code}

    def _try(self, label: str) -> list[dict[str, Any]]:
        """One candidate's row for each search."""
        model, searches = self.models[label], self.tuning.searches_of(label)
        recipe, loss, validation = model.recipe, model.least_validation_loss(), model.recipe.corpus.validation
        options: dict[str, Any] = {"lang": recipe.corpus.lang, "cleaning": recipe.experiment.text.cleaning}
        rows = []
        for search, captions in zip(searches, model.captions_by_search(validation, searches), strict=True):
            scores = score(captions, references_of(validation), meteor=False, **options)
            rows.append({"candidate": label, **asdict(search), "val_loss": loss} | {m: scores[m] for m in _METRICS})
        return rows
