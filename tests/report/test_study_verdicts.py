"""What a user's paper and printed summary say where the evidence is thin or the captions have failed."""

import re

import made_up
import pytest
from made_up_study import lay_out, study_file
from pypdf import PdfReader

from caplib import store
from caplib.evaluation.results import write_result
from caplib.evaluation.scoring import evaluate
from caplib.report import build_report
from caplib.report.evidence import Evidence
from caplib.report.findings import Findings
from caplib.studies import read_study
from caplib.studies.questions import undecidable

KNOWN = made_up.references()
TWO = '[systems.one]\n[systems.two]\ndecoder = "merge"\n'


def question(a, b, more=""):
    return f'[[questions]]\na = "{a}"\nb = "{b}"\n{more}\n'


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """A study of two seeds, with a system whose captions are all empty, and a group of three photos."""
    folder = tmp_path_factory.mktemp("thin") / "results"
    for name, quality in (("good", 0.9), ("fair", 0.75)):
        made_up.experiment(folder / name, quality, seeds=2)
    silence = dict.fromkeys(KNOWN, "")
    source = {"trained": False, "source": {"kind": "predictions", "name": "mute.json"}}
    write_result(folder / "mute" / "seed0", evaluate(silence, KNOWN, meteor=False), source, silence, None)
    asked = [("good", "mute", []), ("good", "fair", ["rare"]), ("fair", "good", [])]
    store.write_manifest(
        folder / "data" / "study.json",
        **{"title": "Thin evidence", "author": "", "data": "words", "text": {}, "systems": ["good", "fair", "mute"]},
        **{key: {} for key in ("subsets", "train_on", "controls")},
        starts={},
        sizes={"test": {"photos": 40, "captions": 120}},
        repeated_captions=0,
        photos_with_new_captions=[],
        grouped_by="kind",
        groups={str(n): "rare" if n < 3 else "common" for n in KNOWN},
        questions=[{"text": f"Question {n}", "a": a, "b": b, "on": on} for n, (a, b, on) in enumerate(asked)],
    )
    return folder


def test_the_summary_names_empty_captions_and_gives_no_verdict_on_three_photos(results):
    text = " ".join(Findings(Evidence(results)).summary())
    assert "Captions are empty for “mute” (40 of 40)." in text
    assert re.search(r"On the 3 test photos of “rare”, there is no verdict .*?: there are too few photos", text)
    assert "98.33% interval" in text and "95%" not in text


def test_so_does_the_paper_from_its_abstract_to_its_conclusion(results):
    pdf = build_report(results)
    text = re.sub(r"\s|\xad|-", "", "".join(page.extract_text() for page in PdfReader(pdf).pages))
    for part in (text.partition("1Introduction")[0], text.rpartition("Conclusion")[2].partition("Appendix")[0]):
        assert "emptyfor“mute”" in part
    assert "toofewphotos" in text and "maybeupto" not in text
    groups = store.read_text(pdf.parent / "tables" / "groups.md")
    assert [row.count("[") for row in groups.splitlines() if row.startswith(("| common", "| rare"))] == [3, 0]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return lay_out(tmp_path_factory.mktemp("questions") / "data")


def test_a_second_question_on_one_pair_is_kept(folder):
    body = TWO + question("one", "two", 'text = "Is one better?"') + question("two", "one") + question("two", "one")
    assert list(read_study(study_file(folder, body)).questions.values()) == [("one", "two"), ("two", "one")]


def test_what_a_study_cannot_decide_is_said_beforehand(folder):
    alone = read_study(study_file(folder, TWO))
    assert undecidable(alone, {"one": 3, "two": 3}) == []
    assert "One seed cannot decide" in undecidable(alone, {"one": 1, "two": 1})[0]
    groups = "".join(question("one", "two", f"on = {on}") for on in (["road"], ["road", "beach"], ["beach", "forest"]))
    five = read_study(study_file(folder, TWO + groups + question("one", "two") + question("one", "baseline-fixed")))
    photos, seeds = undecidable(five, {"one": 2, "two": 2})
    assert "on road" in photos and "have 6 test photos, and need 10" in photos
    assert "each of the 5 questions gets a 99% interval" in seeds and "Set seeds = 3 or more" in seeds
    assert undecidable(five, {"one": 3, "two": 3}) == [photos]
