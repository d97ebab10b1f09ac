"""Fine-tuning an encoder to tell kinds of people apart."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd

from caplib import store
from caplib.training import devices, distribution
from caplib.config import Experiment
from caplib.data.examples import Labelled
from caplib.encoders import cache, saved
from caplib.encoders.networks import Encoder, tunable_encoder
from caplib.encoders.specs import plain_key
from caplib.training.batches import PhotoBatches
from caplib.training.loop import CHECKPOINT, fit, log_to_tensorboard
from caplib.training.objectives import CrossEntropy


def tuned_key(experiment: Experiment, train: Labelled, test: Labelled) -> str:
    recipe = (plain_key(experiment.encoder), experiment.finetune, experiment.precision, [train.content, test.content])
    return f"{experiment.encoder}-people-{store.fingerprint(*recipe)}"


def fine_tune(experiment: Experiment, train: Labelled, test: Labelled, logs: Path) -> dict[str, Any]:
    """Fine-tune unless that is done, and give the manifest: settings, history and the confusion matrix on `test`.

    As in the thesis the last epoch is kept, so `test` is only watched and chooses nothing.
    """
    key = tuned_key(experiment, train, test)
    folder = saved.folder_of(key)
    if not store.is_finished(folder, key):
        with distribution.together(folder):
            if not store.is_finished(folder, key):  # another job may have done it while this one waited
                _fine_tune(experiment, key, train, test, logs)
    manifest = store.read_manifest(folder / store.MANIFEST)
    log_to_tensorboard(logs, manifest["history"])
    return manifest


def _fine_tune(experiment: Experiment, key: str, train: Labelled, test: Labelled, logs: Path) -> None:
    config, folder = experiment.finetune, saved.folder_of(key)
    encoder, classifier = _classifier(experiment, key, len(train.classes))
    # The trunk never changes, so it sees each picture once instead of once an epoch.
    cache.extract([encoder.trunk_only], [*train.photos, *test.photos])
    training, held_out = (
        PhotoBatches(cache.Features(encoder.trunk_only.cache_key, split.photos), split.labels, config.batch_size)
        for split in (train, test)
    )
    with distribution.scope():
        shared = classifier if distribution.replicas() == 1 else _classifier(experiment, key, len(train.classes))[1]
        history = _fit(experiment, shared, training, held_out, folder, logs)
    classifier.set_weights(shared.get_weights())
    if not distribution.leads():
        return
    store.write_weights(folder / saved.WEIGHTS, classifier.get_layer("top"))
    store.finish(
        folder,
        fingerprint=key,
        encoder=experiment.encoder,
        settings=config,
        classes=train.classes,
        pictures={"train": len(train.photos), "test": len(test.photos)},
        history=history.to_dict("records"),
        confusion=_confusion(classifier, held_out, len(test.classes)),
        device=devices.device(),
        precision=devices.number_format(experiment.precision),
    )
    (folder / CHECKPOINT).unlink()


def _classifier(experiment: Experiment, key: str, classes: int) -> tuple[Encoder, keras.Model]:
    """An untrained encoder, and its top under a layer that gives each class a logit."""
    keras.utils.set_random_seed(experiment.finetune.seed)
    encoder = tunable_encoder(experiment.encoder, key, experiment.finetune.width, experiment.precision)
    assert encoder.top is not None
    for layer in encoder.top.layers[0].layers:  # the convolutions, which are nearly all the work
        layer.dtype_policy = devices.policy(experiment.precision)
    return encoder, keras.Sequential([encoder.top, keras.layers.Dense(classes, name="classes")])


def _fit(
    experiment: Experiment, classifier: keras.Model, train: PhotoBatches, test: PhotoBatches, folder: Path, logs: Path
) -> pd.DataFrame:
    config = experiment.finetune
    objective = CrossEntropy(classifier, devices.policy(experiment.precision))
    rate = keras.optimizers.schedules.InverseTimeDecay(config.learning_rate, 1, config.decay)  # the old `decay=`
    objective.compile(optimizer=keras.optimizers.SGD(rate, momentum=config.momentum), jit_compile=devices.on_jax())
    options: dict[str, Any] = {"epochs": config.epochs, "seed": config.seed, "keep_best": False}
    return fit(objective, train, test, folder, label="Fine-tuning", logs=logs, **options)


def _confusion(classifier: keras.Model, test: PhotoBatches, classes: int) -> list[list[int]]:
    starts = range(0, len(test.labels), test.batch_size)
    logits = np.concatenate([classifier.predict_on_batch(test.features[at : at + test.batch_size]) for at in starts])
    confusion = np.zeros((classes, classes), int)
    np.add.at(confusion, (test.labels, logits.argmax(axis=1)), 1)
    return confusion.tolist()
