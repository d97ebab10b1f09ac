"""What `HashedDropout` gains over Keras's dropout on a whole training step, in float32. Writes dropout.json.

`python -m benchmarks.dropout` builds two decoders at the `mini` sizes, each with both kinds of dropout. The builds take
turns, a step each, on one core, and the process's CPU time is counted. The gain is the median over the turns of the
time with Keras's dropout divided by the time with caplib's, less one.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

if hasattr(os, "sched_setaffinity"):  # before TensorFlow counts the cores
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import keras
import numpy as np

from caplib import host, store
from caplib.config import Experiment
from caplib.decoders import new_decoder
from caplib.decoders.dropout import HashedDropout
from caplib.store import provenance
from caplib.studies import modern, people
from caplib.training.compiled import run_steps
from caplib.training.objectives import STEPS_TO_REPAY_XLA, caption_objective

_TOKENS = 12  # in a usual caption, once padded


class Case(NamedTuple):
    experiment: Experiment
    features: tuple[int, int, int]
    word_vectors: tuple[int, int]
    turns: int


CASES = {
    "merge": Case(people.SIZES["mini"], (1, 1, 1024), (1200, 50), turns=240),
    "transformer": Case(modern.SIZES["mini"], (1, 65, 384), (3500, 256), turns=12),
}


def step_timer(case: Case, dropout: type) -> Callable[[], float]:
    """A function that takes a compiled training step, and gives its CPU time in seconds."""
    rng, config = np.random.default_rng(0), case.experiment.training
    features = rng.normal(size=(config.batch_size, *case.features)).astype("float32")
    tokens = rng.integers(1, case.word_vectors[0], (config.batch_size, _TOKENS + 1), "int32")
    targets = tokens[:, 1:]
    batch = (features, tokens[:, :-1]), targets, np.full(targets.shape, 1 / targets.size, "float32")
    with mock.patch(f"caplib.decoders.{case.experiment.decoder.kind}.HashedDropout", dropout):
        vectors = rng.normal(size=case.word_vectors).astype("float32")
        decoder = new_decoder(case.experiment.decoder, vectors, case.features[-1])
    objective = caption_objective(decoder, config, STEPS_TO_REPAY_XLA, "float32")
    objective.optimizer.build(objective.trainable_variables)

    def timed_step() -> float:
        began = time.process_time()
        run_steps(objective, [batch], training=True)
        return time.process_time() - began

    timed_step()  # the first step compiles
    return timed_step


def measure(case: Case) -> dict[str, Any]:
    timers = step_timer(case, HashedDropout), step_timer(case, keras.layers.Dropout)
    hashed, stock = np.array([[timer() for timer in timers] for _ in range(case.turns)]).T
    low, middle, high = np.percentile(stock / hashed - 1, (25, 50, 75)).round(3).tolist()
    return {
        "step_ms": round(1000 * np.median(hashed), 1),
        "keras_step_ms": round(1000 * np.median(stock), 1),
        "gain": middle,
        "quartiles": [low, high],
    }


if __name__ == "__main__":
    host.configure()
    results: dict[str, Any] = {"hardware": provenance.hardware(), "commit": provenance.commit()}
    for name, each in CASES.items():
        results[name] = measure(each)
        print(name, results[name], flush=True)
    store.write_json(Path(__file__).with_name("dropout.json"), results)
