"""`caplib reproduce`, and the thesis as published."""

from dataclasses import replace
from pathlib import Path

import made_up
import pytest
from pypdf import PdfReader

from caplib import store
from caplib.config import Experiment
from caplib.course import reproduce
from caplib.course.verification import against_published
from caplib.data import coco
from caplib.evaluation.results import load_system
from caplib.report import build_report
from caplib.report.evidence import with_metadata
from caplib.studies import people, thesis
from caplib.workspace import Workspace


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("tesis", 'Did you mean "thesis"'),
        ("thesis --only vgg16-model5", "Unknown experiment"),
        ("thesis --seeds 3", "--seeds would change nothing"),
        ("thesis --set encoder=resnet18", "encoder would change nothing"),
        ("thesis --only vgg16-model1 --set finetune.epochs=2", "finetune.epochs would change nothing"),
    ],
)
def test_mistakes_are_refused_before_any_work(refused, home, arguments, cause):
    assert cause in refused("reproduce", *arguments.split(), "--profile", "demo")
    assert not home.exists()


def test_the_vgg16_models_have_the_published_settings_on_minis_photos(tmp_path):
    model4, mini = thesis.STUDY.select(Workspace("mini", tmp_path))["vgg16-model4"], people.SIZES["mini"]
    published = Experiment()
    assert (model4.finetune, model4.decoder, model4.training) == (
        published.finetune,
        published.decoder,
        published.training,
    )
    assert (model4.split, model4.text, model4.fine_tuned) == (mini.split, mini.text, True)


def test_each_model_is_also_scored_on_unseen_photos_without_people(demo, caplib, monkeypatch):
    monkeypatch.setattr(thesis, "SEEDS", 1)
    monkeypatch.setitem(thesis.SIZES, "demo", size := people.SIZES["demo"])  # whose Model 3 the lessons have trained
    code, out, _ = caplib(
        "reproduce", "thesis", "--profile", "demo", "--only", "vgg16-model3", "--set", "search.beams=1"
    )
    results = Workspace(settings={"search.beams": 1}).results
    said = store.read_json(results / "vgg16-model3-without-people" / "seed0" / "predictions.json")
    used = {e.id for arm in coco.arms(demo.data, size.split).values() for split in arm.splits.values() for e in split}
    others = {example.id for example in coco.read_pool(demo.data, "valdemo") if not example.has_person} - used
    assert code == 0 and "VGG16, Model 3" in out
    assert {entry["image_id"] for entry in said} == others and len(others) > 5


def test_the_report_answers_only_the_questions_that_were_run(tmp_path):
    settings = replace(people.SIZES["mini"], encoder=thesis.SIGLIP)
    for name, quality in (("siglip-model1", 0.3), ("siglip-model3", 0.9)):
        made_up.experiment(tmp_path / "results" / name, quality, settings=settings)
    pdf = build_report(tmp_path / "results", tmp_path)
    text = " ".join(" ".join(page.extract_text() for page in PdfReader(pdf).pages).split())
    assert "Training on people raises CIDEr with SigLIP" in text
    assert "on VGG16" not in text and "What does specialising cost?" not in text


def test_it_ends_with_the_chapter_of_the_four_models(caplib, tmp_path):
    code, out, _ = caplib("reproduce", "people", "--profile", "demo", "--out", tmp_path, "--labels", "es")
    names = ("figures/curves_people_resnet18.pdf", "report/tables/scores_people_resnet18.tex", "report/report.pdf")
    assert code == 0 and all(str(tmp_path / name) in out for name in (*names, "figures/gallery_people_resnet18.pdf"))
    gallery = PdfReader(tmp_path / "figures" / "gallery_people_resnet18.pdf").pages[0].extract_text()
    assert [gallery.count(text) for text in ("Buenas", "Perspectivas", "Malas", "1: ", "4: ")] == [3, 3, 3, 9, 9]
    assert "Mejor frase fija" in store.read_text(tmp_path / names[1])
    assert out.count("Other test set") == 4 and "Reproduced within" not in out


def test_a_score_is_reproduced_only_within_the_interval_and_with_our_settings():
    ours = load_system(Path(__file__).parents[2] / "report" / "results" / "vgg16-model3")
    settings = ours.facts["settings"] | {"training": ours.facts["settings"]["training"] | {"epochs": 2}}
    weaker = replace(load_system(ours.folders[0].parents[1] / "vgg16-model1"), name=ours.name)
    reruns = [
        replace(ours, runs=ours.runs[:4]),
        with_metadata(weaker, settings=ours.facts["settings"]),
        with_metadata(ours, settings=settings),
    ]
    assert against_published(reruns).cells["Reproduced"].tolist() == ["Yes", "No", "Other settings"]
    assert against_published([ours], changed_settings=True).cells["Reproduced"].tolist() == ["Other settings"]


def test_missing_data_is_fetched_only_after_a_yes(refused, tmp_path, monkeypatch):
    fetched, questions = [], []

    def fetch(names, data, log, dry_run=False):
        return log("coco-val2017: about 1,000 MB") if dry_run else fetched.append((names, data.mkdir(exist_ok=True)))

    monkeypatch.setattr(reproduce, "fetch", fetch)
    assert "Pass --yes" in refused("reproduce", "people", "--data", tmp_path / "new")
    assert not fetched and not (tmp_path / "new").exists()
    options = {"profile": "mini", "data": tmp_path, "seeds": 1}
    reproduce.with_data("people", ["model1"], lambda question: not questions.append(question), **options)
    assert fetched == [(["coco-val2017", "glove"], None)] and "about 1,000 MB" in questions[0]
