"""A study's folder is complete: it is used on any machine, and nothing in it is lost."""

import shutil
from dataclasses import replace

import pytest
from made_up_study import TOP, lay_out, study_file
from pypdf import PdfReader

from caplib import store
from caplib.captioner import Captioner
from caplib.cli import main
from caplib.decoders import MergeDecoder
from caplib.evaluation import meteor
from caplib.evaluation.metrics import Metric
from caplib.evaluation.ratings import items_of
from caplib.evaluation.results import load_results
from caplib.runs import run_study
from caplib.studies import read_study
from caplib.systems import baselines
from caplib.text import Vocabulary
from caplib.workspace import Workspace

PAPER = "out/report/report.pdf"
HEAD = TOP + "seeds = 2\n"
MINE = """
[systems.mine]
decoder = "merge"
[systems.mine.settings]
encoder = "resnet18"
decoder.width = 16
vectors.width = 16
training = { epochs = 2, batch_size = 64 }
"""
RIGHT = '[systems.right]\npredictions = "right.json"\n'


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder with the data, the study's file, the finished study in out/, and a rater's choices in rated/."""
    folder = lay_out(tmp_path_factory.mktemp("saved") / "private-place")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(meteor, "available", lambda: False)
        assert main(["study", str(study_file(folder, MINE + RIGHT, HEAD)), "--out", str(folder / "out")]) == 0
        results = load_results(folder / "out" / "results")
        rows = [f"one,{item.code},mine,right,right" for item in items_of(results["mine"], results["right"])]
        store.write_text(folder / "rated" / "one.csv", "\n".join(["rater,item,left,right,choice", *rows]))
        yield folder


@pytest.fixture
def moved(finished, tmp_path, home):
    """Its copy on a machine with an empty home, made without the hidden files."""
    return shutil.copytree(finished, tmp_path / "elsewhere", ignore=shutil.ignore_patterns(".*"))


@pytest.fixture
def rerun(caplib, moved):
    def run(body=MINE + RIGHT, *options, head=HEAD):
        return caplib("study", study_file(moved, body, head), "--out", moved / "out", *options)

    return run


def work(folder):
    files = [*folder.glob("out/results/*/seed*/*"), *folder.glob("out/models/*/*")]
    return {file.relative_to(folder): file.read_bytes() for file in files}


def test_the_search_is_chosen_on_the_validation_set_and_the_model_keeps_it(finished):
    trials = store.read_json(finished / "out" / "results" / "data" / "tuning-mine.json")["trials"]
    assert {(trial["beams"], trial["no_repeat"]) for trial in trials} >= {(3, 0), (3, 1), (1, 0)}
    best, search = max(trials, key=lambda trial: trial["CIDEr"]), Captioner.load(finished / "out/models/mine").search
    assert (search.beams, search.no_repeat) == (best["beams"], best["no_repeat"])


def test_no_file_names_a_place_on_the_computer(finished):
    files = [file for file in (finished / "out").rglob("*") if file.is_file()]
    assert [file for file in files if b"private-place" in file.read_bytes()] == []


def test_a_moved_study_trains_and_encodes_nothing_and_its_ratings_count(finished, moved, rerun, home, forbid_training):
    forbid_training()
    (moved / "out" / "text" / "introduction.txt").write_text("A new paragraph.")
    code, printed, _ = rerun(head=HEAD + 'ratings = "rated"\n')
    assert code == 0 and "Models to train: 0. Photos to encode: 0." in printed and "prefers “Right”" in printed
    assert work(moved) == work(finished) and not (moved / "out" / "earlier").exists()
    assert not (home / "features").exists()


def test_a_removed_system_moves_to_earlier_and_comes_back_under_any_name(finished, moved, rerun, forbid_training):
    forbid_training()
    assert rerun(RIGHT)[0] == 0 and not list(moved.glob("out/models/*/*"))
    (earlier,) = [note.parent for note in moved.glob("out/earlier/*/note.txt") if "“mine”" in note.read_text("utf-8")]
    weights = (finished / "out/models/mine/decoder.weights.h5").read_bytes()
    assert (earlier / "model" / "decoder.weights.h5").read_bytes() == weights and (earlier / "seed1").is_dir()

    assert rerun(MINE.replace("mine", "back") + RIGHT)[0] == 0
    assert (moved / "out/models/back/decoder.weights.h5").read_bytes() == weights
    before, after = (load_results(folder / "out" / "results") for folder in (finished, moved))
    assert after["back"].captions() == before["mine"].captions()


def test_another_search_uses_the_saved_model_and_is_not_chosen_again(moved, rerun, forbid_training):
    forbid_training()
    assert rerun(MINE + "search.beams = 2\n" + RIGHT, head=TOP + "seeds = 1\n")[0] == 0
    assert Captioner.load(moved / "out" / "models" / "mine").search.beams == 2
    assert not list(moved.glob("out/results/data/tuning-*")) and list(moved.glob("out/earlier/mine-*/tuning-mine.json"))


def test_changed_scoring_code_gives_new_scores_and_trains_nothing(finished, moved, rerun, monkeypatch, forbid_training):
    forbid_training()
    monkeypatch.setattr(baselines, "best_fixed_sentence", lambda *_: "nothing")
    assert rerun(head=HEAD + 'ratings = "rated"\n')[0] == 0
    before, after = (load_results(folder / "out" / "results") for folder in (finished, moved))
    assert before["baseline-fixed"].facts["CIDEr"] > after["baseline-fixed"].facts["CIDEr"] == 0


def test_changed_code_stops_before_it_outdates_rated_captions(finished, moved, rerun, monkeypatch, forbid_training):
    forbid_training()
    monkeypatch.setattr(MergeDecoder, "added", lambda self: None, raising=False)
    code, _, error = rerun(head=HEAD + 'ratings = "rated"\n')
    assert code == 2 and "--keep" in error and "caplib.decoders" in error and work(moved) == work(finished)
    _, printed, notes = rerun(MINE + RIGHT, "--check")
    assert "Models to train: 2." in printed and "mine is trained again, because" in notes

    code, printed, _ = rerun(MINE + RIGHT, "--keep", head=HEAD + 'ratings = "rated"\n')
    assert code == 0 and "prefers “Right”" in printed
    assert load_results(moved / "out" / "results")["mine"].facts["kept"] == ["train", "search"]
    paper = " ".join(word for page in PdfReader(moved / PAPER).pages for word in page.extract_text().split())
    assert "they were kept: Mine" in printed and "were kept" in paper


@pytest.mark.parametrize(("epochs", "new_metric_code", "advice"), [(3, False, "Undo that change"), (2, True, "--keep")])
def test_other_settings_or_metrics_stop_a_rated_study_too(
    rerun, monkeypatch, forbid_training, epochs, new_metric_code, advice
):
    forbid_training()
    if new_metric_code:
        monkeypatch.setattr(meteor, "added", lambda: None, raising=False)
    body = MINE.replace("epochs = 2", f"epochs = {epochs}") + RIGHT
    code, printed, error = rerun(body, head=HEAD + 'ratings = "rated"\n')
    assert (code, printed) == (2, "") and "People have rated the captions of mine" in error and advice in error


def test_ratings_that_arrive_after_a_retraining_bring_their_work_back(finished, moved, rerun, monkeypatch):
    monkeypatch.setattr(Vocabulary, "decode", lambda self, tokens: "other words")
    one_seed = TOP + "seeds = 1\n"
    assert rerun(head=one_seed)[0] == 0
    code, printed, _ = rerun(MINE + RIGHT, "--keep", head=one_seed + 'ratings = "rated"\n')
    assert code == 0 and "prefers “Right”" in printed
    before, after = (store.read_json(top / "out/models/mine/manifest.json") for top in (finished, moved))
    assert before == after and len(list(moved.glob("out/earlier/mine-*/model"))) == 2


def test_a_name_that_changes_only_in_case_is_refused(rerun):
    assert "differs only in case" in rerun(MINE + RIGHT.replace("systems.right", "systems.Right"))[2]


def test_a_mended_metric_of_ones_own_gives_new_scores_and_trains_nothing(moved, forbid_training):
    forbid_training()
    study, scores = read_study(study_file(moved, MINE + RIGHT, HEAD)), []
    for measure in (lambda texts: [0] * len(texts.captions), lambda texts: [1] * len(texts.captions)):
        results = run_study(
            Workspace.for_output(moved / "out"), replace(study, metrics=[Metric("Own", "Own", measure)])
        )
        scores.append([results[name].facts["Own"] for name in ("mine", "right")])
    assert scores == [[0, 0], [1, 1]]
