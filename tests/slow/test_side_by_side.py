"""A model is the same whether it trains alone, beside another, or in the helper."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from caplib.config import TrainingConfig
from caplib.runs import Run, side_by_side
from caplib.studies import people
from caplib.training.objectives import STEPS_TO_REPAY_XLA

pytestmark = pytest.mark.slow


@pytest.fixture
def runs(demo, monkeypatch):
    monkeypatch.setattr(side_by_side.host, "cores", lambda: 2)
    monkeypatch.setattr(side_by_side, "_HELPERS_MEMORY", 0)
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
    here, fit = [], side_by_side.fit_recipe
    monkeypatch.setattr(side_by_side, "fit_recipe", lambda recipe, outputs: (here.append(recipe), fit(recipe, outputs)))
    side_by_side.train_side_by_side([run.recipe for run in runs], demo.outputs)
    assert [recipe.seed for recipe in here] == [0] and not any(side_by_side.is_long(run.recipe) for run in runs)
    together, alone = ([weights(run) for run in runs] for _ in range(2))
    assert np.array_equal(together, alone) and not np.allclose(*alone)


def test_a_helper_that_dies_leaves_its_model_to_the_caller(runs, demo, monkeypatch):
    monkeypatch.setattr(side_by_side, "_HELPER", "import sys; print(flush=True); sys.stdin.buffer.read(1)")
    side_by_side.train_side_by_side([run.recipe for run in runs], demo.outputs)
    assert [side_by_side.is_long(run.recipe) for run in runs] == [False, True]
