"""One experiment with one seed."""

import dataclasses
import gc
import time
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import pandas as pd

from caplib import _provenance, store
from caplib.captioner import Captioner
from caplib.compute import devices, spread
from caplib.config import Experiment, SearchConfig
from caplib.data.examples import ImageId, photos_of
from caplib.decoders import MergeDecoder
from caplib.encoders.cache import Features
from caplib.encoders.weights import cache_key
from caplib.runs.features import encoder_key, extract_features
from caplib.runs.recording import record
from caplib.text import Vocabulary, clean
from caplib.training.batches import CaptionBatches
from caplib.training.loop import CHECKPOINT, fit, log_to_tensorboard
from caplib.training.objectives import caption_objective
from caplib.vectors.glove import WordVectors, vectors_file, word_vectors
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
        text = self.experiment.text
        return Vocabulary.fit((clean(c, text.cleaning) for e in self.corpus.train for c in e.captions), text.min_count)

    @cached_property
    def vectors(self) -> WordVectors:
        return word_vectors(vectors_file(self.workspace.data, self.experiment.text.vectors), self.vocabulary)

    @cached_property
    def folder(self) -> Path:
        """Where the model is kept. Its name is a fingerprint, so other settings never overwrite it."""
        return store.home() / "models" / f"{self.experiment.corpus}-seed{self.seed}-{self._fingerprint}"

    def features(self, split: str) -> Features:
        """The features of "train", "validation" or "test"."""
        extract_features(self.workspace, [self.experiment])
        return Features(cache_key(self._encoder_key, self.experiment.precision), photos_of(self.corpus.splits[split]))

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
        vectors = store.digest(vectors_file(self.workspace.data, experiment.text.vectors))
        settings = (experiment.precision, experiment.text, experiment.decoder, experiment.training)
        return store.fingerprint(self._encoder_key, examples, vectors, settings)

    @property
    def _fingerprint(self) -> str:
        return store.fingerprint(self._recipe, self.seed)

    def _batches(self, split: str, size: int) -> CaptionBatches:
        cleaning = self.experiment.text.cleaning
        captions = [
            [self.vocabulary.encode(clean(c, cleaning), drop_unknown=cleaning == "thesis") for c in example.captions]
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
        with spread.scope():
            keras.utils.set_random_seed(self.seed)
            decoder = MergeDecoder(experiment.decoder, self.vectors.matrix, train.features.shape[-1], products)
            history = fit(
                caption_objective(decoder, config, len(train), experiment.precision),
                train,
                validation,
                self.folder,
                label=f"{experiment.name}, seed {self.seed}",
                logs=self._logs,
                epochs=config.epochs,
                seed=self.seed,
                patience=config.patience,
            )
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
                "hardware": _provenance.hardware(),
                "commit": commit,
                "finished": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            },
        )
        (self.folder / CHECKPOINT).unlink()
