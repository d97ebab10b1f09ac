"""One experiment with one seed."""

import gc
import shutil
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from caplib import store
from caplib.captioner import Captioner
from caplib.training import distribution
from caplib.config import CustomConfig, Experiment, SearchConfig, SelfCriticalConfig
from caplib.data.examples import ImageId, photos_of
from caplib.data.seen import SEEN, SeenPhotos
from caplib.encoders.cache import Features
from caplib.encoders.specs import cache_key
from caplib.errors import CaplibError, InputWarning
from caplib.evaluation import meteor
from caplib.lineage import held_out_from, seen_by
from caplib.model_folder import WEIGHTS, WORDS, ModelFolder, pretrained_folder
from caplib.runs import code, fitting
from caplib.runs.features import encoder_key, extract_features
from caplib.runs.recording import record
from caplib.text import Vocabulary
from caplib.text.cleaning import readable
from caplib.training.loop import log_to_tensorboard
from caplib.vectors import WordVectors, word_vectors
from caplib.vectors.sources import source_of
from caplib.workspace import Workspace


class Run:
    """Each method makes what it needs, or reuses it if the settings and the data are the same.

    With `start_from`, the folder of a model of the same shape, training begins with its words and weights.
    No photo that this model or `experiment.after` has trained on validates or tests.
    """

    def __init__(
        self, workspace: Workspace, experiment: Experiment, seed: int = 0, *, start_from: Path | None = None
    ) -> None:
        if isinstance(experiment.decoder, CustomConfig):
            experiment = replace(experiment, decoder=experiment.decoder._current())
        self._start_from, self._edits = Path(start_from) if start_from else None, code.training_edits(experiment)
        self.workspace, self.experiment, self.seed = workspace, experiment, seed
        self.corpus = workspace.corpus(experiment)
        if self._start_from or experiment.after:
            ancestor = f"The starting model {self._origin['name']}"
            self.corpus = held_out_from(self.corpus, self._inherited, ancestor)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        captions = (self._words(caption) for example in self.corpus.train for caption in example.captions)
        own = Vocabulary.fit(captions, self.experiment.text.min_count)
        if not own.words:
            raise CaplibError(
                f"No word comes {self.experiment.text.min_count} times in the training captions. Lower text.min_count."
            )
        first = ModelFolder(self._start_from).vocabulary if self._start_from else Vocabulary(())
        return Vocabulary([*first.words, *(word for word in own.words if word not in first)])

    @cached_property
    def vectors(self) -> WordVectors:
        return word_vectors(source_of(self.experiment, self.workspace.data), self.vocabulary)

    @cached_property
    def folder(self) -> Path:
        """Where the model is kept. Its name is a fingerprint, so other settings never overwrite it."""
        return store.home() / "models" / f"{self.experiment.corpus}-seed{self.seed}-{self._fingerprint}"

    def features(self, split: str) -> Features:
        """The features of "train", "validation" or "test"."""
        extract_features(self.workspace, [self.experiment])
        return self._cached(photos_of(self.corpus.splits[split]))

    def train(self) -> Captioner:
        """The model of the epoch with the least validation loss."""
        self._train_once()
        captioner = Captioner.load(self.folder, decoder=getattr(self.experiment.decoder, "model", None))
        captioner.search = self.experiment.search
        return captioner

    def history(self) -> pd.DataFrame:
        """Loss and accuracy for each word, on the training and validation sets, by epoch."""
        self._train_once()
        history = pd.read_csv(self.folder / "history.csv")
        log_to_tensorboard(self._logs, history.to_dict("records"))
        return history

    def captions(self, split: str, search: SearchConfig | None = None) -> dict[ImageId, str]:
        """The model's caption for each photo of a split."""
        search, examples = search or self.experiment.search, self.corpus.splits[split]
        photos = [store.digest(example.photo) for example in examples]
        kept = self.folder / "captions" / f"{store.fingerprint(search, photos, *code.search_edits())}.json"
        self._train_once()
        if (captions := store.cached_json(kept)) is None:
            captions = self._captioner.caption_features(self.features(split), search)
            if distribution.leads():
                store.write_json(kept, captions)
        return dict(zip((example.id for example in examples), captions, strict=True))

    def score(self) -> dict[str, Any]:
        """Caption and score the test photos, write the run's results folder, and give its scores.json."""
        self._expect_score()
        captions, experiment = self.captions("test"), self.experiment
        training = store.read_manifest(self.folder / store.MANIFEST)["training"]
        facts = {"title": experiment.title or experiment.name, "training": training}
        inputs = (self._recipe, experiment, *code.search_edits())
        scores = record(
            self, experiment.name, inputs, lambda: (captions, self.corpus.test), facts, history=self.history()
        )
        if "degenerate" in scores:
            warnings.warn(f"{experiment.name}, seed {self.seed}: {scores['degenerate']}", InputWarning, stacklevel=1)
        return scores

    @cached_property
    def _origin(self) -> dict[str, str]:
        """The starting model's name and fingerprint, if there is one."""
        if self._start_from:
            model = ModelFolder(self._start_from)
            name = model.lang if model.path == pretrained_folder(model.lang) else str(self._start_from)
            return {
                "name": name,
                "fingerprint": store.read_manifest(model.path / store.MANIFEST).get("fingerprint", ""),
            }
        if self._earlier:
            return {"name": self._earlier.experiment.name, "fingerprint": self._earlier._fingerprint}
        return {}

    @cached_property
    def _inherited(self) -> SeenPhotos:
        seen = seen_by(ModelFolder(self._start_from)) if self._start_from else SeenPhotos()
        return seen | self._earlier._seen if self._earlier else seen

    @cached_property
    def _seen(self) -> SeenPhotos:
        side = [photo for task in self.experiment.side_tasks for photo in self.workspace.task_photos(task)[0].photos]
        return self._inherited | SeenPhotos.of(photos_of(self.corpus.train) + side)

    @cached_property
    def _captioner(self) -> Captioner:
        return self.train()

    @cached_property
    def _encoder_key(self) -> str:
        return encoder_key(self.workspace, self.experiment)

    @property
    def _logs(self) -> Path:
        return self.workspace.folder / "tensorboard" / self.experiment.name / f"seed{self.seed}"

    @cached_property
    def _recipe(self) -> str:
        """A fingerprint of all that training depends on, the seed apart."""
        experiment, corpus = self.experiment, self.corpus
        examples = [[(store.digest(e.photo), e.captions) for e in split] for split in (corpus.train, corpus.validation)]
        vectors = source_of(experiment, self.workspace.data).fingerprint
        settings = (experiment.precision, experiment.text, experiment.decoder, experiment.training)
        side = [split.content for task in experiment.side_tasks for split in self.workspace.task_photos(task)]
        shared = (side, experiment.tasks, experiment.alternate) if side else ()
        further = [experiment.self_critical] if experiment.self_critical.epochs else []
        start = [store.digest(self._start_from / name) for name in (WEIGHTS, WORDS)] if self._start_from else []
        start += [self._earlier._recipe] if self._earlier else []
        return store.fingerprint(
            self._encoder_key, examples, vectors, settings, *shared, *further, *start, *self._edits
        )

    @cached_property
    def _earlier(self) -> "Run | None":
        ours, theirs = self.experiment, self.experiment.after
        if theirs is None:
            return None
        if len({(encoder_key(self.workspace, e), e.decoder, e.text.vectors, e.vectors) for e in (ours, theirs)}) > 1:
            raise CaplibError(
                f"{ours.name} starts from {theirs.name}, so give both the same encoder, decoder and kind of vectors."
            )
        return Run(self.workspace, theirs, self.seed)

    @property
    def _fingerprint(self) -> str:
        return store.fingerprint(self._recipe, self.seed)

    def _words(self, caption: str) -> list[str]:
        return readable(caption, self.experiment.text.cleaning, self.experiment.lang)

    def _cached(self, photos: Sequence[Path], suffix: str = "") -> Features:
        return Features(cache_key(self._encoder_key + suffix, self.experiment.precision), photos)

    def _expect_score(self) -> None:
        if distribution.leads() and not store.is_finished(self.folder, self._fingerprint):
            meteor.start(self.experiment.lang)

    def _train_once(self) -> None:
        if not store.is_finished(self.folder, self._fingerprint):
            decoder = self.experiment.decoder
            changed = isinstance(decoder, CustomConfig) and decoder != decoder._current()
            if changed or self._edits != code.training_edits(self.experiment):
                raise CaplibError("The model's code has changed since this Run was made. Make the Run again.")
            if self.experiment.self_critical.epochs:
                self._before_self_critical()._train_once()
            elif self._earlier:
                self._earlier._train_once()
            with distribution.together(self.folder):
                if not store.is_finished(self.folder, self._fingerprint):  # another job may have done it meanwhile
                    shutil.rmtree(self.folder / "captions", ignore_errors=True)  # of a model that was damaged
                    fitting.fit_run(self)
            gc.collect()  # compiled steps are held by reference cycles
        if distribution.leads() and not (self.folder / SEEN).exists():  # the first release kept none
            self._seen.write(self.folder / SEEN)

    def _before_self_critical(self) -> "Run":
        experiment = replace(self.experiment, self_critical=SelfCriticalConfig())
        return Run(self.workspace, experiment, self.seed, start_from=self._start_from)
