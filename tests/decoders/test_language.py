"""The language decoder, on tiny models with random weights. tests/slow compares it with transformers."""

import gc
import json
import shutil
import weakref

import colours
import h5py
import numpy as np
import pytest
from colours import CAPTIONS
from hypothesis import given
from hypothesis import strategies as st
from keras import ops

from benchmarks import random_language_models
from caplib import Captioner, store
from caplib.config import LanguageConfig, LossTerm, TrainingConfig
from caplib.config.user_code import TERM_PREFIX
from caplib.decoders import LanguageDecoder
from caplib.folders.untouched import starting_model
from caplib.own import train_captioner
from caplib.studies import own
from caplib.studies.reading import read_study
from caplib.training.batches import GroupedBatches
from caplib.training.loop import evaluate, train_epoch
from caplib.training.objectives import caption_objective

QUICK = {"training.epochs": 25, "training.batch_size": 4, "training.learning_rate": 1e-2, "search.beams": 2}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    random_language_models.llama(folder / "llama")
    random_language_models.smolvlm(folder / "smolvlm")
    return folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return colours.write(tmp_path_factory.mktemp("colours"))


@pytest.mark.parametrize("window", [8, 2])
def test_word_by_word_matches_whole_captions_that_share_their_photo(models, window):
    decoder = LanguageDecoder(LanguageConfig(model=str(models / "llama"), side=2, window=window), np.ones((1, 1)), 5)
    rng = np.random.default_rng(0)
    for weight in decoder.trainable_weights:
        weight.assign(rng.normal(0, 0.3, weight.shape))
    features, tokens = rng.normal(size=(2, 2, 2, 5)).astype("float32"), rng.integers(6, 300, (6, 5), "int32")
    whole = ops.convert_to_numpy(decoder((features, tokens)))
    memory, state = decoder.start(features.repeat(3, axis=0))
    for position in range(5):
        logits, state, _ = decoder.advance(tokens[:, position : position + 1], memory, state)
        np.testing.assert_allclose(ops.convert_to_numpy(logits)[:, 0], whole[:, position], atol=1e-4)
    assert np.abs(ops.convert_to_numpy(decoder((features[::-1].copy(), tokens))) - whole).max() > 0.1


@given(st.lists(st.lists(st.integers(1, 400), min_size=1, max_size=7), min_size=1, max_size=9), st.integers(1, 24))
def test_grouped_batches_hold_each_caption_once_behind_its_own_photo(lengths, batch_size):
    captions = [[[1, *[photo + 4] * length, 2] for length in some] for photo, some in enumerate(lengths)]
    batches, found, total = GroupedBatches(np.arange(len(lengths))[:, None] + 4, captions, batch_size), [], 0
    for (features, tokens), targets, weights in batches.epoch(np.random.default_rng(0)):
        photos, is_used = features[:, 0].repeat(len(tokens) // len(features)), weights.any(axis=1)
        assert (targets[is_used, 0] == photos[is_used]).all()
        assert tokens.size <= 48 * batch_size or len(features) == 1
        found += zip(photos[is_used] - 4, (weights[is_used] > 0).sum(axis=1) - 1, strict=True)
        total += weights.sum()
    assert sorted(found) == sorted((photo, length) for photo, some in enumerate(lengths) for length in some)
    assert total == pytest.approx(len(batches), rel=1e-4)


def test_a_vision_language_model_is_fine_tuned_and_saved_as_an_adapter(models, data, tmp_path, home, monkeypatch):
    base, out = shutil.copytree(models / "smolvlm", tmp_path / "smolvlm"), tmp_path / "out"
    scores = train_captioner(data / "captions.csv", data, out, start_from=base, settings=QUICK | {"decoder.rank": 8})
    photos = [data / "red20.png", data / "blue21.png"]
    assert Captioner.load(out).caption(photos) == list(CAPTIONS.values())  # with capital letters and punctuation
    assert scores["CIDEr"] > 1 + scores["start"]["CIDEr"]

    with h5py.File(out / "decoder.weights.h5") as file:
        shapes = []
        file.visititems(lambda _, item: shapes.append(item.shape) if isinstance(item, h5py.Dataset) else None)
    assert len(shapes) == 2 * 7 * 2 and all(8 in shape for shape in shapes)
    assert store.read_json(out / "manifest.json")["decoder"]["settings"]["model"] == "./smolvlm"
    assert not [file.name for file in out.glob("*.json") if str(tmp_path) in file.read_text(encoding="utf-8")]

    monkeypatch.setenv("CAPLIB_HOME", str(tmp_path / "another computer"))
    assert Captioner.load(out).caption(photos) == list(CAPTIONS.values())


def test_a_language_model_learns_another_encoder_and_goes_on_with_self_critical_training(models, data, tmp_path):
    settings = QUICK | {"decoder.model": models / "llama", "decoder.side": 1, "encoder": lambda x: x.mean((1, 2)) / 255}
    settings |= {"self_critical.epochs": 1, "self_critical.revert": 0.5}
    scores = train_captioner(data / "captions.csv", data, tmp_path, decoder="language", settings=settings)
    written = {entry["caption"] for entry in store.read_json(tmp_path / "predictions.json")}
    assert written == set(CAPTIONS.values()) and scores["CIDEr"] > scores["shuffled_CIDEr"]
    assert scores["training"]["self_critical"]["history"][0]["reward"] > 0.5


def test_a_copy_of_a_models_folder_is_the_same_starting_model(models, tmp_path):
    first, second = (shutil.copytree(models / "smolvlm", tmp_path / place / "smolvlm") for place in "ab")
    starts = [starting_model(folder) for folder in (first, second, first)]
    assert len({start.fingerprint for start in starts}) == 1
    assert not any(own.with_settings(None, start, {}).decoder.connector for start in starts)


def test_a_study_sets_the_untouched_model_beside_each_rank(models, data, tmp_path):
    file = tmp_path / "study.toml"
    file.write_text(
        f"title = 'Colours'\ncaptions = '{data / 'captions.csv'}'\nimages = '{data}'\n"
        f"[systems.tuned]\nfrom = '{models / 'smolvlm'}'\nsettings = {{ decoder.rank = [2, 4] }}\n"
    )
    study = read_study(file)
    assert list(study.questions.values()) == [("tuned", "tuned-untouched")]
    assert [each.decoder.rank for each in study.tuning(None, "tuned").candidates.values()] == [2, 4]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "gpt2"}, "its model_type is gpt2"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "its rope_type is llama3"),
        ({"attention_bias": True}, "its attention_bias is True"),
        ({"num_hidden_layers": 10**6}, "the limit is 3.5 billion"),
    ],
)
def test_a_model_that_would_compute_wrongly_is_refused(models, tmp_path, refused, change, cause):
    config = shutil.copytree(models / "llama", tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    options = ["--images", tmp_path, "--out", tmp_path / "out", "--decoder", "language"]
    assert cause in refused("train", "captions.csv", *options, "--set", f"decoder.model={config.parent}")


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("llama", [], "has never seen a photo"),
        ("smolvlm", ["--set", "encoder=resnet18"], "only the regions of its own encoder"),
        ("smolvlm", ["--set", "decoder.side=1"], "only the regions of its own encoder"),
        ("smolvlm", ["--set", "text.subwords=100"], "has its own tokens"),
        ("smolvlm", ["--decoder", "merge"], "must stay"),
    ],
)
def test_what_cannot_start_from_a_pretrained_model_is_refused(models, tmp_path, refused, model, options, cause):
    where = ["--images", tmp_path, "--out", tmp_path / "out"]
    assert cause in refused("train", "captions.csv", *where, "--from", models / model, *options)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::caplib.errors.InputWarning")  # random weights write odd characters
