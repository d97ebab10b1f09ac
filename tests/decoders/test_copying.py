"""The copying decoder, in a world where each photo's summary points at the noun that it shows."""

from dataclasses import replace

import keras
import numpy as np
import pytest

from caplib.captioner import Captioner
from caplib.config import CopyingConfig, Experiment, SearchConfig, TrainingConfig
from caplib.decoders import CopyingDecoder
from caplib.encoders.specs import check_encoder, encoder_spec
from caplib.errors import CaplibError
from caplib.text.nouns import Nouns
from caplib.text.vocabulary import Vocabulary
from caplib.training.batches import CaptionBatches
from caplib.training.loop import fit
from caplib.training.objectives import caption_objective
from caplib.util.arrays import unit_rows

RNG = np.random.default_rng(0)
KNOWN, NEW = [f"k{letter}" for letter in "abcdefghijklmnop"], ["okapi", "tuba", "ukulele"]
VECTORS = np.linalg.qr(RNG.normal(size=(24, 24)))[0].astype("float32")
NOUNS = Nouns((*KNOWN, *NEW), VECTORS[:19], np.zeros(24, "float32"), np.zeros(24, "float32"))
VOCABULARY = Vocabulary(["a", "an", "here", *KNOWN], "en")
CONFIG = CopyingConfig(side=1, layers=1, width=16, heads=2, inner_width=32, dropout=0, nouns=3, noun_dropout=0.5)
SIGLIP = encoder_spec("siglip")


def photos(rows):
    summaries = unit_rows(VECTORS[rows] + RNG.normal(scale=0.03, size=(len(rows), 24)))
    return np.stack([summaries, np.zeros_like(summaries)], axis=1)[:, None].astype("float32")


def decoder(config=CONFIG):
    return CopyingDecoder(config, np.random.default_rng(1).normal(size=(len(VOCABULARY), 16)), 24)


def captioner(trained, nouns=NOUNS, vocabulary=VOCABULARY, **changes):
    changes = {"boost": 0} | changes
    (twin := decoder(replace(CONFIG, **changes))).set_weights(trained.get_weights())
    return Captioner(twin, vocabulary, (SIGLIP, f"{SIGLIP.key}-tokens1"), SearchConfig(max_words=4), nouns)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    keras.utils.set_random_seed(0)
    model, rows, folder = decoder(), list(range(16)) * 8, tmp_path_factory.mktemp("copying")
    model.offer(NOUNS.known_to(VOCABULARY), VOCABULARY)
    batches = CaptionBatches(photos(rows), [[VOCABULARY.encode(["a", KNOWN[row], "here"])] for row in rows], 32)
    config = TrainingConfig(epochs=25, learning_rate=0.01, anneal=True, label_smoothing=0.1)
    objective = caption_objective(model, config, len(batches), "float32")
    fit(objective, batches, lambda: {"val_loss": 0}, folder, label="", logs=folder, epochs=25, seed=0, keep_best=False)
    return model


def test_it_says_nouns_that_it_never_trained_on_with_the_right_article(trained):
    said = captioner(trained).caption_features(photos([2, 16, 17, 18]))
    assert said == ["a kc here", "an okapi here", "a tuba here", "a ukulele here"]


def test_a_handicap_keeps_new_nouns_out_but_not_a_users_own(trained):
    nouns = NOUNS.with_own(["fire engine", "tuba"], VECTORS[[19, 17]])
    okapi, tuba, engine = captioner(trained, nouns, handicap=1.5).caption_features(photos([16, 17, 19]))
    assert okapi.split()[1] in KNOWN and (tuba, engine) == ("a tuba here", "a fire engine here")


def test_a_new_noun_that_leads_is_boosted_once_and_a_familiar_one_never(trained):
    tuba, features = len(VOCABULARY) + 1, photos([17, 2])
    tokens = np.array([[1, 4, tuba, 6], [1, 4, 9, 6]], "int32")
    plain, boosted = (np.array(captioner(trained, boost=boost).decoder((features, tokens))) for boost in (0, 150))
    wanted = np.zeros_like(plain)
    wanted[0, :2, tuba] = 6
    np.testing.assert_allclose(boosted - plain, wanted, atol=1e-3)


def test_a_new_noun_is_said_once_and_a_familiar_one_may_repeat(trained):
    tuba, known = len(VOCABULARY) + 1, VOCABULARY.encode(["kc"])[1]
    tokens = np.array([[1, 4, tuba, 4], [1, 4, known, 4]], "int32")
    logits = np.array(captioner(trained).decoder((photos([17, 2]), tokens)))
    assert logits[0, 1].argmax() == tuba and logits[0, 2:, tuba].max() < -1000 < logits[1, :, known].min()


def test_in_another_language_the_nouns_are_hints_and_are_never_said(trained):
    german = captioner(trained, vocabulary=Vocabulary(VOCABULARY.words, "de"))
    assert german.decoder((photos([16]), np.array([[1]]))).shape[-1] == len(VOCABULARY)
    with pytest.raises(CaplibError, match="can use only the words that it was trained on"):
        german.with_words(["tuba"])


def test_word_by_word_with_shared_memory_equals_the_whole_caption(trained):
    model, features = captioner(trained).decoder, photos([0, 17])
    tokens = np.array([[1, 4, 7, 6], [1, 4, 9, 6], [1, 4, len(VOCABULARY) + 1, 6], [1, 5, 8, 6]], "int32")
    whole = np.array(model((features.repeat(2, axis=0), tokens)))
    memory, _ = model.start(features)
    _, state = model.start(features.repeat(2, axis=0))
    for t in range(4):
        logits, state, attention = model.advance(tokens[:, t : t + 1], memory, state)
        np.testing.assert_allclose(np.array(logits)[:, 0], whole[:, t], atol=1e-3)
    assert tuple(attention.shape) == (4, 1, 1, 1)


def test_a_saved_model_keeps_its_nouns_and_names_them_when_they_are_lost(trained, tmp_path):
    captioner(trained, NOUNS.with_own(["fire engine"], VECTORS[[19]]), handicap=1.5).save(tmp_path)
    assert Captioner.load(tmp_path).caption_features(photos([19])) == ["a fire engine here"]
    (tmp_path / "nouns.npz").write_bytes((tmp_path / "nouns.npz").read_bytes()[:200])
    with pytest.raises(CaplibError, match=r"nouns\.npz is missing or damaged"):
        Captioner.load(tmp_path)


def test_it_refuses_an_encoder_whose_vectors_do_not_match_the_nouns():
    check_encoder(Experiment(encoder="siglip", decoder=CONFIG))
    with pytest.raises(CaplibError, match="Set encoder=siglip"):
        check_encoder(Experiment(encoder="dinov2-small", decoder=CONFIG))
