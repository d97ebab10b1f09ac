"""SigLIPScore, with the real SigLIP, on the sample photos."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from caplib import store
from caplib.data.samples import sample_photos
from caplib.encoders import siglip_text
from caplib.errors import CaplibError
from caplib.evaluation import compare, score
from caplib.evaluation.learned import ref_siglip_scores, siglip_scores
from caplib.evaluation.results import System
from caplib.evaluation.scoring import evaluate
from caplib.evaluation.tables import score_table

RIGHT = {"cat": "a cat", "rocket": "a rocket", "coffee": "a cup of coffee"}
WRONG = dict(zip(RIGHT, ["a rocket", "a cup of coffee", "a cat"], strict=True))
REFERENCES = {name: [caption] for name, caption in RIGHT.items()}


@pytest.fixture
def images(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for name in RIGHT:
        shutil.copy(photo := sample_photos()[name], folder / f"{name}{photo.suffix}")
    return folder


def test_it_needs_no_references_and_gives_each_photos_score(images, json_file, caplib, tmp_path):
    results = json_file("mixed.json", RIGHT | {"rocket": WRONG["rocket"]})
    code, out, _ = caplib("score", results, "--images", images, "--json", "--per-photo", tmp_path / "each.csv")
    summary, each = json.loads(out), pd.read_csv(tmp_path / "each.csv", index_col="image_id")
    assert code == 0 and list(each) == ["SigLIPScore"] and list(each.index) == list(RIGHT)
    assert summary["SigLIPScore"] == pytest.approx(each["SigLIPScore"].mean()) and "RefSigLIPScore" not in summary
    assert each.loc["rocket"].item() < 0.02 < each.drop("rocket").min().item()
    text = caplib("score", results, "--images", images)[1]
    assert text.startswith("SigLIPScore") and "no references" in text and "no evidence for a captioner" in text


def test_references_add_a_second_score_and_nothing_is_encoded_twice(images):
    right = score(RIGHT, REFERENCES, images=images, meteor=False)
    cached = set(store.home().glob("features/*/*.npy"))
    wrong = score(WRONG, REFERENCES, images=images, meteor=False)
    assert cached and set(store.home().glob("features/*/*.npy")) == cached
    assert right["RefSigLIPScore"] - wrong["RefSigLIPScore"] > right["SigLIPScore"] - wrong["SigLIPScore"] > 0.05
    assert right["CIDEr"] == score(RIGHT, REFERENCES, meteor=False)["CIDEr"]


def test_a_comparison_has_intervals_and_goes_by_cider_where_it_can(images, json_file):
    a, b = json_file("a.json", RIGHT), json_file("b.json", WRONG)
    alone, both = compare(a, b, images=images), compare(a, b, REFERENCES, images=images)
    assert (alone["metric"], both["metric"]) == ("SigLIPScore", "CIDEr") and "SigLIPScore points" in alone["verdict"]
    low, high = both["metrics"]["RefSigLIPScore"]["interval"]
    assert low < both["metrics"]["RefSigLIPScore"]["difference"] < high
    assert alone["difference"] == pytest.approx(both["metrics"]["SigLIPScore"]["difference"])


def test_the_end_of_a_long_caption_counts_and_its_length_earns_nothing():
    sentence = "A tabby cat" + " with green eyes and long white whiskers" * 5 + "."
    captions = [sentence, " ".join([sentence] * 3)]
    for joint in (". ", " and "):
        opening = joint.join(["this was taken on a mild afternoon with a small and rather old camera"] * 5) + joint
        captions += [opening + "a tabby cat with green eyes", opening + "a tall rocket"]
    photos = [sample_photos()["cat"]] * len(captions)
    with_references = ref_siglip_scores(photos, captions, [["a cat"]] * len(captions))
    scores = siglip_scores(photos, captions)
    assert scores[1] == pytest.approx(scores[0], abs=1e-6)
    for right, wrong in ((2, 3), (4, 5)):
        assert with_references[right] - with_references[wrong] > scores[right] - scores[wrong] > 0.01


def test_an_encoder_without_a_text_tower_is_refused():
    for encoder in ("resnet18", lambda pixels: pixels.mean(axis=(1, 2))):
        with pytest.raises(CaplibError, match="cannot read texts"):
            siglip_text.text_vectors(["a cat"], encoder)


@pytest.mark.slow
def test_siglip_2_reads_any_case_and_several_languages():
    encoder = "google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
    photos = siglip_text.photo_vectors([sample_photos()[name] for name in RIGHT], encoder)
    english = siglip_text.text_vectors(list(RIGHT.values()), encoder)
    capitals = siglip_text.text_vectors([text.upper() for text in RIGHT.values()], encoder)
    german = siglip_text.text_vectors(["Eine Katze", "Eine Rakete", "Eine Tasse Kaffee"], encoder)
    np.testing.assert_allclose(capitals, english, atol=1e-3)
    assert (photos @ german.T).argmax(axis=1).tolist() == [0, 1, 2]
    np.testing.assert_allclose((photos @ english.T).diagonal(), [0.1295, 0.1353, 0.1283], atol=0.005)


def test_a_table_says_what_it_is_no_evidence_for(images):
    table = score_table([System("mine", (evaluate(RIGHT, REFERENCES, images=images, meteor=False),))])
    assert "RefSigLIPScore" in table.cells and "no evidence for a captioner" in " ".join(table.notes)


def test_cocos_ids_find_their_files(images, json_file):
    wanted = score({"cat": "a cat"}, images=images)["SigLIPScore"]
    (cat,) = images.glob("cat.*")
    cat.rename(cat.with_stem("COCO_val2014_000000000042"))
    assert score({42: "a cat"}, images=images)["SigLIPScore"] == wanted
    notes = [{"image_id": n, "caption": "a cat"} for n in (42, 7)]
    named = [{"id": 42, "file_name": "000042_renamed.jpg"}, {"id": 7, "file_name": "rocket.jpg"}]
    references = json_file("coco.json", {"images": named, "annotations": notes})
    each = evaluate({42: "a cat", 7: ""}, references, images=images, meteor=False).per_photo
    assert each["SigLIPScore"][0] == pytest.approx(wanted)
    assert each["RefSigLIPScore"][1] == each["SigLIPScore"][1] < 0.02  # an empty caption earns nothing from references


def test_an_option_may_stand_between_the_two_files(json_file, caplib):
    results, references = json_file("mine.json", RIGHT), json_file("references.json", REFERENCES)
    assert "CIDEr" in caplib("score", results, "--no-meteor", references)[1]


def test_slips_are_refused_and_no_other_file_is_replaced(images, json_file, refused):
    results, references = json_file("mine.json", RIGHT), json_file("references.json", REFERENCES)
    assert "or --images DIR" in refused("score", results)
    assert '"dog" is not in' in refused("score", json_file("dog.json", {"dog": "a dog"}), "--images", images)
    assert "English only" in refused("score", results, references, "--images", images, "--lang", "de")
    assert "would replace" in refused("score", results, references, "--per-photo", references)
    assert json.loads(references.read_text()) == REFERENCES


def test_per_photo_keeps_the_results_ids_as_text_and_replaces_its_own_file(tmp_path):
    said = {"=cat": "a cat", "b": "a red bus"}
    for _ in range(2):
        score(said, {key: [caption] for key, caption in said.items()}, meteor=False, per_photo=tmp_path / "each.csv")
    each = pd.read_csv(tmp_path / "each.csv")
    assert list(each["image_id"]) == ["'=cat", "b"] and list(each)[1:3] == ["Bleu_1", "Bleu_2"] and "CIDEr" in each
