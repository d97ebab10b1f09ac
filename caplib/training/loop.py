"""The training loop, which repeats the step in step.py.

It writes a checkpoint after every epoch, so that a run that is killed and resumed ends exactly as an unbroken one.
"""

import io
import json
import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol
from zipfile import BadZipFile

import keras
import numpy as np
import pandas as pd
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from caplib import store
from caplib.config.user_code import TERM_PREFIX
from caplib.errors import DivergedError, InputWarning
from caplib.store import CHECKPOINT
from caplib.training import distribution
from caplib.training.batches import Batch
from caplib.training.compiled import Logs, run_step
from caplib.util.progress import progress

History = list[dict[str, float]]


class _Batches(Protocol):
    def __len__(self) -> int: ...
    def epoch(self, rng: np.random.Generator) -> Iterator[Batch]: ...


def fit(
    objective: keras.Model,
    train: _Batches,
    validation: _Batches | Callable[[], dict[str, float]],
    folder: Path,
    *,
    label: str,
    logs: Path,
    epochs: int,
    seed: int,
    patience: int = 0,
    keep_best: bool = True,
    beside: Sequence[tuple[keras.Model, _Batches]] = (),
) -> pd.DataFrame:
    """Train a compiled objective, resuming from `folder` and logging to `logs`, and give its history.

    It is left with the weights of the epoch of least validation loss, or of the last without `keep_best`.
    `validation` may be a function that gives an epoch's "val_loss" and any other figures.
    Objectives `beside` it, which share layers with it, go once through their own batches in each epoch.
    Build them all and call this within one `distribution.scope()`.
    """
    objectives = [objective, *(other for other, _ in beside)]
    for each in objectives:
        if not each.optimizer.built:
            each.optimizer.build(each.trainable_variables)
    weights = _distinct(weight for each in objectives for weight in each.weights)
    # Dropout's random state is among the variables.
    variables = _distinct(v for each in objectives for v in (*each.variables, *each.optimizer.variables))
    history, best = _restore(folder / CHECKPOINT, variables)
    distribution.wait()  # every machine must read the checkpoint before the leader replaces it
    with progress(label, epochs * len(train), "batch", done=len(history) * len(train)) as bar:
        while len(history) < epochs and not (patience and len(history) - _best_epoch(history) >= patience):
            epoch, began = len(history) + 1, time.monotonic()
            # Seeding by the epoch gives a resumed run the same order with nothing to store.
            row = train_epoch(objective, train, np.random.default_rng([seed, epoch]), beside, bar.update)
            row |= _validate(objective, validation)
            if not math.isfinite(sum(row.values())):
                raise DivergedError(f"{label}: the loss is no longer finite in epoch {epoch}. Lower the learning rate.")
            history.append({"epoch": epoch, **row, "seconds": round(time.monotonic() - began, 1)})
            if keep_best and _best_epoch(history) == epoch:
                best = [weight.numpy() for weight in weights]
            if distribution.leads():
                _save(folder / CHECKPOINT, variables, history, best)
            log_to_tensorboard(logs, history)
            bar.set_postfix_str(f"epoch {epoch}, val_loss {row['val_loss']:.3f}", refresh=False)
        bar.total = bar.n  # an early stop is complete too
    if keep_best:
        for weight, value in zip(weights, best, strict=True):
            weight.assign(value)
    return pd.DataFrame(history)


def train_epoch(
    objective: keras.Model,
    train: _Batches,
    rng: np.random.Generator,
    beside: Sequence[tuple[keras.Model, _Batches]] = (),
    tick: Callable[[], object] = lambda: None,
) -> dict[str, float]:
    """Take a step on each batch. Gives the mean loss and accuracy."""
    others = [(other, len(batches), batches.epoch(rng)) for other, batches in beside]
    logs = []
    for number, batch in enumerate(train.epoch(rng)):
        for other, count, batches in others:  # their steps are spread evenly over the epoch
            for _ in range(number * count // len(train), (number + 1) * count // len(train)):
                run_step(other, next(batches), training=True)
        logs.append(run_step(objective, batch, training=True))
        tick()
    return _means(logs)


def evaluate(objective: keras.Model, batches: _Batches) -> dict[str, float]:
    """Loss and accuracy, without training."""
    rng = np.random.default_rng(0)
    return _means([run_step(objective, batch, training=False) for batch in batches.epoch(rng)])


def _validate(objective: keras.Model, validation: _Batches | Callable[[], dict[str, float]]) -> dict[str, float]:
    if callable(validation):
        return validation()
    return {f"val_{name}": value for name, value in evaluate(objective, validation).items()}


def _distinct(variables: Iterable[Any]) -> list[Any]:
    return list({id(variable): variable for variable in variables}.values())


def _means(logs: Sequence[Logs]) -> dict[str, float]:
    names = ["loss", "accuracy"]
    names += [name for name in logs[0] if name not in names]
    return {name: float(np.mean([log[name] for log in logs])) for name in names}


def _best_epoch(history: History) -> int:
    return int(min(history, key=lambda row: row["val_loss"])["epoch"]) if history else 0


def _save(path: Path, variables: list[Any], history: History, best: list[Any]) -> None:
    arrays = {f"now{n}": variable.numpy() for n, variable in enumerate(variables)}
    arrays |= {f"best{n}": weights for n, weights in enumerate(best)}
    with store.atomic(path) as scratch:
        np.savez(scratch, history=json.dumps(history), kept=len(best), **arrays)


def _restore(path: Path, variables: list[Any]) -> tuple[History, list[Any]]:
    if not path.exists():
        return [], []
    try:  # all is read, which tests the archive's checksums, before any variable changes
        with path.open("rb") as file, np.load(file) as saved:
            history = json.loads(str(saved["history"]))
            now = [saved[f"now{n}"] for n in range(len(variables))]
            best = [saved[f"best{n}"] for n in range(saved["kept"])]
    except (BadZipFile, EOFError, KeyError, OSError, ValueError):
        warnings.warn(f"{path} is damaged, so this training starts again from epoch 1.", InputWarning, stacklevel=1)
        return [], []
    for variable, value in zip(variables, now, strict=True):
        variable.assign(value)
    return history, best


def log_to_tensorboard(folder: Path, history: History) -> None:
    """Write the log anew from the history, so that a kill leaves no epoch out and none twice."""
    if not distribution.leads():
        return
    for split, prefix in (("train", ""), ("validation", "val_")):
        content = io.BytesIO()  # TensorBoard's own writer meets a full disk with a traceback
        log, now = RecordWriter(content), time.time()
        log.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
        for row in history:
            terms = [name for name in row if name.startswith(TERM_PREFIX)]
            for name in ("loss", "accuracy", "reward", *terms):
                if prefix + name in row:
                    summary = scalar_pb(name, row[prefix + name])
                    log.write(Event(wall_time=now, step=int(row["epoch"]), summary=summary).SerializeToString())
        for stale in (folder / split).glob("events.*"):
            stale.unlink()
        (folder / split).mkdir(parents=True, exist_ok=True)
        (folder / split / f"events.out.tfevents.{now:.6f}").write_bytes(content.getvalue())
