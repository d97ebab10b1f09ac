import shutil
from contextlib import suppress
from dataclasses import replace

import keras
import keras_hub
import numpy as np
import pytest
from filelock import FileLock, Timeout
from PIL import Image

from caplib.data import tasks
from caplib.data.samples import sample_photos
from caplib.encoders import cache, finetuned
from caplib.encoders.loading import folder_of, load_encoder, tunable_encoder
from caplib.encoders.specs import encoder_spec
from caplib.errors import CaplibError
from caplib.images import load_photo
from caplib.runs import fine_tune
from caplib.studies import people

PHOTOS = list(sample_photos().values())
PIXELS = np.stack([load_photo(photo) for photo in PHOTOS])


def cosines(a, b):
    a, b = (np.array(x, "float32").reshape(len(x), -1) for x in (a, b))
    return (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


@pytest.fixture
def vgg(monkeypatch):
    """Keras's VGG16 with random weights in place of the download."""
    network = keras.applications.VGG16(weights=None)
    for layer in network.layers[1:]:
        if layer.weights:
            layer.kernel.assign(1.4 * layer.kernel)  # or the signal fades on the way up
    monkeypatch.setattr(keras.applications, "VGG16", lambda weights: network)
    return network


def test_vgg16_features_are_fc2_of_caffe_style_pixels(vgg):
    encoder = load_encoder("vgg16", precision="float32")
    bgr = PIXELS[:1, ..., ::-1] - np.array([103.939, 116.779, 123.68], "float32")
    wanted = np.array(keras.Model(vgg.input, vgg.get_layer("fc2").output)(bgr))
    features = encoder.finish(encoder.frozen_output(PIXELS[:1]))
    assert features.shape == (1, 1, 1, 4096)
    np.testing.assert_allclose(features[:, 0, 0], wanted, atol=2e-3 * wanted.max())


def test_vgg16_fine_tunes_all_but_its_first_12_layers_under_two_new_ones(vgg):
    encoder = tunable_encoder("vgg16", "test", 4096)
    training = {id(weights) for weights in encoder.top.trainable_weights}
    trains = [id(layer.kernel) in training for layer in vgg.layers if layer.weights]
    assert trains == [False] * 8 + [True] * 5 + [False] * 3  # convolutions to block4_conv1, the rest, ImageNet's head
    assert not encoder.trunk.trainable_weights
    assert [tuple(layer.kernel.shape) for layer in encoder.top.layers[-2:]] == [(25088, 4096), (4096, 4096)]
    assert {layer.activation for layer in encoder.top.layers[-2:]} == {keras.activations.relu}


def test_vgg16_weights_that_cannot_be_had(monkeypatch):
    def offline(weights):
        raise Exception("URL fetch failure")

    monkeypatch.setattr(keras.applications, "VGG16", offline)
    with pytest.raises(CaplibError, match=r"vgg16 weights.*encoder=vgg16-torchvision"):
        load_encoder("vgg16")


@pytest.mark.parametrize(("precision", "least"), [("float32", 0.99999), ("auto", 0.999)])
def test_folded_resnet_agrees_with_keras_hub(precision, least):
    standard = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    network = keras_hub.models.Backbone.from_preset(str(encoder_spec("resnet18").files.download()))
    wanted = np.array(network(standard.astype("float32"))).mean(axis=(1, 2))
    (features,) = cache.encode([load_encoder("resnet18", precision=precision)], PHOTOS)
    assert cosines(features, wanted).min() > least


def test_fine_tuning_moves_only_the_last_stage_never_batchnorm_and_mends_damage(demo):
    few = tasks.cifar_people(demo.data, "test")
    few = replace(few, photos=few.photos[::5], labels=few.labels[::5])
    experiment = replace(people.SIZES["demo"], finetune=replace(people.SIZES["demo"].finetune, epochs=1, width=8))
    key = finetuned.fine_tune(experiment, few, few, demo.folder / "scratch")["fingerprint"]
    plain, saved = load_encoder("resnet18"), load_encoder("resnet18", key)
    for before, after in zip(plain.trunk.get_weights(), saved.trunk.get_weights(), strict=True):
        np.testing.assert_array_equal(before, after)
    for before, after in zip(plain.top.layers[0].weights, saved.top.layers[0].weights, strict=True):
        assert np.array_equal(before.numpy(), after.numpy()) == (before.name != "kernel"), before.path

    weights = folder_of(key) / "top.weights.h5"
    weights.write_bytes(weights.read_bytes()[:1000])
    with pytest.raises(CaplibError, match="or is damaged"):
        load_encoder("resnet18", key)
    finetuned.fine_tune(experiment, few, few, demo.folder / "scratch")
    for first, again in zip(saved.top.get_weights(), load_encoder("resnet18", key).top.get_weights(), strict=True):
        np.testing.assert_allclose(first, again, atol=1e-4)


def test_the_demo_encoder_learns_its_five_classes(demo):
    confusion = np.array(fine_tune(demo, people.SIZES["demo"])["confusion"])
    assert confusion.sum(axis=1).tolist() == [8] * 5
    assert np.trace(confusion) / confusion.sum() > 0.4


class MeanColour:
    cache_key, batch, seen = "mean", 2, 0
    load = staticmethod(load_photo)

    def frozen_output(self, pixels):
        self.seen += int(pixels.any(axis=(1, 2, 3)).sum())
        return pixels.mean(axis=(1, 2), keepdims=True)

    def finish(self, frozen):
        return frozen.astype("float16")


def test_the_cache_encodes_each_photo_once_and_notices_an_edit(home, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SHARD", 3)
    photos, encoder = [tmp_path / f"{n}.png" for n in range(7)], MeanColour()
    for n, photo in enumerate(photos):
        Image.new("L", (4, 4), n + 1).save(photo)
    cache.extract([encoder], photos[:5])
    cache.extract([encoder], [*photos, shutil.copy(photos[0], tmp_path / "copy.png")])
    assert encoder.seen == 7
    Image.new("L", (4, 4), 99).save(photos[2])
    cache.extract([encoder], photos)
    assert cache.Features("mean", photos[::-1])[:][:, 0, 0, 0].tolist() == [7, 6, 5, 4, 99, 2, 1]


@pytest.mark.parametrize("suffix", ["npy", "json"])
@pytest.mark.parametrize("kept", [0, 20, -2])
def test_a_cut_off_shard_is_encoded_again_and_the_others_are_not(home, tmp_path, monkeypatch, suffix, kept):
    monkeypatch.setattr(cache, "SHARD", 2)
    photos, encoder = [tmp_path / f"{n}.png" for n in range(4)], MeanColour()
    for n, photo in enumerate(photos):
        Image.new("L", (4, 4), n + 1).save(photo)
    cache.extract([encoder], photos)
    file = min((home / "features" / "mean").glob(f"*.{suffix}"))
    file.write_bytes(file.read_bytes()[:kept])
    cache.extract([encoder], photos)
    assert encoder.seen == 4 + 2
    assert cache.Features("mean", photos)[:][:, 0, 0, 0].tolist() == [1, 2, 3, 4]


def test_encoding_locks_out_jobs_on_the_same_features_and_no_others(home):
    def is_free(key):
        with suppress(Timeout), FileLock(home / "features" / key / ".lock").acquire(blocking=False):
            return True
        return False

    class Watching(MeanColour):
        def finish(self, frozen):
            self.free = {key: is_free(key) for key in ("mean", "other", "")}
            return super().finish(frozen)

    cache.extract([encoder := Watching()], PHOTOS[:1])
    assert encoder.free == {"mean": False, "other": True, "": True}


def test_a_broken_photo_is_named_and_finished_shards_stay(home, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SHARD", 3)
    (tmp_path / "broken.jpg").write_text("not a photo")
    with pytest.raises(CaplibError, match=r"broken\.jpg"):
        cache.extract([MeanColour()], [*PHOTOS, tmp_path / "broken.jpg"])
    assert cache.missing("mean", PHOTOS) == []


def test_more_shards_than_the_limit_of_open_files(home, tmp_path, monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(cache, "SHARD", 1)
    photos = [tmp_path / f"{n}.png" for n in range(200)]
    for n, photo in enumerate(photos):
        Image.new("L", (4, 4), n).save(photo)
    cache.extract([MeanColour()], photos)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (150, limits[1]))
    try:
        readers = [cache.Features("mean", photos) for _ in range(3)]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert readers[2][:][:, 0, 0, 0].tolist() == list(range(200))
