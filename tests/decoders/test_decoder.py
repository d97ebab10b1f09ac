import keras
import numpy as np
import pytest

from caplib.config import MergeConfig, TrainingConfig
from caplib.decoders import MergeDecoder
from caplib.errors import CaplibError, InputWarning
from caplib.search import greedy_search
from caplib.training import loop
from caplib.training.batches import CaptionBatches
from caplib.training.objectives import caption_objective

V, D = 20, 12
RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(V, 8)).astype("float32")
FEATURES = RNG.normal(size=(6, 1, 1, D)).astype("float32")
CAPTIONS = [[[1, *RNG.integers(4, V, length), 2]] for length in (2, 3, 4, 5, 6, 7)]
BATCH = next(CaptionBatches(FEATURES, CAPTIONS, 6).epoch(RNG))


def make(precision="float32", rate=0.02, **settings):
    keras.utils.set_random_seed(0)
    decoder = MergeDecoder(MergeConfig(**{"width": 32, "word_dropout": 0, "l2": 0} | settings), VECTORS, D, precision)
    return decoder, caption_objective(decoder, TrainingConfig(learning_rate=rate, anneal=True), 10, precision)


def test_word_by_word_equals_whole_caption():
    (decoder, _), (features, tokens) = make(), BATCH[0]
    whole = np.array(decoder((features, tokens)))
    memory, state = decoder.start(features)
    for t in range(tokens.shape[1]):
        logits, state, _ = decoder.advance(tokens[:, t : t + 1], memory, state)
        np.testing.assert_allclose(np.array(logits)[:, 0], whole[:, t], atol=1e-5)


@pytest.mark.parametrize("batch_size", [1, 4, 16])
def test_loss_is_the_mean_over_real_words_however_they_are_padded(batch_size):
    decoder, objective = make()
    surprises = []
    for features, (caption,) in zip(FEATURES, CAPTIONS, strict=True):
        log_probs = np.array(keras.ops.log_softmax(decoder((features[None], np.array([caption[:-1]])))))[0]
        surprises += list(-log_probs[np.arange(len(caption) - 1), caption[1:]])
    batches = CaptionBatches(FEATURES, CAPTIONS, batch_size).epoch(np.random.default_rng(0))
    losses = [objective.test_on_batch(*batch, return_dict=True)["loss"] for batch in batches]
    assert np.mean(losses) == pytest.approx(np.mean(surprises), rel=1e-5)


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_a_batch_can_be_learned_by_heart_and_frozen_words_stay(precision):
    decoder, objective = make(precision)
    losses = [objective.train_on_batch(*BATCH, return_dict=True)["loss"] for _ in range(120)]
    assert losses[0] == pytest.approx(np.log(V), rel=0.15)
    assert losses[-1] < 0.05
    said = greedy_search(decoder, FEATURES, max_words=8)
    assert [list(row[row > 0]) for row in said] == [caption[1:] for (caption,) in CAPTIONS]
    np.testing.assert_array_equal(decoder.words.embeddings.numpy(), VECTORS)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.02), ("float16", 0.005)])
def test_the_step_changes_the_weights_as_that_of_keras_does(precision, tolerance):
    (ours, objective), (theirs, _) = make(precision), make()
    before = ours.get_weights()
    objective.compile(optimizer=keras.optimizers.SGD(1.0), auto_scale_loss=False)
    objective.train_on_batch(*BATCH)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, reduction="sum")
    theirs.compile(optimizer=keras.optimizers.SGD(1.0), loss=loss)
    theirs.train_on_batch(*BATCH)
    for start, got, wanted in zip(before, ours.get_weights(), theirs.get_weights(), strict=True):
        assert np.linalg.norm(got - wanted) <= tolerance * np.linalg.norm(wanted - start)


class Killed(CaptionBatches):
    """Stops in the middle of the third epoch."""

    epochs = 0

    def epoch(self, rng):
        self.epochs += 1
        for batch in super().epoch(rng):
            yield batch
            if self.epochs == 3:
                raise KeyboardInterrupt


def fit(folder, kind=CaptionBatches, rate=0.02, **options):
    decoder, objective = make(word_dropout=0.3, photo_dropout=0.3, rate=rate)
    train, validation = kind(FEATURES[:4], CAPTIONS[:4], 2), CaptionBatches(FEATURES[4:], CAPTIONS[4:], 2)
    options = {"label": "test", "logs": folder / "logs", "epochs": 6, "seed": 0} | options
    history = loop.fit(objective, train, validation, folder, **options)
    return (
        decoder,
        history.drop(columns="seconds"),
        objective.test_on_batch(*next(validation.epoch(RNG)), return_dict=True),
    )


def test_a_killed_run_ends_exactly_as_an_unbroken_one(tmp_path):
    whole, history, _ = fit(tmp_path / "whole", keep_best=False)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "broken", Killed, keep_best=False)
    resumed, resumed_history, _ = fit(tmp_path / "broken", keep_best=False)
    assert resumed_history.equals(history)
    for got, wanted in zip(resumed.get_weights(), whole.get_weights(), strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_a_damaged_checkpoint_means_starting_again(tmp_path):
    _, history, _ = fit(tmp_path, epochs=2)
    whole = (checkpoint := tmp_path / loop.CHECKPOINT).read_bytes()
    third = len(whole) // 3
    for damaged in (b"", whole[:third], whole[:third] + bytes(third) + whole[2 * third :]):
        checkpoint.write_bytes(damaged)
        with pytest.warns(InputWarning, match="starts again"):
            assert fit(tmp_path, epochs=2)[1].equals(history)


@pytest.mark.parametrize("long", [[], [1000], [130, 200, 200, 600, 1000, 1000, 1000, 3000]])
def test_long_captions_do_not_widen_a_full_batch_and_every_word_counts_once(long):
    lengths = [*range(3, 100), *long]
    captions = [[[1, *[5] * length, 2]] for length in lengths]
    batches = CaptionBatches(np.arange(1, len(lengths) + 1).reshape(-1, 1, 1, 1), captions, 16)
    epoch = list(batches.epoch(np.random.default_rng(0)))
    assert all(targets.size <= 16 * 128 or len(targets) == 1 for _, targets, _ in epoch)
    rows = [(photo.item(), row) for (some, _), _, weights in epoch for photo, row in zip(some, weights, strict=True)]
    assert {n: np.count_nonzero(row) - 1 for n, row in rows if n} == dict(enumerate(lengths, 1))
    assert sum(row.sum() for _, row in rows) == pytest.approx(len(epoch)) and len(epoch) == len(batches)


def test_the_widest_batch_ends_at_the_longest_caption():
    captions = [[[1, *[5] * words, 2]] for words in (4, 8, 19, 34, 37, 41)]
    epoch = CaptionBatches(FEATURES, captions, 1).epoch(np.random.default_rng(0))
    assert sorted(targets.shape[1] for _, targets, _ in epoch) == [8, 10, 24, 42, 42, 42]


def test_training_stops_early_keeps_the_best_epoch_and_logs_to_tensorboard(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    _, history, kept = fit(tmp_path, epochs=30, patience=3)
    assert len(history) == history["val_loss"].idxmin() + 1 + 3 < 30
    assert kept["loss"] == pytest.approx(history["val_loss"].min(), rel=1e-5)
    events = EventAccumulator(str(tmp_path / "logs" / "validation"), {"tensors": 0}).Reload().Tensors("loss")
    assert [event.step for event in events] == list(history["epoch"])


def test_a_diverging_run_says_so(tmp_path):
    with pytest.raises(CaplibError, match="learning rate"):
        fit(tmp_path, rate=1e30)