def test_it_trains_on_paragraphs_of_200_words_and_has_room_to_write_them(models, tmp_path):
    paragraphs = {name: " ".join(f"{word.title()} {word}," for word in [name] * 100) for name in CAPTIONS}
    data, settings = colours.write(tmp_path, paragraphs), QUICK | {"training.epochs": 1, "search.beams": 1}
    scores = train_captioner(
        data / "captions.csv", data, tmp_path / "out", start_from=models / "smolvlm", settings=settings
    )
    model = Captioner.load(tmp_path / "out")
    longest = max(len(model.vocabulary.encode_caption(text)) - 2 for text in paragraphs.values())
    assert 400 < longest <= min(model.search.max_words, model.decoder.config.window)
    assert np.isfinite(scores["CIDEr"])


def test_an_extra_loss_term_works_where_captions_share_their_photo(models):
    decoder = LanguageDecoder(LanguageConfig(model=str(models / "llama"), side=1), np.ones((1, 1)), 5)
    rng = np.random.default_rng(0)
    batches = GroupedBatches(rng.normal(size=(2, 1, 1, 5)), [[[1, 9, 2], [1, 8, 7, 2]]] * 2, 4)
    term = LossTerm(lambda prediction: prediction.mask, name="one")
    plain, extended = (caption_objective(decoder, TrainingConfig(), 1, "float32", terms) for terms in ([], [term]))
    assert evaluate(extended, batches) == pytest.approx(evaluate(plain, batches) | {TERM_PREFIX + "one": 1}, rel=1e-4)


def test_a_long_caption_in_a_smaller_batch_needs_no_second_graph(models):
    decoder = LanguageDecoder(LanguageConfig(model=str(models / "llama"), side=1), np.ones((1, 1)), 5)
    rng, traced = np.random.default_rng(0), []
    batches = GroupedBatches(rng.normal(size=(21, 1, 1, 5)), [[[1, 9, 2]] * 2] * 20 + [[[1, *[8] * 60, 2]] * 2], 4)
    assert len({len(features) for (features, _), _, _ in batches.epoch(rng)}) == 2
    term = LossTerm(lambda prediction: traced.append(1) or prediction.mask, name="one")
    objective = caption_objective(decoder, TrainingConfig(), 11, "float32", [term])
    objective.optimizer.build(objective.trainable_variables)  # or TensorFlow traces the first step twice
    train_epoch(objective, batches, rng)
    assert len(traced) == 1


def test_a_trained_decoders_weights_are_freed(models):
    """Otherwise each seed of a study would keep a language model and its training graph in memory."""
    decoder = LanguageDecoder(LanguageConfig(model=str(models / "llama"), side=1), np.ones((1, 1)), 5)
    objective, rng = caption_objective(decoder, TrainingConfig(), 1, "float32"), np.random.default_rng(0)
    train_epoch(objective, GroupedBatches(rng.normal(size=(2, 1, 1, 5)), [[[1, 9, 2]]] * 2, 4), rng)
    weights = weakref.ref(decoder.next_word.value.handle)
    del decoder, objective
    gc.collect()
    gc.collect()  # TensorFlow lets go of a graph only while it is collected
    assert weights() is None
