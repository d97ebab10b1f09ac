"""A user's own loss term and decoder, passed without editing caplib."""

from dataclasses import replace

import keras
import numpy as np
import pytest
from keras import layers, ops
from seeded_runs import EXPERIMENTS, MERGE, stripes

from caplib.config import CustomConfig, LossTerm, TrainingConfig
from caplib.decoders import new_decoder
from caplib.errors import CaplibError
from caplib.plots.curves import training_curves
from caplib.runs import Run
from caplib.training.batches import CaptionBatches
from caplib.training.loop import evaluate
from caplib.training.objectives import caption_objective
from caplib.workspace import Workspace

POWER = 2


def large_logits(prediction):
    return ops.mean(prediction.logits**POWER, axis=-1)


def coverage(prediction):
    attention = prediction.attention * prediction.mask[:, :, None, None]
    return ops.mean((1 - ops.sum(attention, axis=1)) ** 2, axis=(1, 2))


class GruDecoder(keras.Layer):
    def __init__(self, word_vectors, feature_width):
        super().__init__()
        self.words = layers.Embedding(*word_vectors.shape, weights=word_vectors)
        self.photo = layers.Dense(32, activation="tanh")
        self.gru = layers.GRU(32, return_sequences=True)
        self.next_word = layers.Dense(len(word_vectors))

    def start(self, features, training=False):
        return (), self.photo(ops.mean(features, axis=(1, 2)))

    def advance(self, tokens, memory, state, training=False):
        outputs = self.gru(self.words(tokens), initial_state=[state])
        return self.next_word(outputs), outputs[:, -1], None


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return stripes(tmp_path_factory.mktemp("stripes"))


def run_of(corpus, **changes):
    return Run(Workspace(name="extending"), replace(MERGE, **changes), corpus=corpus)


def test_a_term_is_minimised_and_has_its_own_columns_and_curves(corpus):
    watched, minimised = (run_of(corpus, losses=[LossTerm(large_logits, weight)]) for weight in (0, 1))
    history = minimised.history()
    for column in ("loss_large_logits", "val_loss_large_logits"):
        assert history[column].iloc[-1] < watched.history()[column].iloc[-1] / 5
    assert minimised.score()["settings"]["losses"][0]["name"] == "large_logits"

    plain = history.drop(columns=["loss_large_logits", "val_loss_large_logits"])
    training, validation = training_curves({"plain": [plain], "mine": [history]}).axes[4:]
    assert "large_logits" in training.get_ylabel()
    np.testing.assert_allclose([line.get_ydata() for line in validation.lines], [history["val_loss_large_logits"]])


def test_a_change_to_a_terms_code_or_weight_makes_another_model(corpus, monkeypatch):
    first = run_of(corpus, losses=[LossTerm(large_logits)])
    assert run_of(corpus, losses=[LossTerm(large_logits)]).folder == first.folder
    others = [[], [LossTerm(large_logits, 0.5)], [LossTerm(coverage, name="large_logits")]]
    folders = [first.folder, *(run_of(corpus, losses=terms).folder for terms in others)]
    monkeypatch.setitem(globals(), "POWER", 4)
    folders.append(run_of(corpus, losses=first.experiment.losses).folder)
    assert len(set(folders)) == 5


def evaluated(*terms):
    """An untrained attention decoder, two captions of different lengths, and the logs of those."""
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    decoder = new_decoder(EXPERIMENTS["attention"].decoder, rng.normal(size=(9, 8)), 3)
    features, captions = rng.normal(size=(2, 2, 2, 3)).astype("float32"), [[[1, 4, 2]], [[1, 5, 6, 7, 8, 2]]]
    objective = caption_objective(decoder, TrainingConfig(), 1, "float32", terms)
    objective.run_eagerly = True
    return decoder, features, captions, evaluate(objective, CaptionBatches(features, captions, 3))


def test_a_term_is_the_mean_over_real_tokens_and_leaves_the_reported_loss_alone():
    decoder, features, captions, logs = evaluated(LossTerm(large_logits, 5), LossTerm(coverage))
    squares, coverages = [], []
    for photo, (caption,) in zip(features, captions, strict=True):
        logits, _, attention = decoder.advance(np.array([caption[:-1]]), *decoder.start(photo[None]))
        squares += list(np.mean(np.square(logits[0]), axis=-1))
        coverages += [np.mean((1 - np.sum(attention[0], axis=0)) ** 2)] * (len(caption) - 1)
    wanted = evaluated()[-1] | {"loss_large_logits": np.mean(squares), "loss_coverage": np.mean(coverages)}
    assert logs == pytest.approx(wanted, rel=1e-4)


def test_a_mistake_in_a_term_is_refused_with_its_cause():
    with pytest.raises(CaplibError, match="for each token"):
        evaluated(LossTerm(lambda prediction: prediction.logits, name="whole"))
    with pytest.raises(CaplibError, match="Pass a name"):
        LossTerm(lambda prediction: prediction.mask)
    with pytest.raises(CaplibError, match=r"LossTerm\(function\)"):
        replace(MERGE, losses=[large_logits])
    with pytest.raises(CaplibError, match="Two loss terms"):
        replace(MERGE, losses=[LossTerm(coverage), LossTerm(coverage, 2)])


def test_a_decoder_of_a_dozen_lines_learns_the_colours(corpus):
    run = run_of(corpus, decoder=CustomConfig(GruDecoder), training=replace(MERGE.training, epochs=20))
    for caption, colour in zip(run.captions("test").values(), 2 * ["red", "green", "blue"], strict=True):
        assert colour in caption.split()
