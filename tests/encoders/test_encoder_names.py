"""From a name to a record, and back from a saved model. The hub is a server on this computer."""

import json
import shutil

import numpy as np
import pytest
from huggingface_hub import constants
from PIL import Image

from benchmarks import random_encoders
from caplib.encoders import specs
from caplib.encoders.preprocessing import from_timm, from_transformers
from caplib.encoders.specs import View, check_name, encoder_spec, encoder_title, manifest_entry, read_entry
from caplib.errors import CaplibError

FIRST, SECOND = "a" * 40, "b" * 40
KEYS = {
    "resnet18": "resnet18-94b6fd628fab8ad7",
    "resnet50": "resnet50-89d21d58cc9359c0",
    "vgg16": "vgg16-ad519e15dfa61396",
    "vgg16-torchvision": "vgg16-torchvision-a13716a9b2aa25d1",
    "dinov2-small": "dinov2-small-f9cad94931ff047f",
    "siglip": "google--siglip-base-patch16-224-b4e1c5b1a930535e",
}


def test_short_names_keep_the_keys_of_stored_features_and_need_no_network(hub):
    assert {name: encoder_spec(name).key for name in specs.SHORT_NAMES} == KEYS
    assert read_entry({"name": "resnet18", "key": "resnet18-people-0123"}) == (
        encoder_spec("resnet18"),
        "resnet18-people-0123",
    )
    assert [encoder_title(name) for name in ("vgg16", "timm/vgg16.tv_in1k")] == ["VGG16", "timm/vgg16.tv_in1k"]
    assert hub.asked == []


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("resnet5", 'Did you mean "resnet50"'),
        *((name, "not an image model") for name in ("gpt2", "", "../none", "a/b/c", "a\0b", "x" * 5000)),
    ],
    ids=lambda text: repr(text[:20]),
)
def test_what_is_no_name_is_refused_without_the_network(hub, name, reason):
    with pytest.raises(CaplibError, match=reason):
        check_name(name)
    assert hub.asked == []


def test_a_hub_name_is_asked_for_once_and_keeps_its_commit_when_main_moves(hub):
    random_encoders.siglip(hub.folder / "lab/eyes" / FIRST)
    spec = encoder_spec("lab/eyes")
    assert (spec.title, spec.architecture.family, spec.source.is_cached(*spec.text_files)) == (
        "lab/eyes",
        "siglip",
        False,
    )
    spec.download()
    random_encoders.dinov2(hub.folder / "lab/eyes" / SECOND)
    moved = encoder_spec("lab/eyes@main")
    assert (moved.architecture.family, moved.key == spec.key) == ("dinov2", False)

    hub.asked.clear()
    again = encoder_spec("lab/eyes")
    again.download()
    assert (again, again.source.is_cached(*again.text_files), hub.asked) == (spec, True, [])
    assert encoder_spec(f"lab/eyes@{FIRST}").key == spec.key


def test_the_size_of_the_weights_is_said_before_their_download_and_only_then(hub, capsys):
    weights = random_encoders.siglip(hub.folder / "lab/eyes" / FIRST) / "model.safetensors"
    weights.write_bytes(bytes(3_000_000))
    for said in (1, 0):
        encoder_spec("lab/eyes").download()
        assert capsys.readouterr().err.count("Downloading lab/eyes, 3 MB.") == said


def test_a_saved_model_gets_its_own_commit_on_another_machine_and_then_offline(hub, tmp_path, home, monkeypatch):
    random_encoders.siglip(hub.folder / "lab/eyes" / FIRST)
    key = View(encoder_spec("lab/eyes"), "tokens", 4).key
    entry = manifest_entry("lab/eyes", key)
    assert entry == {"name": "lab/eyes", "key": key, "commit": FIRST}

    shutil.rmtree(home)
    shutil.rmtree(tmp_path / "cache")
    random_encoders.siglip(hub.folder / "lab/eyes" / SECOND, seed=1)
    assert encoder_spec("lab/eyes").files.commit == SECOND
    read_entry(entry)[0].download()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    (weights,) = read_entry(entry)[0].files.weight_files()
    assert weights.read_bytes() == (hub.folder / "lab/eyes" / FIRST / "model.safetensors").read_bytes()
    with pytest.raises(CaplibError, match=r"Cannot download .* lab/other .*HF_HUB_OFFLINE"):
        encoder_spec("lab/other")


VIT = {"model_type": "vit", "image_size": 32, "hidden_size": 16}


