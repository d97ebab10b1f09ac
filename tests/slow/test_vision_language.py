"""A vision-language model through transformers: SmolVLM and SmolVLM2 themselves, which are downloaded once."""

import json
import shutil

import pytest
from made_up_study import lay_out, study_file

from caplib.data.questions import Question
from caplib.data.samples import sample_photos
from caplib.errors import CaplibError
from caplib.runs import answer_questions, score_beside
from caplib.runs.results import score_system
from caplib.studies import modern, read_study
from caplib.systems.system import TestData
from caplib.vision_language import VisionLanguageModel
from caplib.workspace import Workspace

pytest.importorskip("transformers")
pytestmark = pytest.mark.slow
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def test_it_names_the_subject_skips_a_broken_photo_and_goes_on_from_its_answers(caplib, home, tmp_path, monkeypatch):
    (photos := tmp_path / "photos").mkdir()
    for name in ("cat", "astronaut"):
        shutil.copy(sample_photos()[name], photos / f"{name}.png")
    (photos / "broken.png").write_text("no photo")
    code, out, error = caplib("caption", photos, "--model", SMOLVLM, "--json")
    said = {entry["image_id"]: entry["caption"] for entry in json.loads(out)}
    assert code == 1 and "broken.png" in error
    assert "cat" in said["cat.png"] and "astronaut" in said["astronaut.png"]

    model = VisionLanguageModel(SMOLVLM)
    assert model.caption([photos / "cat.png"], prompt="Is this a cat? Answer yes or no.")[0].lower().startswith("yes")
    with pytest.raises(CaplibError, match="reads as a command"):
        model.caption([photos / "cat.png"], prompt="Describe <image>")
    monkeypatch.setattr("transformers.GenerationMixin.generate", lambda *_, **__: pytest.fail("asked again"))
    assert model.caption([sample_photos()["cat"]]) == [said["cat.png"]]


def test_smolvlm2_needs_none_of_the_packages_for_videos(home):
    model = VisionLanguageModel("HuggingFaceTB/SmolVLM2-256M-Video-Instruct", max_tokens=16)
    assert "cat" in model.caption([sample_photos()["cat"]])[0]


def test_it_is_a_system_of_a_study(home, tmp_path):
    system = f'split = {{ test = 2 }}\n[systems.smol]\nmodel = "{SMOLVLM}"\nprompt = "Name one colour."'
    study = read_study(study_file(lay_out(tmp_path / "data"), system))
    scores = score_system(Workspace().outputs, "smol", study.untrained["smol"], TestData.of(study.corpus()))
    assert scores["source"]["prompt"] == "Name one colour." and scores["diagnostics"]["mean_length"] >= 1
    assert scores["protocol"]["photos"] == 2 and not scores["trained"]


def test_each_photo_of_a_batch_gets_its_own_prompt_and_the_grey_picture_tells_nothing(home):
    questions = [
        Question(sample_photos()["cat"], "other", "What animal is this?", ("cat",) * 10),
        Question(sample_photos()["coffee"], "other", "Which drink is it that we see here?", ("coffee", "espresso") * 5),
    ]
    known = [Question(sample_photos()["cat"], "yes/no", "Is it?", ("yes",))]
    guess, grey, seeing = answer_questions(VisionLanguageModel(SMOLVLM), questions, known)["accuracies"].values()
    assert (guess, seeing) == ([0, 0], [1, 1]) and sum(grey) < 2


def test_it_and_a_trained_model_are_scored_on_the_same_photos():
    workspace = Workspace(name="beside")
    pairs = score_beside(workspace, VisionLanguageModel(SMOLVLM), modern.ladder(workspace)["ladder-merge"], photos=2)
    assert list(pairs) == ["Flickr8k", "COCO, people"]
    for ours, theirs in pairs.values():
        assert ours.captions().keys() == theirs.captions().keys() and ours.protocol == theirs.protocol
        assert (ours.protocol["photos"], theirs.facts["profile"]) == (2, "demo")
