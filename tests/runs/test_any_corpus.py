"""`Run` on a corpus, a language and an encoder that are not caplib's, from the photos to a saved model."""

import shutil
from dataclasses import replace

import keras
import numpy as np
import pytest
from PIL import Image

from benchmarks import random_encoders
from caplib import Captioner, store, studies
from caplib.config import (
    AttentionConfig,
    Experiment,
    FinetuneConfig,
    MergeConfig,
    SelfCriticalConfig,
    TextConfig,
    TrainingConfig,
    TransformerConfig,
    VectorsConfig,
)
from caplib.data import Corpus, Example
from caplib.errors import CaplibError
from caplib.evaluation.metrics import Metric
from caplib.own import train_captioner
from caplib.runs import Run, run_study, score_baselines
from caplib.studies import Study
from caplib.workspace import Workspace

COLOURS = {"rojo": (220, 30, 30), "verde": (30, 220, 30), "azul": (30, 30, 220)}
SCALE = 64


def mean_colour(pixels):
    return pixels.mean(axis=(1, 2)) / SCALE


SPANISH = Experiment(
    name="colours",
    encoder=mean_colour,
    text=TextConfig(cleaning="standard", vectors="learned", min_count=1),
    vectors=VectorsConfig(width=8),
    decoder=MergeConfig(width=32, word_dropout=0, train_words=True),
    training=TrainingConfig(epochs=30, batch_size=8, learning_rate=0.02),
)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, rng, examples = tmp_path_factory.mktemp("colours"), np.random.default_rng(0), []
    for number, (name, colour) in enumerate(12 * list(COLOURS.items())):
        pixels = colour + rng.integers(-30, 30, (16, 16, 1))
        Image.fromarray(pixels.astype("uint8")).save(photo := folder / f"{number}.png")
        examples.append(Example(photo.name, photo, f"¡Un cuadrado pequeño y {name}!"))
    return Corpus(examples[:24], examples[24:30], examples[30:], lang="es")


def test_a_function_captions_spanish_and_its_model_takes_no_other(corpus, demo):
    workspace = Workspace(name="colours")
    run = Run(workspace, SPANISH, corpus=corpus)
    wanted = [f"un cuadrado pequeño y {name}" for name in 2 * list(COLOURS)]
    assert list(run.captions("test").values()) == wanted
    scores = run.score()
    assert (scores["lang"], scores["settings"]["encoder"]) == ("es", "mean_colour")
    score_baselines(workspace, SPANISH, corpus=corpus)
    assert store.read_json(workspace.results / "colours-shuffled/seed0/scores.json")["CIDEr"] < scores["CIDEr"]

    assert Captioner.load(run.folder, encoder=mean_colour).caption([corpus.test[0].photo]) == wanted[:1]
    with pytest.raises(CaplibError, match="encoder=mean_colour"):
        Captioner.load(run.folder)
    with pytest.raises(CaplibError, match="different features"):
        Captioner.load(run.folder, encoder=lambda pixels: pixels.max(axis=(1, 2)))


def test_a_value_that_the_function_reads_makes_another_model(corpus, demo, monkeypatch):
    early = Run(demo, replace(SPANISH, training=TrainingConfig(epochs=1)), corpus=corpus)
    folder = early.folder
    monkeypatch.setitem(globals(), "SCALE", 32)
    assert Run(demo, early.experiment, corpus=corpus).folder != folder
    with pytest.raises(CaplibError, match="Make the Run again"):
        early.train()


def test_a_photo_that_trains_cannot_also_test_under_another_name(corpus, demo, tmp_path):
    copies = [replace(e, id=f"copy of {e.id}", photo=shutil.copy(e.photo, tmp_path)) for e in corpus.train[:3]]
    with pytest.raises(CaplibError, match="would be trained or validated on 3 of the 3 test photos"):
        Run(demo, SPANISH, corpus=replace(corpus, test=copies))


def test_a_corpus_in_another_language_than_it_says_is_refused_before_training(corpus, demo):
    with pytest.raises(CaplibError, match="set to Chinese"):
        Run(demo, SPANISH, corpus=replace(corpus, lang="zh"))


