"""The paper's form, and that its sentences turn with the results."""

import re
from dataclasses import replace
from pathlib import Path

import made_up
import pandas as pd
import pytest
from pypdf import PdfReader

from caplib.evaluation.results import load_system
from caplib.report import build_report
from caplib.report.answers import Answer, Claim
from caplib.report.paper import SECTIONS
from caplib.studies import people, thesis

COMMITTED = Path(__file__).parents[2] / "report" / "report.pdf"


def pages_of(pdf):
    return [" ".join(page.extract_text().replace("\xad\n", "").split()) for page in PdfReader(pdf).pages]


@pytest.fixture(scope="module")
def pages():
    return pages_of(COMMITTED)


def test_it_has_a_papers_sections_within_twelve_pages(pages):
    reader = PdfReader(COMMITTED)
    starts = {each.title: reader.get_destination_page_number(each) for each in reader.outline if isinstance(each, dict)}
    assert list(starts)[:8] == [*(f"{n} {name}" for n, name in enumerate(SECTIONS, 1)), "References"]
    assert starts["References"] < 12 and "Abstract." in pages[0]


def test_every_figure_and_table_is_cited(pages):
    text = " ".join(pages)
    shown, cited = (set(re.findall(rf"((?:Figure|Table) \d+){end}", text)) for end in (":", r"(?![:\d])"))
    assert len(shown) > 10 and shown == cited


@pytest.mark.parametrize("caveat", ["224×224", 'words such as "a"', "machine-made references", "squared half-widths"])
def test_a_caveat_stands_once(pages, caveat):
    assert " ".join(pages).count(caveat) == 1


@pytest.mark.parametrize(
    ("qualities", "abstract", "verdicts"),
    [
        ((0.5, 0.2, 0.9), ("The answer is yes.", "lowers CIDEr when"), ["Holds", "Holds"]),
        ((0.5, 0.9, 0.2), ("The answer is no.", "raises CIDEr when"), ["Does not hold", "Does not hold"]),
        ((0.5, 0.5, 0.5), ("The answer is not clear.", "no clear effect when"), ["Cannot be told"] * 2),
    ],
)
def test_the_abstract_and_the_claims_turn_with_the_results(tmp_path, qualities, abstract, verdicts):
    settings = replace(people.SIZES["mini"], encoder=thesis.VGG16)
    for number, quality in enumerate(qualities, 1):
        made_up.experiment(tmp_path / "results" / f"vgg16-model{number}", quality, settings=settings)
    pdf = build_report(tmp_path / "results", tmp_path)
    text = " ".join(pages_of(pdf))
    assert all(words in text.partition("1 Introduction")[0] for words in abstract)
    assert abstract[0] in text.partition("7 Conclusion")[2]
    assert pd.read_csv(pdf.parent / "tables" / "claims.csv")["Verdict"].tolist() == verdicts
    assert not re.search("Arabic|Flickr8k|SigLIP|ResNet", text), "it speaks of what was not run"


def test_one_seed_settles_no_claim(tmp_path):
    good, poor = (load_system(made_up.experiment(tmp_path / str(q), q, seeds=1)) for q in (0.9, 0.1))
    assert Answer(good, poor).interval()[0] > 0
    assert Claim("Someone", "Mine is better", Answer(good, poor)).verdict == "Cannot be told"


def test_two_experiments_of_one_title_are_told_apart_and_their_changes_named(tmp_path):
    base = people.SIZES["mini"]
    other = replace(base, encoder="resnet18", search=replace(base.search, beams=1))
    made_up.experiment(tmp_path / "results" / "first", 0.2, title="Mine", settings=base)
    made_up.experiment(tmp_path / "results" / "second", 0.9, title="Mine", settings=other)
    text = " ".join(pages_of(build_report(tmp_path / "results")))
    assert "“Mine (second)” scores higher than “Mine (first)”" in text
    assert "in its encoder and its search. With several changes at once" in text


@pytest.mark.parametrize(
    "name", ["english-attention", "siglip-model1-without-people", "vgg16-model4", "arabic-both", "arabic-best"]
)
def test_any_part_of_a_study_makes_a_paper(tmp_path, name):
    made_up.experiment(tmp_path / "results" / name, 0.5, seeds=1, unfolded={"Bleu_4": 0.1})
    text = " ".join(pages_of(build_report(tmp_path / "results")))
    assert f"{100 * load_system(tmp_path / 'results' / name).facts['CIDEr']:.1f}" in text
    assert "Conclusion" in text and "We allow for both" not in text
