"""Each family on a tiny checkpoint. tests/slow holds them to their references with the real weights."""

import json

import keras
import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file, save_file
from scipy.special import softmax

from benchmarks import random_encoders
from caplib.data.samples import sample_photos
from caplib.encoders import cache
from caplib.encoders.loading import load_encoder, tunable_encoder
from caplib.encoders.specs import MIRRORED, View, encoder_spec, manifest_entry, read_entry
from caplib.errors import CaplibError
from caplib.images import load_photo

PHOTOS = list(sample_photos().values())[2:5]


def features(encoder, layout="vector", side=0, suffix=""):
    spec = encoder_spec(encoder)
    loaded = load_encoder(spec, View(spec, layout, side).key + suffix, "float32")
    return cache.encode([loaded], PHOTOS, load=loaded.load)[0].astype("float32")


def pixels_for(folder):
    return np.stack([encoder_spec(folder).architecture.preprocessing.load(photo) for photo in PHOTOS]) / 255


def test_vgg_gives_fc2_and_the_last_maps(tmp_path):
    weights = load_file(random_encoders.vgg(tmp_path) / "model.safetensors")
    maps = ((pixels_for(tmp_path) - [0.4, 0.5, 0.6]) / [0.2, 0.25, 0.3]).transpose(0, 3, 1, 2)
    for position in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28):
        windows = sliding_window_view(np.pad(maps, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
        maps = np.einsum("bihwyx,oiyx->bohw", windows, weights[f"features.{position}.weight"], optimize=True)
        maps = np.maximum(0, maps + weights[f"features.{position}.bias"][:, None, None])
        if position in (2, 7, 14, 21, 28):
            maps = maps.reshape(3, 6, -1, 2, maps.shape[-1] // 2, 2).max(axis=(3, 5))
    vector = maps.reshape(3, -1)
    for name in ("pre_logits.fc1", "pre_logits.fc2"):
        vector = np.maximum(0, vector @ weights[f"{name}.weight"].reshape(24, -1).T + weights[f"{name}.bias"])
    np.testing.assert_allclose(features(tmp_path)[:, 0, 0], vector, rtol=2e-3, atol=1e-4)
    np.testing.assert_allclose(features(tmp_path, "maps", 7), maps.transpose(0, 2, 3, 1), rtol=2e-3, atol=1e-4)


def test_vgg_fine_tunes_all_but_its_first_twelve_layers(tmp_path):
    encoder = tunable_encoder(random_encoders.vgg(tmp_path), "tuned", 8)
    assert len(encoder.trunk.get_layer("frozen").layers) == 12
    assert encoder.spec.architecture.tuning.frozen == "first 12 layers"
    assert not encoder.trunk.trainable_weights
    kernels = [tuple(weight.shape) for weight in encoder.top.trainable_weights if weight.name == "kernel"]
    assert kernels == [(3, 3, 6, 6)] * 5 + [(7 * 7 * 6, 8), (8, 8)]


def siglip_by_hand(weights, pixels):
    def dense(x, name):
        return x @ weights[f"{name}.weight"].reshape(-1, x.shape[-1]).T + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def attend(*projected):
        q, k, v = (x.reshape(len(x), -1, 2, 8).swapaxes(1, 2) for x in projected)
        return (softmax(q @ k.swapaxes(2, 3) / np.sqrt(8), axis=-1) @ v).swapaxes(1, 2).reshape(3, -1, 16)

    def mlp(x, name):
        x = dense(x, f"{name}.fc1")
        return dense(x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))), f"{name}.fc2")

    x = (2 * pixels - 1).reshape(3, 4, 8, 4, 8, 3).transpose(0, 1, 3, 5, 2, 4).reshape(3, 16, -1)
    x = dense(x, "embeddings.patch_embedding") + weights["embeddings.position_embedding.weight"]
    for block in ("encoder.layers.0", "encoder.layers.1"):
        projected = (dense(norm(x, f"{block}.layer_norm1"), f"{block}.self_attn.{part}_proj") for part in "qkv")
        x = x + dense(attend(*projected), f"{block}.self_attn.out_proj")
        x = x + mlp(norm(x, f"{block}.layer_norm2"), f"{block}.mlp")
    x = norm(x, "post_layernorm")
    kernels, biases = (np.split(weights[f"head.attention.in_proj_{part}"], 3) for part in ("weight", "bias"))
    projected = (y @ k.T + b for y, k, b in zip((weights["head.probe"], x, x), kernels, biases, strict=True))
    pooled = dense(attend(*projected), "head.attention.out_proj")
    return np.concatenate([pooled + mlp(norm(pooled, "head.layernorm"), "head.mlp"), x], axis=1)


