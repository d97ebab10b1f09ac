"""A model is the same whether it trains alone, beside another, or in the helper."""

import os
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import keras
import numpy as np
import psutil
import pytest

from caplib.config import TrainingConfig
from caplib.runs import Run, side_by_side
from caplib.studies import people
from caplib.training.objectives import STEPS_TO_REPAY_XLA

pytestmark = pytest.mark.slow


@pytest.fixture
def runs(demo, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=8e9, total=8e9))
    training = TrainingConfig(epochs=STEPS_TO_REPAY_XLA // 200, batch_size=5, patience=1, learning_rate=0.02)
    made = [Run(demo, replace(people.models(demo)["model1"], training=training), seed) for seed in range(2)]
    yield made
    for run in made:
        shutil.rmtree(run.folder, ignore_errors=True)


def weights(run):
    found = np.concatenate([each.ravel() for each in run.train().decoder.get_weights()])
    shutil.rmtree(run.folder)
    return found


def test_the_weights_do_not_depend_on_what_trained_beside_them(runs, demo, monkeypatch):
    here, set_seed = set(), keras.utils.set_random_seed
    monkeypatch.setattr(keras.utils, "set_random_seed", lambda seed: (here.add(seed), set_seed(seed)))
    side_by_side.train_side_by_side([run.recipe for run in runs], demo.outputs)
    assert here == {0} and not any(side_by_side.is_long(run.recipe, demo.outputs) for run in runs)
    together, alone = ([weights(run) for run in runs] for _ in range(2))
    assert np.array_equal(together, alone) and not np.allclose(*alone)


def test_a_helper_that_dies_leaves_its_model_to_the_caller(runs, demo, monkeypatch):
    dying = [sys.executable, "-c", "import sys; print(flush=True); sys.stdin.buffer.read(1)"]
    monkeypatch.setattr(side_by_side.host, "child_command", lambda _: dying)
    side_by_side.train_side_by_side([run.recipe for run in runs], demo.outputs)
    assert [side_by_side.is_long(run.recipe, demo.outputs) for run in runs] == [False, True]
