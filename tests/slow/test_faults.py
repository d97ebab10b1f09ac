"""Kills, and runs that share a cache."""

import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from caplib import store
from caplib.captioner import Captioner
from caplib.data import flickr8k

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def start(demo, tmp_path_factory):
    root = tmp_path_factory.mktemp("faults").resolve()
    rows = (f"{each.id},{each.captions[0]}" for each in flickr8k.corpus(demo.data).train[:30])
    store.write_text(root / "captions.csv", "\n".join(["image,caption", *rows]))

    def started(name, home, stage="", kill_at=0):
        command = [sys.executable, Path(__file__).with_name("killed.py"), root / name, demo.data / flickr8k.PHOTOS]
        return subprocess.Popen([*command, stage, str(kill_at)], env=os.environ | {"CAPLIB_HOME": str(root / home)})

    started.root = root
    return started


def outcome(folder):
    results = folder / "published" / "own" / "seed0"
    scores = store.read_json(results / "scores.json")
    return {
        "weights": np.concatenate([each.ravel() for each in Captioner.load(folder / "model").decoder.get_weights()]),
        "history": pd.read_csv(results / "history.csv").drop(columns="seconds").to_numpy(),
        "rewards": [epoch["reward"] for epoch in scores["training"]["self_critical"]["history"]],
        "files": [(results / name).read_text() for name in ("predictions.json", "per_photo.csv")],
    }


@pytest.fixture(scope="module")
def unbroken(start):
    assert start("unbroken", "unbroken-home").wait() == 0
    return outcome(start.root / "unbroken")


def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(start, unbroken):
    rng = random.Random(0)
    epoch = rng.randint(2, 4)  # of four, after which come two self-critical ones
    kills = [("features", rng.randint(2, 4)), ("features", rng.randint(2, 4))]
    kills += [("checkpoint", epoch), ("checkpoint", 7 - epoch)]  # the second falls in the last epoch of all
    kills += [("results", rng.randint(1, 3)), ("published", rng.randint(1, 4))]
    for stage, count in kills:
        assert start("killed", "killed-home", stage, count).wait() == -signal.SIGKILL, (stage, count)
    assert start("killed", "killed-home").wait() == 0
    np.testing.assert_equal(outcome(start.root / "killed"), unbroken)


def test_two_runs_at_once_share_a_cache(start, unbroken):
    assert [process.wait() for process in [start(name, "shared-home") for name in ("one", "two")]] == [0, 0]
    for name in ("one", "two"):
        np.testing.assert_equal(outcome(start.root / name), unbroken)
