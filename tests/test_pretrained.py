"""The captioners that come with the package."""

import json
import re
import shutil
from pathlib import Path

import pytest

import caplib as package
from caplib import store
from caplib.data import flickr8k
from caplib.data.samples import sample_photos
from caplib.errors import CaplibError
from caplib.evaluation import meteor
from caplib.evaluation.results import load_system
from caplib.folders.model import ModelFolder, pretrained_folder
from caplib.studies import captioners, modern
from caplib.text.arabic import is_arabic

RESULTS = Path(__file__).parents[1] / "report" / "results"
EXPERIMENTS = {"en": modern.BEST, "en-large": captioners.LARGE.name, "ar": modern.ARABIC_BEST}
ON_FLICKR8K = EXPERIMENTS | {"en-large": captioners.ON_FLICKR8K}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_is_small_and_is_the_model_that_was_scored(name):
    folder, scored = pretrained_folder(name), load_system(RESULTS / EXPERIMENTS[name]).facts
    assert max(file.stat().st_size for file in folder.iterdir()) <= 15e6
    manifest = store.read_json(folder / store.MANIFEST)
    assert (manifest["lang"], manifest["training"]) == (name[:2], scored["training"])
    assert manifest["search"] == scored["settings"]["search"]


def test_the_command_needs_only_a_photo_and_writes_either_language(caplib, refused):
    photo = sample_photos()["cat"]
    english, arabic = (json.loads(caplib("caption", photo, "--json", *more)[1]) for more in ([], ["--lang", "ar"]))
    assert re.fullmatch(r"A .*\bcat\b.*\.", english[0]["caption"]) and is_arabic(arabic[0]["caption"])
    assert "writes en, not ar" in refused("caption", photo, "--model", pretrained_folder("en"), "--lang", "ar")
    with pytest.raises(CaplibError, match="language"):
        package.Captioner.pretrained("fr")


@pytest.mark.parametrize("model", ["en", "ar", pytest.param("en-large", marks=pytest.mark.slow)])
def test_from_photo_files_it_says_what_was_scored(real_data, model):
    scored = dict(list(load_system(RESULTS / ON_FLICKR8K[model]).captions().items())[:16])
    said = package.Captioner.pretrained(model).caption([real_data / flickr8k.PHOTOS / name for name in scored])
    assert sum(a == b for a, b in zip(said, scored.values(), strict=True)) >= 11  # other hardware rounds otherwise


def test_training_goes_on_from_the_shipped_weights(caplib, tmp_path, monkeypatch):
    monkeypatch.setattr(meteor, "available", lambda: False)
    monkeypatch.chdir(tmp_path)
    names = [Path(shutil.copy(photo, tmp_path)).name for photo in sample_photos().values()]
    places = ("field", "park", "street", "garden", "room", "forest")
    rows = [f"{name},a wombat in a {place}" for name, place in zip(names, places, strict=True)]
    store.write_text(Path("mine.csv"), "\n".join(["photo,caption", *rows]))
    still = ["training.epochs=1", "training.learning_rate=1e-8"]
    assert caplib("train", "mine.csv", "--images", ".", "--out", "model", "--from", "en", "--set", *still)[0] == 0
    assert ModelFolder("model").vocabulary.words == (*ModelFolder(pretrained_folder("en")).vocabulary.words, "wombat")
    assert len(store.read_json(Path("model/predictions.json"))[0]["caption"].split()) > 4  # fluent after one step
