"""The training step and its loss compute what Keras's own do."""

import keras
import numpy as np
import pytest

from caplib.config import AttentionConfig, TrainingConfig, TransformerConfig
from caplib.decoders import AttentionDecoder, new_decoder
from caplib.training.batches import CaptionBatches
from caplib.training.compiled import run_steps
from caplib.training.objectives import CrossEntropy, caption_objective

RNG = np.random.default_rng(0)


def after_a_step(model, batch, **options):
    model.compile(optimizer=keras.optimizers.SGD(1.0), jit_compile=keras.backend.backend() == "jax", **options)
    loss = model.train_on_batch(*batch, return_dict=True)["loss"]
    return np.concatenate([[loss], *(weights.ravel() for weights in model.get_weights())])


@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_the_loss_and_its_gradient_are_those_of_keras(smoothing):
    def model():
        keras.utils.set_random_seed(0)
        return keras.Sequential([keras.Input((3,)), keras.layers.Dense(5)])

    inputs, targets = 50 * RNG.normal(size=(4, 3)).astype("float32"), np.array([0, 4, 4, 2], "int32")
    weights = np.array([1, 0, -0.5, 2], "float32")
    loss = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=smoothing, reduction="sum")
    theirs = after_a_step(model(), (inputs, np.eye(5)[targets], weights), loss=loss)
    ours = after_a_step(CrossEntropy(model(), smoothing=smoothing), (inputs, targets, weights))
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def test_steps_on_cached_features_are_those_of_keras_on_widened_ones():
    features, vectors = RNG.normal(size=(8, 2, 2, 6)).astype("float16"), RNG.normal(size=(20, 8))
    captions = [[[1, *RNG.integers(4, 20, length), 2]] for length in (2, 3, 8, 9, 12, 13, 20, 3)]

    def trained(features, steps):
        keras.utils.set_random_seed(0)
        config = AttentionConfig(side=2, convolutions=0, filters=8, width=8, attention_width=8)
        objective = caption_objective(AttentionDecoder(config, vectors, 6), TrainingConfig(), 4, "float32")
        batches = list(CaptionBatches(features, captions, 2).epoch(np.random.default_rng(0)))
        logs = [log for training in (True, False) for log in steps(objective, batches, training)]
        return [log[name] for log in logs for name in ("loss", "accuracy")]

    def by_keras(objective, batches, training):
        step = objective.train_on_batch if training else objective.test_on_batch
        return [step(*batch, return_dict=True) for batch in batches]

    ours = trained(features, run_steps)
    assert ours == pytest.approx(trained(features.astype("float32"), by_keras), abs=1e-5)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize(
    ("config", "grid"),
    [
        (AttentionConfig(side=2, convolutions=2, filters=8, width=8, attention_width=8), (2, 2)),
        (TransformerConfig(side=2, layers=1, width=8, heads=2, inner_width=8), (1, 5)),
    ],
)
def test_mixed_precision_keeps_float32_weights_and_gives_nearly_the_same_logits(config, grid, precision):
    vectors = RNG.normal(size=(20, 8))
    mixed, full = new_decoder(config, vectors, 6, precision), new_decoder(config, vectors, 6)
    mixed.set_weights(full.get_weights())
    inputs = RNG.normal(size=(2, *grid, 6)).astype("float32"), np.array([[1, 5, 6], [1, 9, 4]])
    error = np.abs(np.asarray(mixed(inputs), "float32") - np.asarray(full(inputs))).max()
    assert 0 < error < 0.05
    assert {weight.dtype for weight in mixed.weights} == {"float32"}
