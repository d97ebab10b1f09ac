"""The training loop, which repeats the step in step.py.

It writes a checkpoint after every epoch, so that a run that is killed and resumed ends exactly as an unbroken one.
"""

import io
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import keras
import numpy as np
import pandas as pd
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from caplib.config.user_code import TERM_PREFIX
from caplib.errors import CaplibError, DivergedError, Setting
from caplib.store import CHECKPOINT
from caplib.training import devices, distribution
from caplib.training.batches import Batch, CaptionBatches, PhotoBatches
from caplib.training.checkpoint import Checkpoint, History, learned
from caplib.training.compiled import Logs, run_steps
from caplib.util.progress import progress


class _Batches(Protocol):
    batch_size: int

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
    section: str = "training",
) -> pd.DataFrame:
    """Train a compiled objective, resuming from `folder` and logging to `logs`, and give its history.

    It is left with the weights of the epoch of least validation loss, or of the last without `keep_best`.
    `validation` may be a function that gives an epoch's "val_loss" and any other figures.
    Objectives `beside` it, which share layers with it, go once through their own batches in each epoch.
    `section` is the part of the settings that holds the batch size.
    Build them all and call this within one `distribution.scope()`.
    """
    objectives = [objective, *(other for other, _ in beside)]
    for each in objectives:
        if not each.optimizer.built:
            each.optimizer.build(each.trainable_variables)
    weights = learned(weight for each in objectives for weight in each.weights)
    checkpoint = Checkpoint(folder / CHECKPOINT, objectives)
    history, best = checkpoint.restore()
    distribution.wait()  # every machine must read the checkpoint before the leader replaces it
    with progress(label, epochs * len(train), "batch", done=len(history) * len(train)) as bar:
        while len(history) < epochs and not (patience and len(history) - _best_epoch(history) >= patience):
            epoch, began = len(history) + 1, time.monotonic()
            # Seeding by the epoch gives a resumed run the same order with nothing to store.
            rng = np.random.default_rng([seed, epoch])
            with _explaining_out_of_memory(label, epoch, section, train.batch_size):
                row = train_epoch(objective, train, rng, beside, bar.update)
                row |= _validate(objective, validation)
            if not math.isfinite(sum(row.values())):
                raise DivergedError(f"{label}: the loss is no longer finite in epoch {epoch}. Lower the learning rate.")
            history.append({"epoch": epoch, **row, "seconds": round(time.monotonic() - began, 3)})
            if keep_best and _best_epoch(history) == epoch:
                best = [weight.numpy() for weight in weights]
            if distribution.leads():
                checkpoint.save(history, best)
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
    if not beside and isinstance(train, CaptionBatches | PhotoBatches):  # nothing needs the weights between steps
        return _means(run_steps(objective, _ticking(train.epoch(rng), tick), training=True))
    others = [(other, len(batches), batches.epoch(rng)) for other, batches in beside]
    logs = []
    for number, batch in enumerate(train.epoch(rng)):
        for other, count, batches in others:  # their steps are spread evenly over the epoch
            for _ in range(number * count // len(train), (number + 1) * count // len(train)):
                run_steps(other, [next(batches)], training=True)
        logs += run_steps(objective, [batch], training=True)
        tick()
    return _means(logs)


def evaluate(objective: keras.Model, batches: _Batches) -> dict[str, float]:
    """Loss and accuracy, without training."""
    rng = np.random.default_rng(0)
    return _means(run_steps(objective, batches.epoch(rng), training=False))


def _ticking(batches: Iterator[Batch], tick: Callable[[], object]) -> Iterator[Batch]:
    for batch in batches:
        yield batch
        tick()


def _validate(objective: keras.Model, validation: _Batches | Callable[[], dict[str, float]]) -> dict[str, float]:
    if callable(validation):
        return validation()
    return {f"val_{name}": value for name, value in evaluate(objective, validation).items()}


@contextmanager
def _explaining_out_of_memory(label: str, epoch: int, section: str, batch_size: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not devices.is_out_of_memory(error):
            raise
        kept = f"The run is saved up to epoch {epoch - 1}, and goes on from there. " if epoch > 1 else ""
        raise CaplibError(
            f"{label}: the {devices.device()} ran out of memory in epoch {epoch}, with a batch size of {batch_size}. "
            f"{kept}Close other programs that use it, or move to a device with more memory, and run this again. Or ",
            Setting(f"{section}.batch_size", max(1, batch_size // 2), verb="pass"),
            ", which trains a new model from epoch 1.",
        ) from error


def _means(logs: Sequence[Logs]) -> dict[str, float]:
    names = ["loss", "accuracy"]
    names += [name for name in logs[0] if name not in names]
    return {name: float(np.mean([log[name] for log in logs])) for name in names}


def _best_epoch(history: History) -> int:
    return int(min(history, key=lambda row: row["val_loss"])["epoch"]) if history else 0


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
