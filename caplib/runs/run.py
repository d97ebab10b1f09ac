"""One experiment with one seed."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from caplib import store
from caplib.captioner import Captioner
from caplib.config import Experiment, SearchConfig
from caplib.data import Corpus, Example
from caplib.data.examples import ImageId, photos_of
from caplib.encoders.cache import Features
from caplib.encoders.specs import own_encoder
from caplib.errors import InputWarning, unknown
from caplib.evaluation.metrics import Metric
from caplib.folders.model import ModelFolder
from caplib.folders.outputs import Outputs
from caplib.runs.results import score_system
from caplib.systems.trained.features import cache_all, features_of
from caplib.systems.trained.fitting import trained_model, training_history
from caplib.systems.trained.model import TrainedModel
from caplib.systems.trained.recipe import make_recipe
from caplib.systems.trained.saved import is_trained
from caplib.text import Vocabulary
from caplib.util.progress import status
from caplib.vectors import WordVectors
from caplib.workspace import Workspace

_models_met: set[Path] = set()  # the folders of those that this process has been asked for


def model_of_run(
    workspace: Workspace,
    experiment: Experiment,
    seed: int = 0,
    *,
    start_from: str | Path | None = None,
    corpus: Corpus | None = None,
) -> TrainedModel:
    """The system behind a `Run` with these arguments."""
    start = ModelFolder(start_from, encoder=own_encoder(experiment)) if start_from else None
    recipe = make_recipe(experiment, workspace.data_folder, seed, corpus=corpus, start=start)
    return TrainedModel(recipe, workspace.outputs)


def seeds_of(workspace: Workspace, experiment: Experiment, corpus: Corpus | None = None) -> list[TrainedModel]:
    return [model_of_run(workspace, experiment, seed, corpus=corpus) for seed in workspace.seeds]


def say_which_are_reused(models: Iterable[TrainedModel]) -> None:
    """Call it before training. Otherwise a cell that should take minutes ends at once, with no explanation."""
    titles = []
    for model in models:
        if is_trained(model.recipe, model.outputs):
            titles.append(model.recipe.experiment.title or model.recipe.experiment.name)
        _models_met.add(model.recipe.folder)
    names = [title if seeds == 1 else f"{title} ({seeds} seeds)" for title, seeds in Counter(titles).items()]
    if names:
        status(f"Reusing what was trained earlier with the same settings and data: {', '.join(names)}.")


def score_model(outputs: Outputs, model: TrainedModel, metrics: Sequence[Metric] = ()) -> dict[str, Any]:
    """Score a model on its own test set, put the scores on its model card, and warn if its captions have failed."""
    recipe, name = model.recipe, model.recipe.experiment.name
    scores = score_system(outputs, name, model, model.test, metrics)
    if store.cached_manifest(recipe.folder / store.MANIFEST).get("training") == scores["training"]:
        recipe.write_card(scores)
    if "degenerate" in scores:
        warnings.warn(f"{name}, seed {recipe.seed}: {scores['degenerate']}", InputWarning, stacklevel=1)
    return scores


class Run:
    """Each method makes what it needs, or reuses it if the settings, the data and the code are the same.

    With `corpus`, it runs on those photos and not on the corpus that the experiment names. With `start_from`, the
    folder of a model of the same shape, training begins with its words and weights. No photo that this model or
    `experiment.after` has trained on validates or tests.

    >>> from caplib.studies import people
    >>> workspace = Workspace("demo")
    >>> run = Run(workspace, people.models(workspace)["model3"])
    >>> len(run.corpus.test), "woman" in run.vocabulary
    (60, True)
    """

    def __init__(
        self,
        workspace: Workspace,
        experiment: Experiment,
        seed: int = 0,
        *,
        start_from: str | Path | None = None,
        corpus: Corpus | None = None,
    ) -> None:
        self.workspace, self.seed = workspace, seed
        self._model = model_of_run(workspace, experiment, seed, start_from=start_from, corpus=corpus)
        self.recipe = self._model.recipe

    @property
    def experiment(self) -> Experiment:
        return self.recipe.experiment

    @property
    def corpus(self) -> Corpus:
        return self.recipe.corpus

    @property
    def vocabulary(self) -> Vocabulary:
        return self.recipe.vocabulary

    @property
    def vectors(self) -> WordVectors:
        return self.recipe.vectors

    @property
    def folder(self) -> Path:
        """Where the model is kept. Its name is a fingerprint, so other settings never overwrite it."""
        return self.recipe.folder

    def features(self, split: str) -> Features:
        """The features of "train", "validation" or "test"."""
        photos, data, outputs = photos_of(self._examples(split)), self.recipe.data, self.workspace.outputs
        cache_all(self.experiment, self.corpus, data, outputs)
        return features_of(self.experiment, photos, data, outputs)

    def train(self) -> Captioner:
        """The model of the epoch with the least validation loss."""
        self._say_once_if_reused()
        return trained_model(self.recipe, self.workspace.outputs)

    def history(self) -> pd.DataFrame:
        """Loss and accuracy for each word, on the training and validation sets, by epoch."""
        self._say_once_if_reused()
        return training_history(self.recipe, self.workspace.outputs)

    def captions(self, split: str, search: SearchConfig | None = None) -> dict[ImageId, str]:
        """The model's caption for each photo of a split."""
        self._say_once_if_reused()
        search = search or self.experiment.search
        return self._model.captions_by_search(self._examples(split), [search])[0]

    def score(self, metrics: Sequence[Metric] = ()) -> dict[str, Any]:
        """Caption and score the test photos, write the run's results folder, and give its scores.json.

        `metrics` are your own, which are scored beside caplib's.
        """
        self._say_once_if_reused()
        return score_model(self.workspace.outputs, self._model, metrics)

    def _say_once_if_reused(self) -> None:
        if self.folder not in _models_met:
            say_which_are_reused([self._model])

    def _examples(self, split: str) -> tuple[Example, ...]:
        if split not in self.corpus.splits:
            raise unknown("split", split, self.corpus.splits)
        return self.corpus.splits[split]
