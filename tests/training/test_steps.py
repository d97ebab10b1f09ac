"""Each faster part of a training step computes what Keras's own does."""

import keras
import numpy as np
import pytest

from caplib.config import AttentionConfig, MergeConfig, TrainingConfig
from caplib.decoders import AttentionDecoder, MergeDecoder
from caplib.decoders._fast import FastLSTM, top_k
from caplib.training import steps
from caplib.training.batches import CaptionBatches
from caplib.training.objectives import CrossEntropy, caption_objective
from caplib.training.steps import step_of, steps_ahead

RNG = np.random.default_rng(0)


def after_a_step(model, batch, **options):
    model.compile(optimizer=keras.optimizers.SGD(1.0), jit_compile=keras.backend.backend() == "jax", **options)
    loss = model.train_on_batch(*batch, return_dict=True)["loss"]
    return np.concatenate([[loss], *(weights.ravel() for weights in model.get_weights())])


@pytest.mark.parametrize(("length", "options"), [(1, {}), (5, {}), (5, {"go_backwards": True, "activation": "relu"})])
def test_the_lstm_gives_the_outputs_and_gradients_of_keras(length, options):
    def model(kind):
        keras.utils.set_random_seed(0)
        words, first = keras.Input((length, 3)), keras.Input((4,))
        read, *state = kind(4, return_sequences=True, return_state=True, **options)(words, [first, -first])
        return keras.Model((words, first), keras.ops.concatenate([read, keras.ops.stack(state, axis=1)], axis=1))

    batch = (RNG.normal(size=(2, length, 3)), RNG.normal(size=(2, 4))), RNG.normal(size=(2, length + 2, 4))
    ours, theirs = (after_a_step(model(kind), batch, loss="mse") for kind in (FastLSTM, keras.layers.LSTM))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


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

    def trained(features, step):
        keras.utils.set_random_seed(0)
        config = AttentionConfig(side=2, convolutions=0, filters=8, width=8, attention_width=8)
        objective = caption_objective(AttentionDecoder(config, vectors, 6), TrainingConfig(), 4, "float32")
        batches = list(CaptionBatches(features, captions, 2).epoch(np.random.default_rng(0)))
        logs = [step(objective, training, batch) for training in (True, False) for batch in batches]
        return [log[name] for log in logs for name in ("loss", "accuracy")]

    def by_keras(objective, training, batch):
        return (objective.train_on_batch if training else objective.test_on_batch)(*batch, return_dict=True)

    ours = trained(features, lambda objective, training, batch: step_of(objective, training)(batch))
    assert ours == pytest.approx(trained(features.astype("float32"), by_keras), abs=1e-5)


@pytest.mark.slow
def test_several_steps_a_call_give_the_weights_of_one_step_a_call(monkeypatch):
    monkeypatch.setattr(steps, "_MOST_STEPS", 3)
    features, vectors = RNG.normal(size=(15, 1, 1, 6)).astype("float16"), RNG.normal(size=(20, 8))
    captions = [[[1, *RNG.integers(4, 20, length), 2]] for length in (*[3, 9] * 7, 200)]  # the last has its own batch

    def trained(take_steps):
        keras.utils.set_random_seed(0)
        decoder = MergeDecoder(MergeConfig(width=8), vectors, 6)
        objective = caption_objective(decoder, TrainingConfig(), 10_000, "float32")
        logs = list(take_steps(objective, CaptionBatches(features, captions, 2).epoch(np.random.default_rng(0))))
        return logs, [weights.tolist() for weights in decoder.get_weights()]

    assert trained(steps_ahead) == trained(lambda objective, batches: map(step_of(objective, True), batches))


def test_the_best_few_are_those_of_keras_also_among_equals():
    scores = RNG.integers(5, size=(30, 9)).astype("float32")
    np.testing.assert_array_equal(top_k(scores, 6), keras.ops.top_k(scores, 6))
