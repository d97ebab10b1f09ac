"""The paper's form, and that its sentences turn with the results."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import made_up
import pandas as pd
import pytest
from pypdf import PdfReader

from caplib import store
from caplib.evaluation.results import load_system
from caplib.report import build_report
from caplib.report.answers import Answer, Claim
from caplib.report.paper import SECTIONS
from caplib.studies import people, thesis

COMMITTED = [Path(__file__).parents[2] / "report" / f"{name}.pdf" for name in ("report", "arabic", "later-methods")]


def pages_of(pdf):
    return [" ".join(page.extract_text().replace("\xad\n", "").split()) for page in PdfReader(pdf).pages]


@pytest.mark.parametrize("pdf", COMMITTED, ids=lambda pdf: pdf.stem)
def test_each_has_a_papers_sections_within_eight_pages(pdf):
    reader, pages = PdfReader(pdf), pages_of(pdf)
    starts = {each.title: reader.get_destination_page_number(each) for each in reader.outline if isinstance(each, dict)}
    assert list(starts)[:8] == [*(f"{n} {name}" for n, name in enumerate(SECTIONS, 1)), "References"]
    assert starts["References"] < 8 and "Abstract." in pages[0]
    assert all(part in " ".join(pages) for part in ("The order of the experiments", "vision-language models", "(3)"))


@pytest.mark.parametrize("pdf", COMMITTED, ids=lambda pdf: pdf.stem)
def test_every_figure_and_table_is_cited(pdf):
    text = " ".join(pages_of(pdf))
    shown, cited = (set(re.findall(rf"((?:Figure|Table) \d+){end}", text)) for end in (":", r"(?![:\d])"))
    assert len(shown) > 5 and shown == cited


@pytest.mark.parametrize(
    "caveat", ["224×224", "words such as “a”", "machine-made references", "Verdicts rest on CIDEr"]
)
def test_a_caveat_stands_at_most_once(caveat):
    counts = [" ".join(pages_of(pdf)).count(caveat) for pdf in COMMITTED]
    assert max(counts) == 1


@pytest.mark.parametrize(
    ("qualities", "abstract", "verdicts"),
    [
        ((0.5, 0.2, 0.9), ("the answer is yes.", "lowers CIDEr when"), ["Supported", "Supported"]),
        ((0.5, 0.9, 0.2), ("the answer is no.", "raises CIDEr when"), ["Contradicted", "Contradicted"]),
        (
            (0.5, 0.5, 0.5),
            ("The answer is not clear.", "no statistically significant effect when"),
            ["Inconclusive"] * 2,
        ),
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
    assert Claim("Someone", "Mine is better", Answer(good, poor)).verdict == "Inconclusive"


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


@pytest.mark.parametrize(
    ("people_only", "best_epoch", "sentences"),
    [
        (0.9, 0.5, ("without people raises CIDEr with VGG16", "in a follow-up, has no statistically significant")),
        (0.5, 0.1, ("has no reason from our results to discard", "best epoch, in a follow-up, lowers CIDEr")),
    ],
)
def test_the_follow_ups_are_called_so_and_turn_with_the_results(tmp_path, people_only, best_epoch, sentences):
    settings = replace(people.SIZES["mini"], encoder=thesis.VGG16)
    qualities = {"model1": 0.5, "model2": 0.2, "model3": 0.9, "model1-people-only": people_only}
    for name, quality in (qualities | {"model2-best-epoch": best_epoch}).items():
        made_up.experiment(tmp_path / "results" / f"vgg16-{name}", quality, settings=settings)
    sizes = {"photos": 100, "captions": 500, "people": 0.5}
    corpus = {"splits": {"train": sizes, "validation": sizes}, "vectors": "learned", "vocabulary": 9, "min_count": 1}
    corpus |= {"text_covered": 1, "captions_by_length": {"5": 9}, "words_by_count": {"2": 9}, "commonest": {"a": 2}}
    store.write_manifest(
        tmp_path / "results/data/coco.json", corpora=dict.fromkeys(("coco-all", "coco-people"), corpus)
    )
    text = " ".join(pages_of(build_report(tmp_path / "results", tmp_path)))
    assert "We designed these experiments after we had seen the results above" in text
    assert [sentence for sentence in sentences if sentence not in text] == []
    assert {"curves_people_vgg16.pdf", "scores_people_vgg16.pdf"} <= {f.name for f in tmp_path.glob("figures/*")}


def test_each_study_gets_a_paper_that_speaks_of_itself_alone(tmp_path):
    for name in ("model1", "flickr8k-merge"):
        made_up.experiment(tmp_path / "results" / name, 0.5, seeds=1)
    first = build_report(tmp_path / "results", tmp_path)
    second = first.with_name("later-methods.pdf")
    assert "Flickr8k" not in " ".join(pages_of(first)) and "thesis" not in " ".join(pages_of(second))
    shutil.rmtree(tmp_path / "results" / "model1")
    assert "Flickr8k" in " ".join(pages_of(build_report(tmp_path / "results", tmp_path))) and not second.exists()


def test_a_large_difference_from_one_seed_is_not_called_insignificant(tmp_path):
    for number, quality in enumerate((0.5, 0.1, 0.9, 0.3), 1):
        made_up.experiment(tmp_path / "results" / f"model{number}", quality, seeds=1)
    text = " ".join(pages_of(build_report(tmp_path / "results")))
    assert "needs more seeds or photos for a verdict" in text and "no statistically significant" not in text
