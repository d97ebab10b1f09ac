"""What each hand-made replacement for a Keras layer gains on a whole training step. Writes layers.json.

`python -m benchmarks.layers` builds each decoder at the `mini` sizes with all of caplib's replacements, and again with
Keras's own code in the place of each. The builds take turns, a step each, on one core, and the process's CPU time is
counted. Every second turn runs them in the opposite order. A gain is the median over the turns of Keras's time over
caplib's, less one. caplib keeps the replacements that gain 10% somewhere.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

if hasattr(os, "sched_setaffinity"):  # before TensorFlow counts the cores
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import keras
import numpy as np
from keras import layers, ops

from caplib import host, store
from caplib.config import Experiment
from caplib.decoders import AttentionDecoder, MergeDecoder, TransformerDecoder
from caplib.store import provenance
from caplib.studies import arabic, modern, people
from caplib.training import devices, objectives
from caplib.training.steps import step_of

Tensor = Any
_TURNS = 12  # the whole run then takes under four minutes, most of it to compile


class Case(NamedTuple):
    network: type
    experiment: Experiment
    features: tuple[int, int, int]
    word_vectors: tuple[int, int]
    tokens: int  # in a usual caption, once padded
    steps: int  # in an epoch. Their number decides whether XLA compiles the step
    replacements: tuple[str, ...]
    repeats: int = 1  # a short step needs more turns


_COMMON = ("HashedDropout", "MixedDense", "all 16-bit layers")
CASES = {
    "merge": Case(
        MergeDecoder, people.SIZES["mini"], (1, 1, 1024), (1200, 50), 12, 313, (*_COMMON, "FastLSTM"), repeats=20
    ),
    "attention": Case(
        AttentionDecoder,
        arabic.SIZES["mini"],
        (4, 4, 2048),
        (2400, 100),
        10,
        282,
        (*_COMMON, "MixedConv", "FastLSTM"),
    ),
    "transformer": Case(
        TransformerDecoder,
        modern.SIZES["mini"],
        (1, 65, 384),
        (3500, 256),
        12,
        742,
        (*_COMMON, "affine"),
    ),
}


class KerasDense(layers.Dense):
    """Keras's layer under a mixed policy, on rows as the replacement is. It hands on the type that it was given."""

    def __init__(self, units: int, precision: str = "float32", **options: Any) -> None:
        super().__init__(units, dtype=devices.policy(precision), autocast=False, **options)

    def call(self, inputs: Tensor) -> Tensor:
        rows = ops.cast(ops.reshape(inputs, (-1, inputs.shape[-1])), self.compute_dtype)
        outputs = ops.matmul(rows, ops.cast(self.kernel, rows.dtype)) + ops.cast(self.bias, rows.dtype)
        return ops.cast(ops.reshape(self.activation(outputs), (*ops.shape(inputs)[:-1], self.units)), inputs.dtype)


def keras_convolution(filters: int, precision: str = "float32") -> keras.Layer:
    return layers.Conv2D(filters, 3, padding="same", dtype=devices.policy(precision))


def keras_affine(inputs: Tensor, kernel: Tensor, bias: Tensor, precision: str) -> Tensor:
    rows = ops.cast(ops.reshape(inputs, (-1, kernel.shape[0])), precision)
    outputs = ops.cast(ops.matmul(rows, ops.cast(kernel, precision)), "float32") + ops.cast(bias, "float32")
    return ops.reshape(outputs, (*ops.shape(inputs)[:-1], kernel.shape[1]))


def in_float32(loss: Callable[..., Tensor], logits: Tensor, *others: Any) -> Tensor:
    return loss(ops.cast(logits, "float32"), *others)


