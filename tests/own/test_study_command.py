"""`caplib study` from end to end, and `caplib runs` on what it leaves."""

import json
import re
import shutil

import pytest
from made_up_study import TOP, lay_out, study_file
from pypdf import PdfReader

from caplib import store
from caplib.cli import main
from caplib.errors import InputWarning
from caplib.evaluation.ratings import items_of
from caplib.evaluation.results import load_results
from caplib.runs import choose
from caplib.studies import read_study
from caplib.workspace import Workspace

HOSTILE = "#panic() $x$ \\input{a} </script><b>"
SMALL = 'encoder = "resnet18", decoder.width = 16, vectors.width = 16, training.epochs = 2, training.batch_size = 64'
FILES = f"""
[systems.right]
title = '{HOSTILE}'
predictions = "right.json"
[systems.wrong]
predictions = "wrong.json"
[[questions]]
a = "right"
b = "wrong"
"""
TRAINED = f"""
[systems.roads]
decoder = "merge"
train_on = ["road"]
settings = {{ {SMALL}, search.beams = [1, 2] }}
"""

pytestmark = pytest.mark.usefixtures("without_meteor")


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """The data's folder. Its study has been run into out/."""
    folder = lay_out(tmp_path_factory.mktemp("study") / "with spaces")
    file = study_file(folder, FILES + TRAINED, TOP + "seeds = 1\n")
    assert main(["study", str(file), "--out", str(folder / "out")]) == 0
    return folder


def paper_of(out):
    text = " ".join(page.extract_text() for page in PdfReader(out / "report" / "report.pdf").pages)
    return " ".join(re.sub(r"-?\xad?\n", " ", text.replace("\xad\n", "")).split())


def test_it_leaves_every_system_on_one_test_set_with_the_baselines(done):
    results = load_results(done / "out" / "results")
    baselines = {"roads-shuffled", "baseline-fixed", "baseline-nearest", "baseline-human"}
    assert set(results) == {"right", "wrong", "roads", "roads-control"} | baselines
    assert len({s.protocol["fingerprint"] for name, s in results.items() if name != "baseline-human"}) == 1
    assert results["right"].facts["Bleu_4"] == pytest.approx(1) and results["wrong"].facts["Bleu_1"] < 0.75
    sweep = store.read_json(done / "out" / "results" / "data" / "tuning-roads.json")["trials"]
    assert results["roads"].facts["settings"]["search"]["beams"] == max(sweep, key=lambda t: t["CIDEr"])["beams"]
    assert results["roads-control"].facts["settings"]["search"] == results["roads"].facts["settings"]["search"]
    assert "7 photos of captions.csv" in store.read_text(done / "out" / "models" / "roads" / "model-card.md")
    assert store.read_text(done / "out" / "models" / "roads" / "README.md").startswith("---\n")


def test_the_paper_is_about_their_work_alone_and_keeps_text_as_text(done):
    text = paper_of(done / "out")
    assert text.startswith("Does it help?") and "#panic()" in text and "\\input{a}" in text
    assert "scores higher than “Wrong”" in text and "widened to 97.5%" in text
    assert "50% also appear word for word" in text and "ResNet" in text
    assert not re.search("Canny|Arabic|DINOv2|Model 3|Own model|Flickr8k", text)
    assert "\\input{a}" not in store.read_text(done / "out" / "report" / "tables" / "scores_study.tex")
    assert "</script><b>" not in store.read_text(done / "out" / "browse.html")
    for_raters = store.read_text(done / "out" / "rate.html")
    assert "seen from high above" in for_raters and not re.search("Wrong|#panic|roads-control|photo 40 of", for_raters)


def test_an_edit_trains_nothing_again_keeps_their_text_and_takes_ratings(caplib, done, tmp_path, forbid_training):
    out = shutil.copytree(done / "out", tmp_path / "out")
    forbid_training()
    (out / "text" / "discussion.txt").write_text("# Harbours\nBoats *matter*\nto us.\n\nSo do #cars.")
    (out / "figures" / "mine.txt").write_text("my own")
    results = load_results(out / "results")
    for rater in ("one", "two"):
        rows = [f"{rater},{item.code},wrong,right,right" for item in items_of(results["right"], results["wrong"])]
        store.write_text(done / "rated" / f"{rater}.csv", "\n".join(["rater,item,left,right,choice", *rows]))
    plain = TRAINED.replace("search.beams = [1, 2]", "search.beams = 3")
    file = study_file(done, FILES + plain, TOP + 'seeds = 1\nratings = "rated"\n', "edited.toml")
    code, printed, _ = caplib("study", file, "--out", out)
    assert code == 0 and "Models to train: 0. Photos to encode: 0." in printed and "wins 100%" in printed
    text = paper_of(out)
    assert "Harbours Boats *matter* to us. So do #cars." in text and "no person judged" not in text
    assert store.read_json(out / "models" / "roads" / "manifest.json")["search"]["beams"] == 3
    assert not list(out.glob("results/data/tuning*")) and (out / "figures" / "mine.txt").read_text() == "my own"


