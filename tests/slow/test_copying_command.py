"""`caplib train --decoder copying`, and what can be done with its model. It uses the real SigLIP."""

import shutil

import keras
import pytest

from caplib import Captioner
from caplib.data.samples import sample_photos
from caplib.own import train_captioner

pytestmark = pytest.mark.slow
SMALL = {"decoder.width": 32, "vectors.width": 32, "training.epochs": 3}
NOUNS = {"astronaut": "spacesuit", "admiral": "hat", "photographer": "tripod", "cat": "cat", "coffee": "cup"}


def captions(folder, template):
    rows = (f"{name},{template.format(NOUNS.get(name, name))}" for name in sample_photos())
    (file := folder / f"{template[0]}.csv").write_text("\n".join(["image,caption", *rows]), "utf-8")
    return file


def test_a_copying_model_takes_words_and_a_new_handicap_and_starts_a_german_one(tmp_path, caplib, refused, monkeypatch):
    (images := tmp_path / "images").mkdir()
    for name, photo in sample_photos().items():
        shutil.copy(photo, images / f"{name}{photo.suffix}")
    english, model = captions(tmp_path, "a photo of a {}"), tmp_path / "model"
    train_captioner(english, images, model, decoder="copying", settings=SMALL)
    (words := tmp_path / "words.txt").write_text("Tabby Cat\n")
    code, out, _ = caplib("caption", sample_photos()["cat"], "--model", model, "--words", words, "--n", 20)
    assert code == 0 and "tabby cat" in out
    assert "its decoder" in refused(
        "train", english, "--images", images, "--out", tmp_path / "no", "--from", model, "--decoder", "transformer"
    )

    with monkeypatch.context() as patch:
        patch.setattr(keras.Model, "compile", lambda *_, **__: pytest.fail("trained again"))
        train_captioner(
            english, images, model, decoder="copying", settings=SMALL | {"decoder.handicap": 0.5}, overwrite=True
        )
    assert Captioner.load(model).decoder.config.handicap == 0.5

    german = captions(tmp_path, "ein Foto mit einem {}")
    train_captioner(german, images, tmp_path / "de", lang="de", start_from=model, settings={"training.epochs": 1})
    Captioner.load(tmp_path / "de").save(tmp_path / "copy")
    assert "can use only the words" in caplib("caption", images, "--model", tmp_path / "copy", "--words", words)[2]
    assert (tmp_path / "copy" / "training_photos.json").exists()