_SIXTEEN_BITS = {"MixedDense": KerasDense, "MixedConv": keras_convolution, "affine": keras_affine}
# For each replacement, the names that change in a decoder's module or the objective's when Keras's own is used.
KERAS_WAY: dict[str, dict[str, Any]] = {
    "FastLSTM": {"FastLSTM": layers.LSTM},
    "HashedDropout": {"HashedDropout": layers.Dropout},
    **{name: {name: plain} for name, plain in _SIXTEEN_BITS.items()},
    "all 16-bit layers": _SIXTEEN_BITS | {"cross_entropy": partial(in_float32, objectives.cross_entropy)},
}


def training_step(case: Case, precision: str, replaced: str | None) -> Callable[[], float]:
    """A compiled step that gives its loss. For "all 16-bit layers", the whole decoder is under Keras's mixed policy."""
    rng, size = np.random.default_rng(0), case.experiment.training.batch_size
    features = rng.normal(size=(size, *case.features)).astype("float32")
    tokens = rng.integers(1, case.word_vectors[0], (size, case.tokens + 1), "int32")
    batch = (features, tokens[:, :-1]), tokens[:, 1:], np.full((size, case.tokens), 1 / tokens[:, 1:].size, "float32")
    with ExitStack() as stack:
        for module in (sys.modules[case.network.__module__], objectives):
            for name, plain in KERAS_WAY.get(replaced or "", {}).items():
                if hasattr(module, name):
                    stack.enter_context(mock.patch.object(module, name, plain))
        if replaced == "all 16-bit layers":
            keras.config.set_dtype_policy(devices.policy(precision))
            stack.callback(keras.config.set_dtype_policy, "float32")
        keras.utils.set_random_seed(0)
        vectors = rng.normal(size=case.word_vectors).astype("float32")
        decoder = case.network(case.experiment.decoder, vectors, case.features[-1], precision)
        objective = objectives.caption_objective(decoder, case.experiment.training, case.steps, precision)
        (step := step_of(objective, training=True))(batch)  # compiles
    return lambda: float(step(batch)["loss"])


def measure(case: Case, precision: str, turns: int) -> dict[str, Any]:
    began = time.process_time()
    steps = {name: training_step(case, precision, name) for name in (None, *case.replacements)}
    seconds: dict[str | None, list[float]] = {name: [] for name in steps}
    first_losses = [step() for step in steps.values()]
    build_seconds = round(time.process_time() - began)
    if np.ptp(first_losses) > 0.05 * first_losses[0]:
        raise SystemExit(f"The builds of {case.network.__name__} do not compute the same loss: {first_losses}")
    turns *= case.repeats
    for turn in range(turns):
        for name, step in reversed(steps.items()) if turn % 2 else steps.items():
            began = time.process_time()
            step()
            seconds[name].append(time.process_time() - began)
    found: dict[str, Any] = {"step_ms": round(1000 * statistics.median(seconds[None]), 1)}
    found |= {"build_seconds": build_seconds, "turn_seconds": round(sum(map(sum, seconds.values())) / turns, 2)}
    for name in case.replacements:
        low, middle, high = np.percentile(np.divide(seconds[name], seconds[None]) - 1, (25, 50, 75)).round(3).tolist()
        keras_ms = round(1000 * statistics.median(seconds[name]), 1)
        found[name] = {"keras_step_ms": keras_ms, "gain": middle, "quartiles": [low, high]}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=_TURNS, help=f"timed steps of each build (default {_TURNS})")
    turns = parser.parse_args().turns
    if turns < 1:
        parser.error("--turns must be at least 1")
    precision = devices.number_format("auto")
    found: dict[str, Any] = {"hardware": provenance.hardware(), "commit": provenance.commit(), "precision": precision}
    found["turns"] = turns
    if precision == "float32":
        found["note"] = f"This hardware trains in float32, so it cannot judge {', '.join(_SIXTEEN_BITS)} in 16 bits."
        print(found["note"], flush=True)
    for name, case in CASES.items():
        found[name] = measure(case, precision, turns)
        print(name, found[name], flush=True)
    found["cpu_seconds"] = round(time.process_time())
    store.write_json(Path(__file__).with_name("layers.json"), found)


if __name__ == "__main__":
    host.configure()
    main()
