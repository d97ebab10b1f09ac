"""One experiment with one seed."""

import dataclasses
import gc
import shutil
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import pandas as pd

from caplib import _provenance, store
from caplib.captioner import Captioner, new_decoder
from caplib.compute import devices, spread
from caplib.config import Experiment, SearchConfig
from caplib.data.examples import ImageId, photos_of
from caplib.data.tasks import task_photos
from caplib.encoders.cache import Features
from caplib.encoders.weights import cache_key
from caplib.runs.features import encoder_key, extract_features
from caplib.runs.recording import record
from caplib.text import Vocabulary
from caplib.text.cleaning import readable
from caplib.training import tasks
from caplib.training.batches import CaptionBatches
from caplib.training.loop import CHECKPOINT, fit, log_to_tensorboard
from caplib.training.objectives import caption_objective
from caplib.vectors import WordVectors, word_vectors
from caplib.vectors.sources import source_of
from caplib.workspace import Workspace

__all__: list[str] = []

_VALIDATION_BATCH = 128


class Run:
    """Each method makes what it needs, or reuses it if the settings and the data are the same."""

    def __init__(self, workspace: Workspace, experiment: Experiment, seed: int = 0) -> None:
        self.workspace, self.experiment, self.seed = workspace, experiment, seed
        self.corpus = workspace.corpus(experiment)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        captions = (self._words(caption) for example in self.corpus.train for caption in example.captions)
        return Vocabulary.fit(captions, self.experiment.text.min_count)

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
        captioner = Captioner.load(self.folder)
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
        kept = self.folder / "captions" / f"{store.fingerprint(search, photos)}.json"
        if kept.exists():
            captions = store.read_json(kept)
        else:
            captions = self._captioner.caption_features(self.features(split), search)
            if spread.leads():
                store.write_json(kept, captions)
        return dict(zip((example.id for example in examples), captions, strict=True))

    def score(self) -> dict[str, Any]:
        """Caption and score the test photos, write the run's results folder, and give its scores.json."""
        captions, experiment = self.captions("test"), self.experiment
        training = store.read_manifest(self.folder / store.MANIFEST)["training"]
        facts = {"title": experiment.title or experiment.name, "training": training}
        inputs = (self._recipe, experiment)
        return record(
            self, experiment.name, inputs, lambda: (captions, self.corpus.test), facts, history=self.history()
        )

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
        splits = (split for task in experiment.side_tasks for split in task_photos(self.workspace.data, task))
        side = [([store.digest(photo) for photo in split.photos], split.labels) for split in splits]
        shared = (side, experiment.tasks, experiment.alternate) if side else ()
        return store.fingerprint(self._encoder_key, examples, vectors, settings, *shared)

    @property
    def _fingerprint(self) -> str:
        return store.fingerprint(self._recipe, self.seed)

    def _words(self, caption: str) -> list[str]:
        return readable(caption, self.experiment.text.cleaning, self.experiment.lang)

    def _cached(self, photos: Sequence[Path]) -> Features:
        return Features(cache_key(self._encoder_key, self.experiment.precision), photos)

    def _batches(self, split: str, size: int) -> CaptionBatches:
        drop = self.experiment.text.cleaning == "thesis"
        captions = [
            [self.vocabulary.encode(self._words(c), drop_unknown=drop) for c in example.captions]
            for example in self.corpus.splits[split]
        ]
        return CaptionBatches(self.features(split), captions, size)

    def _train_once(self) -> None:
        if not store.is_finished(self.folder, self._fingerprint):
            with spread.together(self.folder):
                if not store.is_finished(self.folder, self._fingerprint):  # another job may have done it meanwhile
                    self._fit()
            gc.collect()  # compiled steps are held by reference cycles

    def _fit(self) -> None:
        experiment, config = self.experiment, self.experiment.training
        train, validation = self._batches("train", config.batch_size), self._batches("validation", _VALIDATION_BATCH)
        commit, products = _provenance.commit(), devices.number_format(experiment.precision)
        vectors, label = self.vectors, f"{experiment.name}, seed {self.seed}"
        with spread.scope():
            keras.utils.set_random_seed(self.seed)
            decoder = new_decoder(experiment.decoder, vectors.matrix, train.features.shape[-1], products)
            photos = {task: task_photos(self.workspace.data, task) for task in experiment.side_tasks}
            side = tasks.SideTasks(experiment, decoder, photos, self._cached)
            side.before_captions(self.folder / "tasks", label=label, logs=self._logs, seed=self.seed)
            history = fit(
                caption_objective(decoder, config, len(train), experiment.precision),
                train,
                validation,
                self.folder,
                label=label,
                logs=self._logs,
                epochs=config.epochs,
                seed=self.seed,
                patience=config.patience,
                beside=side.beside_captions,
            )
            side.after_captions()
        if not spread.leads():
            return
        store.write_csv(self.folder / "history.csv", history)
        Captioner(decoder, self.vocabulary, (experiment.encoder, self._encoder_key), experiment.search)._save(
            self.folder,
            fingerprint=self._fingerprint,
            text=dataclasses.asdict(experiment.text),
            training={
                "best_epoch": int(history["epoch"][history["val_loss"].idxmin()]),
                "seconds": round(float(history["seconds"].sum()), 1),
                "device": devices.device(),
                "precision": products,
                "vector_coverage": vectors.coverage,
                "side_tasks": side.accuracies,
                "hardware": _provenance.hardware(),
                "commit": commit,
                "finished": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            },
        )
        (self.folder / CHECKPOINT).unlink()
        shutil.rmtree(self.folder / "tasks", ignore_errors=True)
