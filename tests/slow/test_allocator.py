"""`configure` has TensorFlow keep a step's memory for the next. That changes no weight."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

TRAIN = """
from caplib import host
host.configure()
import keras, numpy as np
from caplib.config import TrainingConfig, TransformerConfig
from caplib.decoders import TransformerDecoder
from caplib.training import batches, loop, objectives

keras.utils.set_random_seed(0)
rng = np.random.default_rng(0)
decoder = TransformerDecoder(TransformerConfig(side=2, layers=1, width=32), rng.normal(size=(3000, 32)), 12)
captions = [[[1, *rng.integers(4, 3000, 7), 2]] for _ in range(256)]
data = batches.CaptionBatches(rng.normal(size=(256, 1, 5, 12)).astype("float16"), captions, 64)
objective = objectives.caption_objective(decoder, TrainingConfig(), objectives.STEPS_TO_REPAY_XLA, "float32")
print(loop.train_epoch(objective, data, rng)["loss"], *(each.sum() for each in decoder.get_weights()))
"""


def trained(keep):
    variables = os.environ | {"TF_CPU_ALLOCATOR_USE_BFC": keep}
    return [float(each) for each in subprocess.check_output([sys.executable, "-c", TRAIN], env=variables).split()]


def test_keeping_memory_between_steps_changes_no_weight():
    kept = trained("true")
    assert len(kept) > 10 and kept == trained("false")
