"""Training an encoder's last blocks on the captions, with tiny random encoders."""

from dataclasses import replace

import colours
import numpy as np
import pytest
from keras import ops

from benchmarks import random_encoders, random_language_models
from caplib import Captioner, store
from caplib.config import AttentionConfig, CopyingConfig, Experiment, MergeConfig, TrainingConfig
from caplib.data import Corpus, Example
from caplib.data.samples import sample_photos
from caplib.decoders import new_decoder_with_blocks
from caplib.encoders import cache
from caplib.encoders.last_blocks import trained_part
from caplib.encoders.loading import load_encoder
from caplib.encoders.specs import View, cache_key, check_encoder, encoder_spec
from caplib.errors import CaplibError
from caplib.own import train_captioner
from caplib.runs import extract_features
from caplib.training.batches import GroupedBatches
from caplib.training.loop import train_epoch
from caplib.training.objectives import caption_objective
from caplib.workspace import Workspace

PHOTOS = list(sample_photos().values())[2:4]
SMALL = {"decoder.width": 16, "decoder.inner_width": 16, "decoder.layers": 1, "decoder.side": 2, "vectors.width": 16}
QUICK = {"training.epochs": 20, "training.batch_size": 8, "training.learning_rate": 1e-2, "search.beams": 2}


def encoded(view):
    return cache.encode([load_encoder(view.spec, view.key, "float32")], PHOTOS)[0].astype("float32")


@pytest.mark.parametrize(
    ("make", "layout", "side", "blocks"),
    [
        (random_encoders.resnet, "vector", 0, 3),
        (random_encoders.dinov2, "tokens", 3, 1),
        (random_encoders.siglip, "tokens", 2, 2),
        (random_language_models.smolvlm, "maps", 2, 1),
    ],
)
def test_before_training_the_two_parts_give_the_whole_encoders_features(tmp_path, make, layout, side, blocks):
    whole = View(encoder_spec(make(tmp_path)), layout, side)
    cut = replace(whole, trained_blocks=blocks)
    cached, wanted = encoded(cut), encoded(whole)
    assert cached[0].size == pytest.approx(cut.values, rel=0.1)  # which plans the disk
    found = ops.convert_to_numpy(trained_part(cut, "float32")(cached))
    np.testing.assert_allclose(found, wanted, atol=5e-3 * np.abs(wanted).max())


def test_experiments_that_cut_one_encoder_in_different_places_each_get_their_own_features(tmp_path, home):
    encoder, examples = random_encoders.dinov2(tmp_path / "dinov2"), [Example(p.name, p, "A photo.") for p in PHOTOS]
    experiments = [
        Experiment(encoder=encoder, precision="float32", training=TrainingConfig(encoder_layers=n)) for n in (1, 0, 2)
    ]
    extract_features(Workspace(), experiments, corpus=Corpus(examples, (), ()))
    for view in map(View.of, experiments):
        np.testing.assert_allclose(cache.Features(cache_key(view.key, "float32"), PHOTOS)[:], encoded(view), atol=1e-2)


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_the_blocks_learn_at_their_own_rate_and_batch_norm_stays(tmp_path, precision):
    view = View(encoder_spec(random_encoders.resnet(tmp_path)), trained_blocks=1)
    model = new_decoder_with_blocks(MergeConfig(width=8), np.ones((9, 8)), view, precision)
    before = {id(weight): weight.numpy() for weight in model.weights}
    config = TrainingConfig(learning_rate=0.01, encoder_rate=0.1)
    objective = caption_objective(model, config, 1, precision)
    if precision == "float16":
        objective.optimizer.initial_scale = 8  # or the first steps would only find the scale
    batches = GroupedBatches(encoded(view), [[[1, 5, 2], [1, 6, 2]], [[1, 7, 2], [1, 8, 2]]], 4)
    train_epoch(objective, batches, np.random.default_rng(0))

    def largest_change(weights):
        return max(np.abs(weight.numpy() - before[id(weight)]).max() for weight in weights)

    # Adam's first step moves a weight by the learning rate.
    assert largest_change(model.decoder.trainable_weights) == pytest.approx(0.01, rel=0.05)
    assert largest_change(model.blocks.trainable_weights) == pytest.approx(0.001, rel=0.05)
    assert {weight.name for weight in model.blocks.trainable_weights} == {"kernel"}
    assert largest_change(model.blocks.non_trainable_weights) == 0


@pytest.mark.filterwarnings("ignore:.*has this caption at line")
def test_a_model_keeps_its_trained_blocks_and_training_goes_on_from_them(tmp_path, home):
    data, encoder = colours.write(tmp_path, copies=2), random_encoders.siglip(tmp_path / "siglip")
    settings = SMALL | QUICK | {"encoder": encoder, "training.encoder_layers": 1}
    scores = train_captioner(data / "captions.csv", data, tmp_path / "first", settings=settings)
    assert scores["CIDEr"] > scores["shuffled_CIDEr"]
    assert "1 of its blocks trained" in (tmp_path / "first" / store.CARD).read_text(encoding="utf-8")

    first = Captioner.load(tmp_path / "first")
    red, blue = first.caption([data / "red20.png", data / "blue21.png"])
    assert red.startswith("a red") and blue.startswith("a blue")
    pretrained = trained_part(View(encoder_spec(encoder), "tokens", 2, 1), "float32").get_weights()
    assert max(np.abs(a - b).max() for a, b in zip(first.decoder.blocks.get_weights(), pretrained, strict=True)) > 1e-3

    still = {"training.epochs": 1, "training.learning_rate": 1e-8, "search.beams": 2}
    train_captioner(data / "captions.csv", data, tmp_path / "second", start_from=tmp_path / "first", settings=still)
    for a, b in zip(
        first.decoder.get_weights(), Captioner.load(tmp_path / "second").decoder.get_weights(), strict=True
    ):
        np.testing.assert_allclose(a, b, atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "layers", "cause"),
    [
        ({"encoder": "vgg16"}, 1, "cannot train VGG16"),
        ({"encoder": "resnet18"}, 9, "only 8 blocks"),
        ({"encoder": "siglip", "decoder": CopyingConfig()}, 1, "copying decoder"),
        ({"encoder": "resnet18", "fine_tuned": True}, 1, "fine-tuned on classes"),
        ({"encoder": "resnet18", "decoder": AttentionConfig(), "side_tasks": ("actions",)}, 1, "side tasks"),
    ],
)
def test_what_cannot_train_is_refused_with_the_cause(changes, layers, cause):
    with pytest.raises(CaplibError, match=cause):
        check_encoder(Experiment(training=TrainingConfig(encoder_layers=layers), **changes))
