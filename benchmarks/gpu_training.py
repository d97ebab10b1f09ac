"""One device's side of `make check-gpu`. It takes a precision, or "find" to train nothing, and prints JSON.

Models 1 and 3 learn from generated features as wide as fc2. Models 2 and 4 learn from what a fine-tuned top makes of
generated maps. The top is a small one of VGG16's form, so that the CPU keeps up. Dropout is off, since each kind of
device draws masks of its own.
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd
from keras import layers

from benchmarks import generated
from caplib.config import DecoderConfig, FinetuneConfig, MergeConfig, TrainingConfig, TransformerConfig
from caplib.decoders import new_decoder
from caplib.encoders.networks import new_layers
from caplib.training import devices
from caplib.training.batches import CaptionBatches, PhotoBatches
from caplib.training.classifiers import fit_classifier
from caplib.training.loop import fit
from caplib.training.objectives import caption_objective

PHOTOS, EPOCHS = 128, 3
_WORDS = 8  # in every caption, so that a step compiles once


def train_all(precision: str, scratch: Path) -> dict[str, dict[str, Any]]:
    rng, merge = np.random.default_rng(0), MergeConfig(word_dropout=0)
    arms = [generated.topics_and_captions(PHOTOS, 5, seed) for seed in (0, 1)]  # general, and people

    def features(topics: Any, *shape: int) -> Any:
        centres = np.random.default_rng(0).standard_normal((generated.TOPICS, *shape), "float32")
        return 0.2 * np.maximum(centres[topics] + rng.standard_normal((len(topics), *shape), "float32"), 0)

    def captions(name: str, config: DecoderConfig, inputs: Any, said: Any) -> dict[str, Any]:
        return _train_decoder(config, inputs, said, precision, scratch / name)

    (general, general_said), (people, people_said) = arms
    top, tuning = _fine_tune(features(general, 14, 14, 64), general % 5, precision, scratch / "fine-tuning")

    def tuned(topics: Any) -> Any:
        return np.asarray(top.predict_on_batch(features(topics, 14, 14, 64)), "float32")[:, None, None]

    return {
        "fine-tuning": tuning,
        "model1": captions("model1", merge, features(general, 1, 1, 4096), general_said),
        "model2": captions("model2", merge, tuned(general), general_said),
        "model3": captions("model3", merge, features(people, 1, 1, 4096), people_said),
        "model4": captions("model4", merge, tuned(people), people_said),
        "transformer": captions("transformer", TransformerConfig(dropout=0), features(people, 1, 17, 384), people_said),
    }


def _fine_tune(maps: Any, labels: Any, precision: str, folder: Path) -> tuple[keras.Model, dict[str, Any]]:
    convolutions = [layers.Conv2D(64, 3, padding="same", activation="relu", dtype=devices.policy(precision))]
    stage = [keras.Input(maps.shape[1:]), *convolutions, layers.MaxPooling2D(), layers.Flatten()]
    top = keras.Sequential([*stage, *new_layers(512)])
    classifier = _with_fixed_weights(keras.Sequential([top, layers.Dense(5)]))
    config = replace(FinetuneConfig(), epochs=EPOCHS, learning_rate=1e-2)
    batches = PhotoBatches(maps, labels, config.batch_size)
    history = fit_classifier(classifier, lambda: classifier, batches, batches, config, precision, folder, folder)
    return top, _summary(history, len(maps))


def _train_decoder(config: DecoderConfig, features: Any, said: Any, precision: str, folder: Path) -> dict[str, Any]:
    tokens = [[[generated.START, *words[:_WORDS], generated.END] for words in some] for some in said]
    batches, training = CaptionBatches(features, tokens, 32), TrainingConfig(epochs=EPOCHS)
    decoder = new_decoder(config, generated.word_vectors(), features.shape[-1], devices.number_format(precision))
    objective = caption_objective(_with_fixed_weights(decoder), training, len(batches), precision)
    held_out = CaptionBatches(features, tokens[:6], 32)
    history = fit(objective, batches, held_out, folder, label=folder.name, logs=folder, epochs=EPOCHS, seed=0)
    return _summary(history, len(batches.captions))


def _with_fixed_weights(model: keras.Model) -> keras.Model:
    """NumPy draws them, because a backend's random numbers may depend on the device."""
    rng = np.random.default_rng(0)
    for weight in (each for each in model.trainable_weights if len(each.shape) > 1):
        weight.assign(rng.standard_normal(weight.shape, "float32") / np.sqrt(np.prod(weight.shape[:-1])))
    return model


def _summary(history: pd.DataFrame, examples: int) -> dict[str, Any]:
    """The first epoch compiles, so the rate is that of the others. The history rounds their seconds to a tenth."""
    seconds = max(0.1, history["seconds"][1:].sum())
    return {"losses": history["loss"].round(4).tolist(), "per_second": round((EPOCHS - 1) * examples / seconds)}


if __name__ == "__main__":
    found = {"backend": keras.backend.backend(), "device": devices.device(), "gpu": bool(devices.gpu())}
    if sys.argv[1] != "find":
        with tempfile.TemporaryDirectory() as scratch:
            found |= {
                "precision": devices.number_format(sys.argv[1]),
                "networks": train_all(sys.argv[1], Path(scratch)),
            }
    print(json.dumps(found))