@pytest.mark.parametrize(
    ("config", "processor", "reason"),
    [
        (None, None, "does not exist"),
        ({"model_type": "gpt2"}, None, "not an image model: its type is gpt2"),
        ({"model_type": "whisper"}, {"feature_size": 80}, "not an image model: its type is whisper"),
        (VIT, None, "has no preprocessor_config.json"),
        (VIT | {"auto_map": {"AutoModel": "mine.Model"}}, random_encoders.SQUASHED, "needs remote code"),
        (VIT, random_encoders.SQUASHED | {"auto_map": {"AutoImageProcessor": "mine.Photos"}}, "needs remote code"),
        ({"architecture": "resnet18", "pretrained_cfg": {"tag": "a"}}, None, "incomplete or damaged"),
        ([], None, "holds no settings"),
    ],
)
def test_what_cannot_be_an_encoder_is_refused_before_any_weights_are_asked_for(hub, home, config, processor, reason):
    if config is not None:
        random_encoders.save(hub.folder / "lab/thing" / FIRST, config, processor)
    with pytest.raises(CaplibError, match=reason):
        encoder_spec("lab/thing")
    assert not [path for path in hub.asked if "safetensors" in path]
    assert not list(home.rglob("*.json"))


def test_pickled_weights_are_never_fetched(hub):
    folder = random_encoders.siglip(hub.folder / "lab/old" / FIRST)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(CaplibError, match=r"has no model\.safetensors"):
        encoder_spec("lab/old").download()
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"a": "pytorch_model.bin"}}))
    with pytest.raises(CaplibError, match="no such safetensors file"):
        encoder_spec(folder)
    assert not [path for path in hub.asked if path.endswith(".bin")]


def test_without_the_extra_the_message_gives_the_command(hub, monkeypatch):
    random_encoders.save(hub.folder / "lab/vit" / FIRST, VIT, random_encoders.SQUASHED)
    monkeypatch.setattr(specs, "find_spec", lambda name: None)
    with pytest.raises(CaplibError, match=r"pip install .*\[transformers\]"):
        encoder_spec("lab/vit").download()
    assert not [path for path in hub.asked if "safetensors" in path]


def test_a_folder_is_known_by_its_files_wherever_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = random_encoders.siglip(tmp_path / "my models" / "vgg16")
    spec = encoder_spec("my models/vgg16")
    entry = manifest_entry(spec, spec.key)
    assert (entry["name"], spec.architecture.family) == ("./vgg16", "siglip") and "my models" not in str(entry)
    monkeypatch.chdir(folder)
    assert read_entry(entry)[0].source == spec.source

    monkeypatch.chdir(tmp_path)
    moved = folder.rename(tmp_path / "moved")
    with pytest.raises(CaplibError, match="there is no folder"):
        read_entry(entry)
    assert read_entry(entry, moved)[0].key == encoder_spec(moved).key == spec.key
    random_encoders.siglip(folder, seed=1)
    with pytest.raises(CaplibError, match="are not the ones that it had"):
        read_entry(entry)
    (moved / "preprocessor_config.json").write_text(json.dumps(random_encoders.SQUASHED | {"resample": 2}))
    assert len({spec.key, encoder_spec(folder).key, encoder_spec(moved).key}) == 3


@pytest.mark.parametrize(
    ("steps", "size", "resized", "corner", "how"),
    [
        (from_timm(random_encoders.TIMM), (501, 333), (385, 256), (80, 16), Image.BILINEAR),
        (from_timm(random_encoders.TIMM), (100, 152), (256, 389), (16, 82), Image.BILINEAR),
        (from_timm(random_encoders.TIMM), (100, 153), (256, 391), (16, 84), Image.BILINEAR),
        (from_timm(random_encoders.TIMM | {"crop_mode": "squash"}), (501, 333), (256, 256), (16, 16), Image.BILINEAR),
        (from_transformers(random_encoders.CROPPED), (100, 153), (36, 55), (2, 11), Image.BICUBIC),
        (from_transformers(random_encoders.SQUASHED | {"resample": 2}), (100, 153), (32, 32), (0, 0), Image.BILINEAR),
    ],
)
def test_a_photo_is_resized_and_cropped_as_the_model_states(tmp_path, steps, size, resized, corner, how):
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), "uint8"))
    photo.save(tmp_path / "noise.png")
    wanted = photo.resize(resized, how).crop((*corner, corner[0] + steps.side, corner[1] + steps.side))
    np.testing.assert_allclose(steps.load(tmp_path / "noise.png").astype(int), np.array(wanted), atol=1)
