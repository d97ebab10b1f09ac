import numpy as np
from keras import layers

from caplib.decoders._fast import MixedConv


def twins(ours, theirs, inputs):
    rng = np.random.default_rng(1)
    ours(inputs), theirs(inputs)
    weights = [rng.normal(size=weight.shape) for weight in theirs.weights]
    ours.set_weights(weights), theirs.set_weights(weights)
    return ours, np.asarray(theirs(inputs))


def test_the_convolution_is_keras_s_exactly_in_use_and_nearly_in_training():
    maps = np.random.default_rng(0).normal(size=(2, 3, 4, 16)).astype("float32")
    ours, wanted = twins(MixedConv(5, "bfloat16"), layers.Conv2D(5, 3, padding="same"), maps)
    np.testing.assert_allclose(ours(maps), wanted, atol=1e-4)
    error = np.abs(np.asarray(ours(maps, training=True)) - wanted).max()
    assert 1e-4 < error < 0.02 * np.abs(wanted).max()
