"""Training classifiers: to fine-tune an encoder, and as side tasks that share the attention decoder's convolutions.

Fine-tuning follows the thesis: SGD with momentum, keeping the last epoch unless `patience` is set.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import pandas as pd
from keras import layers

from caplib.config import Experiment, FinetuneConfig, TasksConfig
from caplib.data.examples import Labelled
from caplib.training import devices, distribution
from caplib.training.batches import PhotoBatches
from caplib.training.loop import evaluate, fit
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
        objective.compile(
            optimizer=keras.optimizers.SGD(rate, momentum=config.momentum), jit_compile=devices.uses_xla()
        )
        options: dict[str, Any] = {"epochs": config.epochs, "seed": config.seed}
        options |= {"patience": config.patience, "keep_best": config.patience > 0}
        history = fit(objective, train, test, folder, label="Fine-tuning", logs=logs, section="finetune", **options)
    classifier.set_weights(shared.get_weights())
    return history


class _Task(NamedTuple):
    objective: CrossEntropy
    train: PhotoBatches
    test: PhotoBatches


def head(config: TasksConfig, classes: int) -> keras.Sequential:
    """From the shared maps (B, H, W, filters) to a logit for each class."""
    hidden = [(layers.Dense(config.width, activation="relu"), layers.Dropout(config.dropout)) for _ in range(2)]
    return keras.Sequential([layers.GlobalAveragePooling2D(), *hidden[0], *hidden[1], layers.Dense(classes)])


class SideTasks:
    """An experiment's side tasks, of which there may be none. `photos` has each one's training and test sets.

    `accuracies` holds each task's share of test photos right: "learned" after its own epochs, "before" and "after"
    the captions' training, and "chance". The test photos are only watched, and choose nothing.
    """

    def __init__(
        self,
        experiment: Experiment,
        decoder: keras.Model,
        photos: Mapping[str, Sequence[Labelled]],
        features: Callable[[Sequence[Path]], Any],
    ) -> None:
        self._experiment, self._tasks = experiment, dict[str, _Task]()
        self.accuracies = {name: {"chance": 1 / len(sets[0].classes)} for name, sets in photos.items()}
        for name, sets in photos.items():
            train, test = (PhotoBatches(features(s.photos), s.labels, experiment.training.batch_size) for s in sets)
            classifier = keras.Sequential([decoder.shared, head(experiment.tasks, len(sets[0].classes))])
            classifier.build((None, *train.features.shape[1:]))
            objective = CrossEntropy(classifier)
            objective.compile(keras.optimizers.Adam(experiment.training.learning_rate), jit_compile=devices.uses_xla())
            self._tasks[name] = _Task(objective, train, test)

    def before_captions(self, folder: Path, *, label: str, logs: Path, seed: int) -> None:
        """In sequence, train each task in turn. Its checkpoint must stay in `folder` until the captions are done."""
        for name, task in self._tasks.items():
            if not self._experiment.alternate:
                options: dict[str, Any] = {"epochs": self._experiment.tasks.epochs, "seed": seed, "keep_best": False}
                history = fit(*task, folder / name, label=f"{label}, {name}", logs=logs / name, **options)
                self.accuracies[name]["learned"] = float(history["val_accuracy"].iloc[-1])
        self._measure("before")

    @property
    def beside_captions(self) -> list[tuple[keras.Model, PhotoBatches]]:
        return [(task.objective, task.train) for task in self._tasks.values() if self._experiment.alternate]

    def after_captions(self) -> None:
        self._measure("after")

    def _measure(self, moment: str) -> None:
        for name, task in self._tasks.items():
            self.accuracies[name][moment] = evaluate(task.objective, task.test)["accuracy"]
