"""The paper's part on things, questions and a vision-language model."""

import made_up
import pandas as pd
import pytest
from pypdf import PdfReader

from caplib import store
from caplib.report import build_report
from caplib.studies import modern


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    results = tmp_path_factory.mktemp("other") / "results"
    made_up.experiment(results / modern.ARABIC_BEST, 0.5)
    source = {"kind": "vision-language", "name": "Big", "prompt": "Say it.", "max_tokens": 9, "version": "1"}
    for test, qualities in (("Flickr8k", (0.9, 0.3)), ("COCO", (0.3, 0.9))):
        ours, theirs = modern.PAIRS[test]
        made_up.experiment(results / ours, qualities[0], title="Ours")
        made_up.experiment(results / theirs, qualities[1], seeds=1, title="Big", trained=False, source=source)
    made_up.experiment(results / modern.ON_KARPATHY, 0.5)
    accuracies = {"Guess": [1, 0, 0, 0], "Grey": [1, 1, 0, 0], "Big": [1, 1, 1, 0]}
    for name, facts in {
        f"naming-{modern.BEST}": {"title": "Ours", "trained": True, "photos": 50, "named": [4, 6]},
        f"naming-{modern.VISION_LANGUAGE}": {"title": "Big", "trained": False, "photos": 50, "named": [20]},
        "questions": {"kinds": ["other"] * 4, "accuracies": accuracies},
    }.items():
        store.write_manifest(results / "data" / f"{name}.json", profile="mini", **facts)
    return build_report(results)


@pytest.mark.parametrize(
    "sentence",
    [
        "is 10.0% for “Ours” and 40.0% for “Big”",
        "Ours has the higher CIDEr on Flickr8k. Ours has the lower CIDEr on COCO.",
        "its accuracy is 75.0%",
        "It keeps 50.0% with a grey picture",
        "On 40 photos of Karpathy’s test split",
    ],
)
def test_its_sentences_come_from_the_results(report, sentence):
    text = "".join(page.extract_text() for page in PdfReader(report).pages).replace("\xad", "").replace("'", "’")
    assert "".join(sentence.split()) in "".join(text.split())


def test_the_lead_is_ours_over_theirs(report):
    leads = pd.read_csv(report.parent / "tables" / "beside_vision_language.csv")["Lead"].dropna()
    assert [float(str(lead).lstrip("'")) > 0 for lead in leads] == [True, False]
