"""Users pass a metric or add it to `METRICS`, and stored results stay readable with or without it."""

import json
from dataclasses import replace

import made_up
import pandas as pd
import pytest

from caplib import store
from caplib.errors import CaplibError
from caplib.evaluation import compare, score
from caplib.evaluation.metrics import METRICS, Metric, lacking, metrics_version
from caplib.evaluation.results import kept_result, load_system, write_result
from caplib.evaluation.scoring import evaluate
from caplib.evaluation.tables import comparison_table, score_table
from caplib.report import build_report


def first_word_right(texts):
    pairs = zip(texts.captions, texts.references, strict=True)
    return [caption.split()[0] == some[0].split()[0] for caption, some in pairs]


@pytest.fixture
def results(tmp_path, monkeypatch):
    """One experiment from before a metric was added, and two from after."""
    folder = tmp_path / "results"
    made_up.experiment(folder / "old", 0.5, seeds=2)
    monkeypatch.setitem(METRICS, "First", Metric("First", "First word right", first_word_right))
    made_up.experiment(folder / "perfect", 1, seeds=2)
    made_up.experiment(folder / "poor", 0.2, seeds=2)
    return folder


def test_a_new_metric_is_scored_stored_and_given_an_interval(results, caplib, json_file):
    known = json_file("known.json", made_up.references())
    command = ("score", results / "perfect" / "seed0" / "predictions.json", known, "--no-meteor")
    assert json.loads(caplib(*command, "--json")[1])["First"] == 1
    assert "First word right   100.0" in caplib(*command)[1]
    found = compare(results / "perfect", results / "poor")["metrics"]["First"]
    assert found["a"] == 1 and found["interval"][0] < found["difference"] < found["interval"][1]
    assert "First word right" in caplib("compare", results / "perfect", results / "poor")[1]


def test_results_that_lack_it_load_compare_and_are_reported(results):
    assert METRICS["First"] in lacking(kept_result(results / "old" / "seed0"))
    for pair in (("old", "perfect"), ("perfect", "old")):
        metrics = compare(*(results / name for name in pair))["metrics"]
        assert "CIDEr" in metrics and "First" not in metrics
    table = score_table([load_system(results / name) for name in ("old", "perfect")])
    assert table.cells["First word right"].tolist() == ["n/a", "100.0"]
    pdf = build_report(results)
    assert "First word right" in (pdf.parent / "tables" / "scores_others.md").read_text("utf-8")


@pytest.mark.filterwarnings("error::caplib.errors.InputWarning")
def test_scoring_again_adds_it_and_moves_nothing_aside(results):
    made_up.experiment(results / "old", 0.5, seeds=1)
    assert [run.summary["First"] is None for run in load_system(results / "old").runs] == [False, True]
    assert "First" not in compare(results / "old", results / "perfect")["metrics"]


def test_a_score_without_its_column_is_damage(results):
    scores = results / "old" / "seed0" / "scores.json"
    store.write_json(scores, store.read_json(scores) | {"First": 0.5})
    with pytest.raises(CaplibError, match=r"per_photo\.csv"):
        load_system(results / "old")


FIRST = Metric("First", "First word right", first_word_right, limits=(0, 1))
KNOWN = made_up.references()


def store_seeds(folder, quality, metrics, seeds=range(3)):
    for seed in seeds:
        captions = made_up.captions(KNOWN, quality, seed)
        scores = evaluate(captions, KNOWN, meteor=False, metrics=metrics)
        facts = {"metrics_version": metrics_version(metrics)}
        write_result(folder / f"seed{seed}", scores, facts, captions, None, quiet=True)
    return folder


def test_a_metric_that_is_passed_is_scored_for_that_call_alone(tmp_path):
    captions = {photo: references[0] if photo < 10 else "other" for photo, references in KNOWN.items()}
    for _ in range(2):  # the second call replaces the file
        scores = score(captions, KNOWN, meteor=False, metrics=[FIRST], per_photo=tmp_path / "photos.csv")
    assert scores["First"] == 0.25
    assert pd.read_csv(tmp_path / "photos.csv")["First"].tolist() == [1] * 10 + [0] * 30
    assert "First" not in score(captions, KNOWN, meteor=False)


