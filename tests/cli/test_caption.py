"""`caplib caption`: its options and what it prints."""

import csv
import io
import json
import shutil

import pytest

from caplib.captioner import Captioner, ScoredCaption
from caplib.data.samples import sample_photos
from caplib.folders.model import pretrained_folder

CAT = sample_photos()["cat"]


@pytest.fixture(scope="module")
def shipped():
    return Captioner.pretrained()


@pytest.fixture(autouse=True)
def loaded_once(shipped, monkeypatch, tmp_path):
    monkeypatch.setattr(Captioner, "load", lambda folder, precision: shipped)
    monkeypatch.chdir(tmp_path)


def table(out):
    assert out.startswith("\ufeff")
    return list(csv.DictReader(io.StringIO(out[1:], newline="")))


def test_text_json_and_csv_hold_the_same_best_captions(caplib):
    text, as_json, as_csv = (caplib("caption", CAT, "--n", 3, *form)[1] for form in ([], ["--json"], ["--csv"]))
    entries = json.loads(as_json)
    assert [entry["rank"] for entry in entries] == [1, 2, 3]
    assert len({entry["caption"] for entry in entries}) == 3 and all(entry["log_probability"] < 0 for entry in entries)
    written = [{key: str(value) for key, value in entry.items()} for entry in entries]
    assert table(as_csv) == written
    assert [line.split("\t") for line in text.splitlines()] == [list(entry.values()) for entry in written]
    assert caplib("caption", CAT)[1] == f"{CAT}\t{entries[0]['caption']}\n"


@pytest.mark.parametrize(("more", "keys"), [([], []), (["--n", 1], ["rank", "log_probability"])])
def test_json_with_one_caption_a_photo_is_what_score_reads(caplib, json_file, more, keys):
    entries = json.loads(caplib("caption", CAT, sample_photos()["coffee"], "--json", *more)[1])
    assert [list(entry) for entry in entries] == [["image_id", "caption", *keys]] * 2
    references = json_file("references.json", [{key: each[key] for key in ("image_id", "caption")} for each in entries])
    code, out, error = caplib("score", json_file("results.json", entries), references, "--no-meteor", "--json")
    assert code == 0, error
    assert json.loads(out)["Bleu_1"] == pytest.approx(1)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(1)", " =1", "＝1", 'a "b", =c', "كلب"])
def test_names_and_captions_stay_text_in_a_spreadsheet(caplib, shipped, monkeypatch, tmp_path, text):
    shutil.copy(CAT, tmp_path / f"{text}.png")
    monkeypatch.setattr(shipped, "iter_captions", lambda photos, n: [[ScoredCaption(text, -1.5)]])
    cell = text if text[0].isalpha() else f"'{text}"
    (row,) = table(caplib("caption", ".", "--csv")[1])
    assert row == {"image_id": f"{cell}.png", "rank": "1", "caption": cell, "log_probability": "-1.5"}


def test_an_unreadable_photo_is_named_and_the_rest_are_captioned(caplib, tmp_path):
    (tmp_path / "broken.jpg").write_text("no photo")
    code, out, error = caplib("caption", "broken.jpg", CAT, "--csv", "--n", 3)
    assert (code, [row["image_id"] for row in table(out)]) == (1, [str(CAT)] * 3)
    assert "broken.jpg" in error


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--json", "--csv"], "not allowed with"),
        (["--n", 0], "--n is 0"),
        (["--n", 101, "--csv"], "from 1 to 100"),
        (["--n", "two"], "--n"),
        (["--lang", "de"], "no captioner for the language German"),
        (["--lang", "xx"], '"xx"'),
        (["--lang", "de", "--model", pretrained_folder("en")], "writes en, not de"),
    ],
)
def test_options_that_cannot_be_met_are_refused(refused, options, cause):
    assert cause in refused("caption", CAT, *options)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ([], "en-large"),
        (["--lang", "en"], "en-large"),
        (["--lang", "ar"], "ar"),
        (["--model", "en"], "en"),
        (["--model", "en-large"], "en-large"),
        (["--words", "words.txt"], "en"),
    ],
)
def test_which_captioner_it_takes_and_that_many_photos_hear_of_the_faster_one(
    caplib, monkeypatch, tmp_path, options, name
):
    class Named:
        def __init__(self, folder, precision):
            self.name = folder.name

        def with_words(self, words):
            return self

        def iter_captions(self, photos, n):
            return [[ScoredCaption(self.name, -1.0)] for _ in photos]

    monkeypatch.setattr(Captioner, "load", Named)
    (tmp_path / "words.txt").write_text("wombat")
    for number in range(200):
        (tmp_path / f"{number}.jpg").touch()
    assert caplib("caption", "0.jpg", *options) == (0, f"0.jpg\t{name}\n", "")
    assert ("--model en " in caplib("caption", ".", *options)[2]) == (options in ([], ["--lang", "en"]))


def test_the_large_captioner_takes_no_words_and_says_which_does(refused, tmp_path):
    (tmp_path / "words.txt").write_text("wombat")
    assert "captioner en," in refused("caption", CAT, "--model", "en-large", "--words", "words.txt")
