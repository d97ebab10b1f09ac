"""A metric is added in one place, and older results stay readable."""

import json

import made_up
import pytest

from caplib import store
from caplib.errors import CaplibError
from caplib.evaluation import compare
from caplib.evaluation.metrics import METRICS, Metric, lacking
from caplib.evaluation.results import kept_result, load_system
from caplib.evaluation.tables import score_table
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
