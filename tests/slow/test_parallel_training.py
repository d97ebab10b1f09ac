"""A model is the same whether it trains alone, beside another, or in a worker."""

import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import keras
import numpy as np
import psutil
import pytest

from caplib.config import TrainingConfig
from caplib.decoders import MergeDecoder
from caplib.runs import Run, train_study
from caplib.studies import Study, people
from caplib.training.objectives import STEPS_TO_REPAY_XLA
from caplib.workspace import Workspace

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


def seeds_trained_here(experiment, monkeypatch):
    here, set_seed = set(), keras.utils.set_random_seed
    monkeypatch.setattr(keras.utils, "set_random_seed", lambda seed: (here.add(seed), set_seed(seed)))
    train_study(Workspace(seeds=2), Study("two seeds", lambda _: {experiment.name: experiment}))
    return here


def test_the_weights_do_not_depend_on_what_trained_beside_them(runs, monkeypatch):
    assert seeds_trained_here(runs[0].experiment, monkeypatch) == {0}
    together, alone = ([weights(run) for run in runs] for _ in range(2))
    assert np.array_equal(together, alone) and not np.allclose(*alone)


def test_a_model_whose_code_was_changed_in_memory_is_not_left_to_a_worker(runs, monkeypatch):
    monkeypatch.setattr(MergeDecoder, "added", lambda self: None, raising=False)
    assert seeds_trained_here(runs[0].experiment, monkeypatch) == {0, 1}