@pytest.mark.parametrize("saved_as", ["one file", "shards of bfloat16"])
def test_siglip_gives_its_pooled_vector_and_its_patches(tmp_path, saved_as):
    weights = load_file(file := random_encoders.siglip(tmp_path) / "model.safetensors")
    if saved_as != "one file":
        file.unlink()
        weights = {name: weight.astype(ml_dtypes.bfloat16) for name, weight in weights.items()}
        places = {name: f"part{number % 2}.safetensors" for number, name in enumerate(weights)}
        (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
        for shard in set(places.values()):
            save_file({name: weights[name] for name in weights if places[name] == shard}, tmp_path / shard)
    tower = {name.removeprefix("vision_model."): weight.astype("float64") for name, weight in weights.items()}
    wanted = siglip_by_hand(tower, pixels_for(tmp_path))
    np.testing.assert_allclose(features(tmp_path, "tokens", 4)[:, 0], wanted, rtol=2e-3, atol=1e-3)


def test_dinov2_is_built_from_its_config_and_fine_tunes_only_the_new_layers(tmp_path):
    tokens = features(random_encoders.dinov2(tmp_path), "tokens", 4)
    assert tokens.shape == (3, 1, 17, 16)
    encoder = tunable_encoder(tmp_path, "tuned", 8, "float32")
    assert not encoder.spec.architecture.tuning.trained
    vectors, tuned = cache.encode([encoder.trunk_only, encoder], PHOTOS, load=encoder.load)
    np.testing.assert_array_equal(vectors, tokens[:, :, :1])
    assert [tuple(weight.shape) for weight in encoder.top.trainable_weights] == [(16, 8), (8,), (8, 8), (8,)]
    np.testing.assert_allclose(tuned[:, 0, 0], keras.ops.convert_to_numpy(encoder.top(vectors)), atol=5e-3)


@pytest.mark.parametrize("damage", ["cut off", "another model's"])
def test_damaged_weights_are_named(tmp_path, damage):
    file = random_encoders.siglip(tmp_path / "a") / "model.safetensors"
    other = random_encoders.vgg(tmp_path / "b") / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-9] if damage == "cut off" else other.read_bytes())
    with pytest.raises(CaplibError, match="are damaged, or do not fit"):
        load_encoder(tmp_path / "a")


def quarters(pixels):
    return pixels.reshape(len(pixels), 2, 112, 2, 112, 3).mean(axis=(2, 4)) / 255


def test_a_function_gives_vectors_maps_and_mirrored_maps():
    wanted = quarters(np.stack([load_photo(photo) for photo in PHOTOS]))
    np.testing.assert_allclose(features(quarters, "maps", 2), wanted, atol=1e-3)
    np.testing.assert_allclose(features(quarters, "maps", 2, MIRRORED), wanted[:, :, ::-1], atol=1e-3)
    np.testing.assert_allclose(features(quarters)[:, 0, 0], wanted.mean(axis=(1, 2)), atol=1e-3)


def test_a_function_sees_only_real_photos_and_its_vector_fills_every_region():
    found = features(lambda pixels: pixels.mean(axis=(1, 2)) / pixels.std(axis=(1, 2)), "tokens", 2)
    assert found.shape == (3, 1, 5, 3)
    np.testing.assert_array_equal(found, found[:, :, :1].repeat(5, axis=2))


def test_a_function_is_known_by_its_code_and_the_values_that_it_uses():
    def scaled(by):
        return lambda pixels: by * quarters(pixels)

    assert encoder_spec(scaled(2)).key == encoder_spec(scaled(2)).key
    assert len({encoder_spec(each).key for each in (scaled(2), scaled(3), quarters)}) == 3


def test_a_saved_model_takes_its_own_function_and_no_other():
    key = View(encoder_spec(quarters), "maps", 2).key
    entry = json.loads(json.dumps(manifest_entry(quarters, key)))
    spec, found = read_entry(entry, lambda pixels: quarters(pixels.astype("float32")))
    assert load_encoder(spec, found).view.side == 2
    with pytest.raises(CaplibError, match=r"Captioner.load\(folder, encoder=quarters\)"):
        read_entry(entry)
    with pytest.raises(CaplibError, match="gives different features"):
        read_entry(entry, lambda pixels: 1 - quarters(pixels))
    with pytest.raises(CaplibError, match="works with no other"):
        read_entry(manifest_entry("resnet18", encoder_spec("resnet18").key), quarters)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda pixels: None, "gave None"),
        (lambda pixels: {"a": 1}, "not an array of numbers"),
        (lambda pixels: pixels.mean(axis=(0, 1, 2)), r"the shape \(3,\)"),
        (lambda pixels: pixels[:, :2, :3], "square maps"),
        (lambda pixels: np.full((len(pixels), 2), np.nan), "NaN"),
        (lambda pixels: pixels.sum(axis=(1, 2)), "up to 65,504"),
        (lambda pixels: np.ones((len(pixels), len(pixels))), "same shape for all"),
    ],
)
def test_a_function_that_gives_no_features_is_told_why(function, reason):
    with pytest.raises(CaplibError, match=reason):
        features(function)