def test_a_metric_that_is_passed_gets_the_interval_that_a_built_in_one_gets(json_file):
    twin = replace(METRICS["Bleu_2"], key="Twin", title="Twin")
    files = [json_file(f"{quality}.json", made_up.captions(KNOWN, quality)) for quality in (0.9, 0.3)]
    rows = compare(*files, KNOWN, metrics=[twin, FIRST])["metrics"]
    assert rows["Twin"]["interval"] == pytest.approx(rows["Bleu_2"]["interval"])
    assert rows["First"]["better"] == "a"


def test_stored_results_are_read_without_the_metrics_code(tmp_path, caplib):
    longest = Metric("Longest", "Longest caption", first_word_right, total=lambda texts: 0.05)
    good = store_seeds(tmp_path / "results" / "good", 1, [FIRST, longest])
    poor = store_seeds(tmp_path / "results" / "poor", 0.2, [FIRST])
    systems = [load_system(good), load_system(poor)]
    assert (systems[0].interval("First").value, systems[0].interval("First").high) == (1, 1)
    part = systems[0].on(["0", "1"]).facts
    assert (part["First"], part["Longest"]) == (1, None)
    assert score_table(systems).cells["Longest caption"].tolist() == ["5.0", "n/a"]
    found = compare(good, poor)
    assert found["metrics"]["First"]["better"] == "a"
    assert comparison_table({"Which?": found}, systems).cells["First word right interval"][0].startswith("[")
    assert "First word right" in caplib("compare", good, poor)[1]
    pdf = build_report(tmp_path / "results")
    assert "First word right" in (pdf.parent / "tables" / "scores_others.md").read_text("utf-8")


def constant(value):
    return Metric("Constant", "Constant", lambda texts: [value] * len(texts.captions))


def test_the_version_changes_with_a_metrics_code_and_values(monkeypatch):
    assert metrics_version([constant(1)]) == metrics_version([constant(1)]) != metrics_version([constant(2)])
    assert metrics_version([FIRST]) != metrics_version([replace(FIRST, per_photo=constant(1).per_photo)])
    reads_a_file = replace(FIRST, per_photo=lambda texts: pd.read_csv("judgements.csv")["score"])
    assert metrics_version([reads_a_file]) != metrics_version([reads_a_file])
    versions = {metrics_version()}
    for value in (1, 2):
        monkeypatch.setitem(METRICS, "Constant", constant(value))
        versions.add(metrics_version())
    assert len(versions) == 3


def test_seeds_that_were_scored_before_a_metric_was_fixed_are_moved_aside(tmp_path):
    store_seeds(tmp_path / "mine", 1, [constant(0.1)])
    store_seeds(tmp_path / "mine", 1, [constant(0.2)], seeds=[0])
    assert [run.summary["Constant"] for run in load_system(tmp_path / "mine").runs] == pytest.approx([0.2])
    assert len(list(tmp_path.glob("earlier/*/seed*"))) == 3


@pytest.mark.parametrize(
    ("metrics", "cause"),
    [
        (FIRST, "must be a list"),
        ([first_word_right], "not a `Metric`"),
        ([replace(FIRST, key="CIDEr")], 'key "CIDEr" is already in use'),
        ([replace(FIRST, key="length")], 'key "length" is already in use'),
        ([FIRST, replace(FIRST, key="Second")], 'title "First word right" is already in use'),
        ([replace(FIRST, per_photo=lambda texts: 0.5)], "one number for each photo"),
        ([constant(float("nan"))], "returned nan for the caption"),
    ],
)
def test_a_faulty_metric_is_refused_with_its_cause(metrics, cause):
    with pytest.raises(CaplibError, match=cause):
        score(made_up.captions(KNOWN, 1), KNOWN, meteor=False, metrics=metrics)
