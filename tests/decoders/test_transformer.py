"""The transformer decoder, and the options of training that came with it."""

from dataclasses import replace

import keras
import numpy as np
import pytest
from scipy.special import log_softmax

from caplib.config import SearchConfig, TrainingConfig, TransformerConfig, override
from caplib.decoders import TransformerDecoder
from caplib.errors import CaplibError
from caplib.search import beam_search
from caplib.studies import modern
from caplib.training.batches import CaptionBatches
from caplib.training.compiled import Compiled
from caplib.training.loop import evaluate, fit
from caplib.training.objectives import CrossEntropy, caption_objective, cross_entropy

RNG = np.random.default_rng(0)
VECTORS, FEATURES = RNG.normal(size=(20, 16)).astype("float32"), RNG.normal(size=(6, 1, 5, 12)).astype("float32")
CAPTIONS = [[[1, *RNG.integers(4, 20, 5), 2]] for _ in range(6)]
TOKENS = np.array(CAPTIONS, "int32")[:, 0]
SMALL = TransformerConfig(side=2, width=16, heads=2, inner_width=32, dropout=0)


@pytest.mark.parametrize(("window", "word_width"), [(20, 16), (3, 8)])
def test_cached_steps_equal_the_whole_caption_even_past_the_window(window, word_width):
    decoder = TransformerDecoder(replace(SMALL, window=window), VECTORS[:, :word_width], 12)
    whole, (memory, state) = np.array(decoder((FEATURES, TOKENS))), decoder.start(FEATURES)
    shapes = keras.tree.map_structure(lambda array: str(tuple(array.shape)), state)
    for t in range(TOKENS.shape[1]):
        logits, state, attention = decoder.advance(TOKENS[:, t : t + 1], memory, state)
        np.testing.assert_allclose(np.array(logits)[:, 0], whole[:, t], atol=1e-4)
    assert keras.tree.map_structure(lambda array: str(tuple(array.shape)), state) == shapes
    assert tuple(attention.shape) == (6, 1, 2, 2)


def test_it_starts_near_chance_and_learns_each_photos_caption(tmp_path):
    keras.utils.set_random_seed(0)
    decoder, batches = TransformerDecoder(SMALL, VECTORS, 12), CaptionBatches(FEATURES, CAPTIONS, 1)
    config = TrainingConfig(epochs=25, learning_rate=0.01, anneal=True, warmup=0.2, weight_decay=0.01)
    objective = caption_objective(decoder, config, len(batches), "float32")
    assert evaluate(objective, batches)["loss"] == pytest.approx(np.log(20), abs=0.5)
    fit(objective, batches, batches, tmp_path, label="test", logs=tmp_path / "logs", epochs=25, seed=0)
    np.testing.assert_array_equal(beam_search(Compiled(decoder), FEATURES, SearchConfig(max_words=5))[0], TOKENS[:, 1:])


def test_the_rate_rises_to_its_setting_and_falls_to_zero():
    config = TrainingConfig(epochs=10, learning_rate=0.01, anneal=True, warmup=0.2)
    optimizer, rates = caption_objective(keras.Sequential(), config, 10, "float32").optimizer, []
    for step in (0, 20, 60, 100):
        optimizer.iterations.assign(step)
        rates.append(float(optimizer.learning_rate))
    assert rates == pytest.approx([0.0004, 0.01, 0.005, 0], abs=1e-6)


def test_label_smoothing_has_the_textbook_loss_and_gradient_and_leaves_validation_alone():
    logits, targets = RNG.normal(size=(4, 5)).astype("float32"), np.arange(4, dtype="int32")
    wanted = 0.9 * np.eye(5)[targets] + 0.02
    textbook = -(wanted * log_softmax(logits, axis=1)).sum(axis=1)
    np.testing.assert_allclose(cross_entropy(keras.ops.array(logits), targets, 0.1), textbook, rtol=1e-5)
    table = keras.layers.Embedding(4, 5, weights=logits)
    objective, batch = CrossEntropy(keras.Sequential([table]), smoothing=0.1), (targets, targets, np.ones(4, "float32"))
    objective.compile(optimizer=keras.optimizers.SGD(1.0))
    plain = -log_softmax(logits, axis=1)[targets, targets].sum()
    assert objective.test_on_batch(*batch, return_dict=True)["loss"] == pytest.approx(plain, rel=1e-5)
    objective.train_on_batch(*batch)
    np.testing.assert_allclose(logits - table.get_weights()[0], np.exp(log_softmax(logits, axis=1)) - wanted, atol=1e-5)


def test_half_of_a_batch_is_mirrored_and_keeps_its_captions():
    numbers = np.arange(1, 7, dtype="float32").reshape(6, 1, 1, 1)
    ((features, tokens), _, _), *_ = CaptionBatches(numbers, CAPTIONS, 6, mirrored=-numbers).epoch(RNG)
    assert (features < 0).sum() == 3
    np.testing.assert_array_equal(tokens[:, :7], TOKENS[np.abs(features).ravel().astype(int) - 1])


def test_settings_that_depend_on_each_other_are_judged_together():
    best = modern.SIZES["mini"]
    assert override(best, {"decoder.width": 90, "decoder.heads": 3}).decoder.heads == 3
    with pytest.raises(CaplibError, match="4 heads cannot share"):
        override(best, {"decoder.width": 90})
    with pytest.raises(CaplibError, match="temperature"):
        override(best, {"search.nucleus": 0.9})


def test_a_photos_captions_share_one_row_of_memory():
    decoder = TransformerDecoder(SMALL, VECTORS, 12)
    shared, copied = (decoder((features, TOKENS)) for features in (FEATURES[:2], FEATURES[:2].repeat(3, axis=0)))
    np.testing.assert_allclose(shared, copied, atol=1e-5)


def test_training_keeps_the_summary_and_draws_regions_anew_for_each_photo():
    decoder, same = TransformerDecoder(replace(SMALL, region_dropout=0.5), VECTORS, 12), FEATURES[[0] * 40]
    whole, drawn = (np.array(decoder.start(same, training)[0][0][0]) for training in (False, True))  # the keys
    assert (whole.shape[1], drawn.shape[1]) == (5, 3)
    gaps = np.abs(drawn[:, :, None] - whole[:, None]).max(axis=-1)  # (photos, kept places, all places)
    assert gaps.min(axis=-1).max() < 1e-4
    places = {tuple(sorted(row)) for row in gaps.argmin(axis=-1).tolist()}
    assert len(places) > 3 and all(first == 0 < second < third for first, second, third in places)
