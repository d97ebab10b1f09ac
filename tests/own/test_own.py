"""`caplib train` and `caplib caption`, on a few of the demo's scenes."""

import errno
import json
import shutil

import numpy as np
import pytest

from caplib import store
from caplib.captioner import Captioner
from caplib.cli import main
from caplib.data import arabic, flickr8k
from caplib.evaluation import meteor
from caplib.evaluation.results import load_system

SMALL = ["encoder=resnet18", "decoder.layers=1", "decoder.width=32", "vectors.width=32", "training.epochs=2"]


@pytest.fixture(scope="module")
def trained(demo, tmp_path_factory):
    """The command without its --out, and the folder that it left."""
    folder = tmp_path_factory.mktemp("own") / "مجلد with spaces"
    for name, corpus in (("en", flickr8k.corpus(demo.data)), ("ar", arabic.flickr8k_corpus(demo.data))):
        rows = (f"{each.id};{' '.join(each.captions[0].split()[:5])}" for each in corpus.train[:30])
        store.write_text(folder / f"{name}.csv", "\n".join(["Photo;Caption", *rows]))
    command = ["train", str(folder / "en.csv"), "--images", str(demo.data / flickr8k.PHOTOS), "--set", *SMALL]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(meteor, "available", lambda: False)
        assert main([*command, "--out", str(folder / "model")]) == 0
        yield command, folder / "model"


def test_train_leaves_a_model_that_says_what_was_scored(caplib, trained, demo, tmp_path):
    command, model = trained
    assert all((model / name).stat().st_size > 10_000 for name in ("curves.png", "gallery.png"))
    for name in store.read_json(model / "split.json")["test"]:
        shutil.copy(demo.data / flickr8k.PHOTOS / name, tmp_path)
    (tmp_path / "00 broken.jpg").write_text("no photo")
    code, out, error = caplib("caption", tmp_path, "--model", model, "--json")
    assert code == 1 and "00 broken.jpg" in error
    assert json.loads(out) == sorted(store.read_json(model / "predictions.json"), key=lambda entry: entry["image_id"])
    scores = json.loads(caplib("score", model / "predictions.json", command[1], "--json")[1])
    assert scores["CIDEr"] == pytest.approx(store.read_json(model / "scores.json")["CIDEr"])


def test_a_model_is_not_overwritten_unasked_and_a_full_disk_leaves_it_whole(caplib, refused, trained, monkeypatch):
    command, model = trained
    before, write = {file: file.read_bytes() for file in model.iterdir()}, store.write_bytes

    def full(path, content):
        if path.suffix == ".h5":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    assert "--overwrite" in refused(*command, "--out", model)
    monkeypatch.setattr(store, "write_bytes", full)
    code, _, error = caplib(*command, "--out", model, "--overwrite")
    assert code == 2 and "No space left" in error
    assert {file: file.read_bytes() for file in model.iterdir()} == before


def test_going_on_from_a_model_keeps_its_weights_and_adds_the_new_words(caplib, refused, trained, tmp_path):
    command, model = trained
    again = ["train", model.with_name("ar.csv"), *command[2:4], "--from", model, "--out", tmp_path]
    assert "--lang ar" in refused(*again)
    assert "Drop --from" in refused(*again, "--decoder", "merge")
    settings = ["--set", "training.epochs=1", "training.learning_rate=1e-8"]
    code, printed, _ = caplib(*again, "--lang", "ar", "--seeds", "2", *settings)
    assert code == 0 and "Over 2 seeds" in printed and "Untouched, the starting model scores CIDEr 0.0" in printed
    assert len(load_system(tmp_path / "seeds").runs) == 2
    assert "**Started from:** model" in store.read_text(tmp_path / "model-card.md")
    assert "Starting model" in store.read_text(tmp_path / "browse.html")
    old, new = Captioner.load(model), Captioner.load(tmp_path)
    assert new.vocabulary.words[: len(old.vocabulary.words)] == old.vocabulary.words and "رجل" in new.vocabulary
    for inherited, grown in zip(old.decoder.get_weights(), new.decoder.get_weights(), strict=True):
        np.testing.assert_allclose(grown[: len(inherited)], inherited, atol=1e-5)


@pytest.mark.parametrize("encoder", [{"name": "clip", "key": "clip-1"}, {"name": "resnet18", "key": "resnet18-older"}])
def test_a_model_of_another_encoder_is_refused(refused, trained, tmp_path, encoder):
    model = shutil.copytree(trained[1], tmp_path / "model")
    store.write_json(model / "manifest.json", store.read_json(model / "manifest.json") | {"encoder": encoder})
    assert "another encoder" in refused("caption", model / "gallery.png", "--model", model)


def test_a_model_of_subwords_has_room_for_its_captions_and_writes_whole_words(caplib, trained, tmp_path):
    command, model = trained
    photos = [row.partition(";")[0] for row in model.with_name("en.csv").read_text().splitlines()[1:]]
    caption = "ein großer schlittenhund läuft über die verschneite straße"
    rows = [f"{name};{caption}{'.' * (n % 2)}" for n, name in enumerate(photos)]
    store.write_text(tmp_path / "de.csv", "\n".join(["Photo;Caption", *rows]))
    settings = ["text.subwords=30", "training.epochs=60", "training.learning_rate=0.01", "self_critical.epochs=1"]
    out, options = tmp_path / "model", [*command[2:], *settings, "search.no_repeat=0", "--lang", "de"]
    code, printed, _ = caplib("train", tmp_path / "de.csv", *options, "--out", out)
    assert code == 0 and "With the photos shuffled, CIDEr is" in printed
    assert store.read_json(out / "scores.json")["decoder_kind"] == "transformer"
    captioner = Captioner.load(out)
    assert captioner.search.max_words == len(captioner.vocabulary.encode(caption.split())) - 2 > 20
    assert {entry["caption"] for entry in store.read_json(out / "predictions.json")} == {caption}
