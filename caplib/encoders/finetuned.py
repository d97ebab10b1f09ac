"""Encoders that are fine-tuned to tell kinds of people apart."""

from pathlib import Path
from typing import Any

import caplib.training.devices  # noqa: F401  (loads Keras, so it comes first)

# isort: split
import keras
import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix

from caplib import store
from caplib.config import Experiment
from caplib.config.sharing import without_path
from caplib.data.examples import Labelled
from caplib.encoders import cache, loading, winograd
from caplib.encoders.encoder import Encoder
from caplib.encoders.specs import encoder_spec
from caplib.training import devices, jobs
from caplib.training.batches import PhotoBatches
from caplib.training.classifiers import fit_classifier
from caplib.training.loop import CHECKPOINT, log_to_tensorboard
from caplib.versions.library import code_of
from caplib.versions.reuse import folder_for, say_why_again


def tuned_key(experiment: Experiment, train: Labelled, test: Labelled) -> str:
    """The name of the fine-tuned encoder's folder, and of its features."""
    base = _base_folder(experiment, train, test)
    return folder_for(base, code_of("train"), lambda folder: store.is_finished(folder, folder.name)).name


def _base_folder(experiment: Experiment, train: Labelled, test: Labelled) -> Path:
    spec = encoder_spec(experiment.encoder)
    recipe = (spec.key, experiment.finetune, experiment.precision, [train.content, test.content])
    return loading.folder_of(f"{spec.prefix}-people-{store.fingerprint(*recipe)}")


def fine_tune(experiment: Experiment, train: Labelled, test: Labelled, logs: Path) -> dict[str, Any]:
    """Fine-tune unless that is done, and give the manifest: settings, history and the confusion matrix on `test`.

    As in the thesis the last epoch is kept, so `test` is only watched, unless `finetune.patience` is set.
    """
    key, config = tuned_key(experiment, train, test), experiment.finetune
    folder, code = loading.folder_of(key), code_of("train")

    def fitted() -> tuple[keras.Model, pd.DataFrame, PhotoBatches]:
        say_why_again("The encoder is fine-tuned again", _base_folder(experiment, train, test), code)
        encoder, classifier = _classifier(experiment, key, len(train.classes))
        # The trunk never changes, so it sees each picture once instead of once an epoch.
        cache.extract([encoder.trunk_only], [*train.photos, *test.photos])
        training, held_out = (
            PhotoBatches(cache.Features(encoder.trunk_only.cache_key, split.photos), split.labels, config.batch_size)
            for split in (train, test)
        )

        def another() -> keras.Model:
            return _classifier(experiment, key, len(train.classes))[1]

        history = fit_classifier(classifier, another, training, held_out, config, experiment.precision, folder, logs)
        return classifier, history, held_out

    def save(found: tuple[keras.Model, pd.DataFrame, PhotoBatches]) -> None:
        classifier, history, held_out = found
        store.write_weights(folder / loading.WEIGHTS, classifier.get_layer("top"))
        store.finish(
            folder,
            fingerprint=key,
            code=code,
            encoder=without_path(experiment.encoder),
            settings=config,
            classes=train.classes,
            pictures={"train": len(train.photos), "test": len(test.photos)},
            history=history.to_dict("records"),
            confusion=_confusion(classifier, held_out, len(test.classes)),
            device=devices.device(),
            precision=devices.number_format(experiment.precision),
        )
        (folder / CHECKPOINT).unlink()

    jobs.train_once(folder, key, fitted, save)
    manifest = store.read_manifest(folder / store.MANIFEST)
    log_to_tensorboard(logs, manifest["history"])
    return manifest


def _classifier(experiment: Experiment, key: str, classes: int) -> tuple[Encoder, keras.Model]:
    """An untrained encoder, and its top under a layer that gives each class a logit."""
    keras.utils.set_random_seed(experiment.finetune.seed)
    encoder = loading.tunable_encoder(experiment.encoder, key, experiment.finetune.width, experiment.precision)
    assert encoder.top is not None
    for layer in encoder.tuned_convolutions:  # which are nearly all the work
        layer.dtype_policy = devices.policy(experiment.precision)
        if winograd.is_faster(layer, layer.compute_dtype):
            layer.convolution_op = winograd.convolve
    return encoder, keras.Sequential([encoder.top, keras.layers.Dense(classes, name="classes")])


def _confusion(classifier: keras.Model, test: PhotoBatches, classes: int) -> list[list[int]]:
    starts = range(0, len(test.labels), test.batch_size)
    logits = np.concatenate([classifier.predict_on_batch(test.features[at : at + test.batch_size]) for at in starts])
    return confusion_matrix(test.labels, logits.argmax(axis=1), labels=range(classes)).tolist()
