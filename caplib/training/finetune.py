"""Fine-tuning an encoder to tell kinds of people apart."""

from pathlib import Path
from typing import Any

import keras
import numpy as np

from caplib import store
from caplib.compute import devices
from caplib.config import Experiment
from caplib.data.cifar import Labelled
from caplib.encoders import cache, saved
from caplib.encoders.networks import tunable_encoder
from caplib.encoders.weights import plain_key
from caplib.training.batches import PhotoBatches
from caplib.training.loop import CHECKPOINT, fit, log_to_tensorboard
from caplib.training.objectives import CrossEntropy

__all__: list[str] = []


def tuned_key(experiment: Experiment, train: Labelled, test: Labelled) -> str:
    pictures = [([store.digest(photo) for photo in split.photos], split.labels) for split in (train, test)]
    recipe = (plain_key(experiment.encoder), experiment.finetune, experiment.precision, pictures)
    return f"{experiment.encoder}-people-{store.fingerprint(*recipe)}"


def fine_tune(experiment: Experiment, train: Labelled, test: Labelled, logs: Path) -> dict[str, Any]:
    """Fine-tune unless that is done, and give the manifest: settings, history and the confusion matrix on `test`.

    As in the thesis the last epoch is kept, so `test` is only watched and chooses nothing.
    """
    key, name, config = tuned_key(experiment, train, test), experiment.encoder, experiment.finetune
    folder = saved.folder_of(key)
    with store.locked(folder):
        if not store.is_finished(folder, key):
            facts = _fit(experiment, key, train, test, logs)
            store.write_manifest(folder / store.MANIFEST, fingerprint=key, encoder=name, settings=config, **facts)
            (folder / CHECKPOINT).unlink()
    manifest = store.read_manifest(folder / store.MANIFEST)
    log_to_tensorboard(logs, manifest["history"])
    return manifest


def _fit(experiment: Experiment, key: str, train: Labelled, test: Labelled, logs: Path) -> dict[str, Any]:
    config, folder = experiment.finetune, saved.folder_of(key)
    keras.utils.set_random_seed(config.seed)
    encoder = tunable_encoder(experiment.encoder, key, config.width, experiment.precision)
    assert encoder.top is not None
    # The trunk never changes, so it sees each picture once instead of once an epoch.
    cache.extract([encoder.trunk_only], [*train.photos, *test.photos])
    training, held_out = (cache.Features(encoder.trunk_only.cache_key, split.photos) for split in (train, test))

    classifier = keras.Sequential([encoder.top, keras.layers.Dense(len(train.classes), name="classes")])
    for layer in encoder.top.layers[0].layers:  # the convolutions, which are nearly all the work
        layer.dtype_policy = devices.policy(experiment.precision)
    objective = CrossEntropy(classifier, devices.policy(experiment.precision))
    rate = keras.optimizers.schedules.InverseTimeDecay(config.learning_rate, 1, config.decay)  # the old `decay=`
    optimizer = keras.optimizers.SGD(rate, momentum=config.momentum)
    objective.compile(optimizer=optimizer, jit_compile=devices.on_jax())
    history = fit(
        objective,
        PhotoBatches(training, train.labels, config.batch_size),
        PhotoBatches(held_out, test.labels, config.batch_size),
        folder,
        label="Fine-tuning",
        logs=logs,
        epochs=config.epochs,
        seed=config.seed,
        keep_best=False,
    )
    with store.atomic(folder / saved.WEIGHTS) as scratch:
        encoder.top.save_weights(scratch)

    starts = range(0, len(held_out), config.batch_size)
    logits = np.concatenate([objective.predict_on_batch(held_out[at : at + config.batch_size]) for at in starts])
    confusion = np.zeros((len(test.classes),) * 2, int)
    np.add.at(confusion, (np.array(test.labels), logits.argmax(axis=1)), 1)
    return {
        "classes": train.classes,
        "pictures": {"train": len(train.photos), "test": len(test.photos)},
        "history": history.to_dict("records"),
        "confusion": confusion.tolist(),
        "device": devices.device(),
        "precision": devices.number_format(experiment.precision),
    }
