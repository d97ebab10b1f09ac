"""Training a classifier as the thesis fine-tunes its encoder: SGD with momentum, keeping the last epoch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import pandas as pd

from caplib.config import FinetuneConfig
from caplib.training import devices, distribution
from caplib.training.batches import PhotoBatches
from caplib.training.loop import fit
from caplib.training.objectives import CrossEntropy


def fit_classifier(
    classifier: keras.Model,
    build_again: Callable[[], keras.Model],
    train: PhotoBatches,
    test: PhotoBatches,
    config: FinetuneConfig,
    precision: str,
    folder: Path,
    logs: Path,
) -> pd.DataFrame:
    """Leaves the weights in `classifier`. Several devices train a copy, which `build_again` makes."""
    with distribution.scope():
        shared = classifier if distribution.replicas() == 1 else build_again()
        objective = CrossEntropy(shared, devices.policy(precision))
        rate = keras.optimizers.schedules.InverseTimeDecay(config.learning_rate, 1, config.decay)  # the old `decay=`
        objective.compile(optimizer=keras.optimizers.SGD(rate, momentum=config.momentum), jit_compile=devices.on_jax())
        options: dict[str, Any] = {"epochs": config.epochs, "seed": config.seed, "keep_best": False}
        history = fit(objective, train, test, folder, label="Fine-tuning", logs=logs, **options)
    classifier.set_weights(shared.get_weights())
    return history