def test_train_takes_a_folder_as_its_encoder_and_goes_on_from_that_model(corpus, demo, tmp_path):
    random_encoders.siglip(encoder := tmp_path / "siglip")
    rows = [f"{e.id},{e.captions[0]}" for split in corpus.splits.values() for e in split]
    (captions := tmp_path / "captions.csv").write_text("\n".join(["imagen,descripción", *rows]), "utf-8")
    options = {"lang": "es", "photo_field": "imagen", "caption_field": "descripción"}
    settings = {"encoder": encoder, "decoder.width": 8, "vectors.width": 8, "training.epochs": 1}
    photos, first = corpus.test[0].photo.parent, tmp_path / "first"
    scores = train_captioner(captions, photos, first, decoder="merge", settings=settings, **options)
    again = train_captioner(
        captions, photos, tmp_path / "second", start_from=first, settings={"training.epochs": 1}, **options
    )
    assert scores["settings"]["encoder"] == again["settings"]["encoder"] == "./siglip"
    assert store.read_json(first / "manifest.json")["decoder"]["feature_width"] == 16
    assert Captioner.load(first).as_seen(corpus.test[0].photo).shape == (32, 32, 3)


def test_a_study_of_ones_own_gets_seeds_and_can_fine_tune_any_encoder(demo):
    tuned = replace(SPANISH, fine_tuned=True, finetune=FinetuneConfig(width=8, epochs=1), corpus="flickr8k")
    study = Study("mine", lambda _: {"colours": replace(tuned, training=TrainingConfig(epochs=1, batch_size=256))})
    results = run_study(Workspace(seeds=2, name="own-study"), study)
    assert [len(history) for history in results["colours"].histories()] == [1, 1]


def test_a_metric_of_ones_own_is_scored_on_each_of_a_studys_test_sets(demo):
    experiment = replace(SPANISH, corpus="flickr8k", training=TrainingConfig(epochs=1, batch_size=256))
    workspace = Workspace(name="own-metric")
    few = studies.study.TestSet("few", lambda *_: Run(workspace, experiment).corpus.test[:3])
    ones = Metric("Ones", "Ones", lambda texts: [1] * len(texts.captions))
    run_study(workspace, Study("mine", lambda _: {"colours": experiment}, other_tests=(few,), metrics=[ones]))
    for result in ("colours", "colours-few"):
        assert store.read_json(workspace.results / result / "seed0" / "scores.json")["Ones"] == 1


@pytest.mark.parametrize(
    "decoder",
    [
        MergeConfig(width=8, word_dropout=0.3, photo_dropout=0.3, train_words=True),
        pytest.param(TransformerConfig(side=2, layers=1, width=8, region_dropout=0.5), marks=pytest.mark.slow),
        pytest.param(AttentionConfig(side=2, filters=8, width=8, attention_width=8), marks=pytest.mark.slow),
    ],
    ids=lambda decoder: decoder.kind,
)
def test_a_seed_that_takes_over_a_compiled_step_gives_the_model_that_it_gives_alone(corpus, demo, decoder, monkeypatch):
    def corners(pixels):
        return pixels[:, :2, :2] / SCALE

    def weights(seed):
        run = Run(Workspace(name="reuse"), experiment, seed, corpus=corpus)
        found = np.concatenate([each.ravel() for each in run.train().decoder.get_weights()])
        shutil.rmtree(run.folder)
        return found

    training = TrainingConfig(epochs=2, batch_size=8, anneal=True, warmup=0.2, weight_decay=0.1)
    experiment = replace(SPANISH, encoder=corners, decoder=decoder, training=training)
    alone = weights(1)
    trained, reset = [], keras.Model.reset_metrics  # Keras calls it on each objective whose step it traces or runs
    monkeypatch.setattr(keras.Model, "reset_metrics", lambda model: (trained.append(model), reset(model)))
    other, after = weights(0), weights(1)
    assert len(set(map(id, trained))) < 2
    assert np.array_equal(alone, after) and not np.allclose(alone, other)


def test_reverting_gives_the_weighted_mean_of_two_stages_and_trains_nothing(corpus, forbid_training):
    def weights(**further):
        experiment = replace(SPANISH, self_critical=SelfCriticalConfig(learning_rate=0.01, temperature=2, **further))
        decoder = Run(Workspace(name="colours"), experiment, corpus=corpus).train().decoder
        return np.concatenate([each.ravel() for each in decoder.get_weights()])

    before, after = weights(), weights(epochs=1)
    forbid_training()
    assert np.abs(after - before).max() > 1e-3
    np.testing.assert_allclose(weights(epochs=1, revert=0.25), 0.25 * before + 0.75 * after, atol=1e-6)
