"""Fine-tuning an encoder to tell kinds of people apart."""

from pathlib import Path
from typing import Any

import keras
import numpy as np

from caplib import store
from caplib.config import FinetuneConfig
from caplib.data.cifar import Labelled
from caplib.encoders import cache, saved
from caplib.encoders.networks import tunable_encoder
from caplib.encoders.weights import plain_key
from caplib.training.batches import PhotoBatches
from caplib.training.loop import CHECKPOINT, device, fit, log_to_tensorboard
from caplib.training.objectives import CrossEntropy

__all__: list[str] = []


def tuned_key(name: str, config: FinetuneConfig, train: Labelled, test: Labelled) -> str:
    pictures = [([store.digest(photo) for photo in split.photos], split.labels) for split in (train, test)]
    return f"{name}-people-{store.fingerprint(plain_key(name), config, pictures)}"


def fine_tune(name: str, config: FinetuneConfig, train: Labelled, test: Labelled, logs: Path) -> dict[str, Any]:
    """Fine-tune unless that is done, and give the manifest: settings, history and the confusion matrix on `test`.

    As in the thesis the last epoch is kept, so `test` is only watched and chooses nothing.
    """
    key = tuned_key(name, config, train, test)
    folder = saved.folder_of(key)
    with store.locked(folder):
        if not store.is_finished(folder, key):
            facts = _fit(name, key, config, train, test, logs)
            store.write_manifest(folder / store.MANIFEST, fingerprint=key, encoder=name, settings=config, **facts)
            (folder / CHECKPOINT).unlink()
    manifest = store.read_manifest(folder / store.MANIFEST)
    log_to_tensorboard(logs, manifest["history"])
    return manifest


def _fit(name: str, key: str, config: FinetuneConfig, train: Labelled, test: Labelled, logs: Path) -> dict[str, Any]:
    keras.utils.set_random_seed(config.seed)
    encoder, folder = tunable_encoder(name, key, config.width), saved.folder_of(key)
    assert encoder.top is not None
    # The trunk never changes, so it sees each picture once instead of once an epoch.
    cache.extract([encoder.trunk_only], [*train.photos, *test.photos])
    training, held_out = (cache.Features(encoder.trunk_only.key, split.photos) for split in (train, test))

    classifier = keras.Sequential([encoder.top, keras.layers.Dense(len(train.classes), name="classes")])
    objective = CrossEntropy(classifier)
    rate = keras.optimizers.schedules.InverseTimeDecay(config.learning_rate, 1, config.decay)  # the old `decay=`
    optimizer = keras.optimizers.SGD(rate, momentum=config.momentum)
    objective.compile(optimizer=optimizer, jit_compile=keras.backend.backend() == "jax")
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
        "device": device(),
    }
