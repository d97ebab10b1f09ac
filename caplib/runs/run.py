"""One experiment with one seed."""

from pathlib import Path
from typing import Any

import pandas as pd

from caplib.captioner import Captioner
from caplib.config import Experiment, SearchConfig
from caplib.data import Corpus, Example
from caplib.data.examples import ImageId, photos_of
from caplib.encoders.cache import Features
from caplib.encoders.specs import own_encoder
from caplib.errors import unknown
from caplib.folders.model import ModelFolder
from caplib.runs.scoring import captions_of, score_recipe
from caplib.systems.trained.features import cache_all, features_of
from caplib.systems.trained.fitting import trained_model, training_history
from caplib.systems.trained.recipe import make_recipe
from caplib.text import Vocabulary
from caplib.vectors import WordVectors
from caplib.workspace import Workspace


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
        start_from: Path | None = None,
        corpus: Corpus | None = None,
    ) -> None:
        start = ModelFolder(start_from, encoder=own_encoder(experiment)) if start_from else None
        self.workspace, self.seed = workspace, seed
        self.recipe = make_recipe(experiment, workspace.data_folder, seed, corpus=corpus, start=start)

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
        return trained_model(self.recipe, self.workspace.outputs)

    def history(self) -> pd.DataFrame:
        """Loss and accuracy for each word, on the training and validation sets, by epoch."""
        return training_history(self.recipe, self.workspace.outputs)

    def captions(self, split: str, search: SearchConfig | None = None) -> dict[ImageId, str]:
        """The model's caption for each photo of a split."""
        search = search or self.experiment.search
        return captions_of(self.recipe, self.workspace.outputs, self._examples(split), [search])[0]

    def score(self) -> dict[str, Any]:
        """Caption and score the test photos, write the run's results folder, and give its scores.json."""
        return score_recipe(self.recipe, self.workspace.outputs)

    def _examples(self, split: str) -> tuple[Example, ...]:
        if split not in self.corpus.splits:
            raise unknown("split", split, self.corpus.splits)
        return self.corpus.splits[split]