def test_their_own_references_join_the_papers_and_a_question_can_name_a_baseline(caplib, refused, done, tmp_path):
    out = shutil.copytree(done / "out", tmp_path / "out")
    file = study_file(
        done, FILES + '[[questions]]\na = "right"\nb = "baseline-fixed"\n' + TRAINED, TOP + "seeds = 1\n", "b.toml"
    )
    (out / "text" / "introduction.txt").write_text("Roads matter [@vinyals; @Qu:2016]. Write to [me@home].")
    entry = "@article{vinyals, author = {Roads, Ann}, title = {On tarmac}, year = 2020}\n"
    (out / "text" / "references.bib").write_text(entry)
    assert "introduction.txt cites [@Qu:2016]" in refused("study", file, "--out", out)
    (out / "text" / "references.bib").write_text(entry + "@misc{Qu:2016, title = {Unclosed")
    assert "references.bib cannot be read as BibTeX" in refused("study", file, "--out", out)
    (out / "text" / "references.bib").write_text(entry + "@misc{Qu:2016, title = {From above}}")
    code, printed, _ = caplib("study", file, "--out", out)
    assert code == 0 and "scores higher than “Best fixed sentence”" in printed
    text = paper_of(out)
    assert "Roads matter [1], [2]. Write to [me@home]." in text and "On tarmac" in text and "Show and tell" in text


def test_a_candidate_that_diverges_is_left_out_and_not_trained_twice(done, tmp_path, forbid_training):
    sweep = f'[systems.fast]\ndecoder = "merge"\nsettings = {{ {SMALL}, training.learning_rate = [1e30, 1e-3] }}'
    study, workspace = read_study(study_file(done, sweep, name="sweep.toml")), Workspace.for_output(tmp_path)
    for _ in range(2):
        with pytest.warns(InputWarning, match="no longer finite"):
            assert choose(workspace, study, "fast")[0].training.learning_rate == 1e-3
        forbid_training()


def test_a_file_that_they_edited_stops_the_study_before_any_work(refused, done, tmp_path):
    out = shutil.copytree(done / "out", tmp_path / "out")
    (out / "report" / "tables" / "scores_study.tex").write_text("my own table")
    assert "report/tables/scores_study.tex" in refused("study", done / "study.toml", "--out", out)
    assert "holds a study" in refused("train", done / "captions.csv", "--images", done / "images", "--out", out)


def test_a_run_does_not_replace_its_own_input(caplib, done):
    file = study_file(done, '[systems.again]\nfrom = "out/models/roads"', name="again.toml")
    code, _, error = caplib("study", file, "--out", done / "out")
    assert code == 2 and "which this run would replace" in error


def test_check_gives_the_estimate_and_the_split_and_does_no_work(caplib, done, tmp_path, home):
    code, printed, _ = caplib("study", done / "study.toml", "--out", tmp_path / "new", "--check")
    assert code == 0 and "Models to train: 2. Photos to encode: 48." in printed
    assert "One seed cannot decide" in printed and "too few photos for a verdict" in printed
    assert sorted(store.read_json(tmp_path / "new" / "split.json")["test"]) == [f"{n}.png" for n in range(30, 48)]
    assert not (home / "models").exists() and not (home / "features").exists()


def test_runs_finds_the_study_and_its_models_beside_a_damaged_one(caplib, done):
    store.write_text(store.home() / "models" / "broken" / "manifest.json", '{"format": 1, "training": 3}')
    try:
        found, text = json.loads(caplib("runs", "--json")[1]), caplib("runs")[1]
    finally:
        shutil.rmtree(store.home() / "models" / "broken")
    (run,) = [run for run in found["runs"] if run["out"] == str((done / "out").resolve())]
    assert run["experiments"] == ["right", "roads", "roads-control", "wrong"]
    (model,) = [model for model in found["models"] if model["name"] == "roads-control"]
    assert model["data"] == "captions.csv" and model["bytes"] > 1000 and model["changed"]["decoder.width"] == 16
    scored = [store.read_json(file) for file in store.home().glob("runs/*/results/roads-control/seed0/scores.json")]
    assert model["CIDEr"] in [scores["CIDEr"] for scores in scored if scores["time"] == max(s["time"] for s in scored)]
    assert "roads-control" in text and "broken" in text
