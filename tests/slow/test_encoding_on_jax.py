"""JAX frees a model's weights during each call, and photos are encoded from several threads."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
from concurrent.futures import ThreadPoolExecutor
import keras, numpy as np
from caplib.encoders.networks import compiled

run = compiled(keras.Sequential([keras.Input((64,)), *(keras.layers.Dense(64) for _ in range(8))]), 4)
batches = np.random.default_rng(0).random((400, 4, 64), "float32")
alone = list(map(run, batches))
with ThreadPoolExecutor(4) as pool:
    np.testing.assert_array_equal(list(pool.map(run, batches)), alone)
"""


@pytest.mark.slow
def test_threads_give_the_features_of_one():
    subprocess.run([sys.executable, "-c", PROGRAM], env=os.environ | {"KERAS_BACKEND": "jax"}, check=True)
