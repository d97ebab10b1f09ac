"""A verdict needs enough photos and seeds, and its interval says only what can be true."""

import importlib
import json
from pathlib import Path

import made_up
import numpy as np
import pandas as pd
import pytest

from caplib.errors import CaplibError
from caplib.evaluation import compare
from caplib.evaluation.comparing import compare_systems, comparison_text
from caplib.evaluation.intervals import confidence_for
from caplib.evaluation.results import System, load_system
from caplib.evaluation.scoring import Scores, evaluate
from caplib.evaluation.tables import comparison_table, score_table
from caplib.evaluation.verdicts import seeds_agree

PROJECT = Path(__file__).parents[2]
KNOWN = made_up.references()


@pytest.fixture
def simulation(monkeypatch):
    monkeypatch.syspath_prepend(PROJECT)
    return importlib.import_module("benchmarks.verdicts")


def system(name, scores, metric="CIDEr"):
    """From each seed's score on each photo, (seeds, N)."""
    photos = len(scores[0])
    protocol = {"photos": photos, "references_per_photo": 0, "fingerprint": "made up"}
    tables = [pd.DataFrame({"image_id": [f"{n:04}" for n in range(photos)], metric: run}) for run in scores]
    return System(name, tuple(Scores({"protocol": protocol}, table) for table in tables))


def test_equal_systems_are_called_different_at_most_one_time_in_twenty(simulation):
    for name, pair in simulation.equal_pairs().items():
        for photos, seeds, questions in ((10, 1, 1), (12, 1, 5), (50, 1, 1), (10, 2, 1), (30, 3, 1)):
            rate = simulation.false_alarms(pair, photos, (seeds, seeds), (0.2, 0.2), questions, trials=3000)
            assert rate <= 0.05, (name, photos, seeds, questions)


def test_the_simulation_gives_the_verdicts_that_a_comparison_gives(simulation):
    a, b = simulation.equal_pairs()["two models"]
    first, second = next(simulation.draw((1.7 * a, b), 20, (3, 3), (0.05, 0.05), trials=20))
    found = [compare_systems(system("a", x), system("b", y))["better"] for x, y in zip(first, second, strict=True)]
    assert found == [{1: "a", -1: "b", 0: None}[verdict] for verdict in simulation.verdicts(first, second)]
    assert {"a", None} == set(found)


@pytest.mark.parametrize("metric", ["CIDEr", "SigLIPScore"])
@pytest.mark.parametrize(("photos", "better"), [(2, None), (3, None), (9, None), (10, "a")])
def test_there_is_no_verdict_below_ten_photos(photos, better, metric):
    found = compare_systems(system("a", [[0.9] * photos], metric), system("b", [[0.1] * photos], metric))
    assert found["better"] == better and ("too few photos" in comparison_text(found)) == (better is None)
    assert found["interval"][1] - found["interval"][0] > 0.1
    json.dumps(found, allow_nan=False)


def test_a_few_photos_that_differ_among_many_decide_nothing():
    found = compare_systems(system("a", [[3] * 5 + [1] * 995]), system("b", [[1] * 1000]))
    assert found["better"] is None and "differ on too few photos (5, and a verdict needs 6)" in found["verdict"]


def test_two_seeds_that_agree_exactly_do_not_measure_training_noise():
    found = compare_systems(system("a", [[4] * 12] * 2), system("b", [[1] * 12] * 2))
    assert found["better"] is None and "training noise cannot be measured" in found["verdict"]


def test_one_seed_gives_a_verdict_on_captions_and_none_on_experiments(tmp_path):
    good, poor = (
        made_up.experiment(tmp_path / name, quality, seeds=1) for name, quality in (("good", 0.9), ("poor", 0.3))
    )
    for found in (compare(good, poor), compare(good, poor, KNOWN), compare(good / "seed0", poor / "seed0")):
        assert found["better"] is None and "each side has one seed" in found["verdict"]
    files = compare(good / "seed0" / "predictions.json", poor / "seed0" / "predictions.json", KNOWN)
    assert files["better"] == "a" and "about these captions alone" in files["verdict"]
    fixed = made_up.experiment(tmp_path / "fixed", 0.3, seeds=1, trained=False)
    assert compare(made_up.experiment(tmp_path / "seeded", 0.9), fixed, KNOWN)["better"] == "a"


def test_an_interval_stays_within_its_metrics_range():
    known = made_up.references(photos=12, per_photo=1)
    runs = [evaluate(made_up.captions(known, quality), known, meteor=False) for quality in (1, 0.1)]
    found = compare_systems(System("erratic", tuple(runs)), System("poor", (runs[1],)))
    assert found["interval"] == [-10, 10] and found["metrics"]["Bleu_4"]["interval"] == [-1, 1]


def test_no_system_is_said_to_lead_by_more_than_it_scores():
    photos = np.random.default_rng(0).gamma(2, 0.5, 60)
    weak, strong = system("weak", np.outer([0.02, 0.03], photos)), system("strong", np.outer([0.17, 0.2], photos))
    found = compare_systems(weak, strong, confidence=confidence_for(5))
    assert found["interval"][1] > 0.3
    assert "with so few seeds, the 99% interval is wider than the scores" in found["verdict"]
    assert f"{100 * found['interval'][1]:.1f}" not in comparison_text(found)


def test_several_questions_widen_each_interval_and_every_label_says_so(tmp_path):
    pair = [load_system(made_up.experiment(tmp_path / name, quality)) for name, quality in (("a", 0.9), ("b", 0.6))]
    alone, among_three = compare_systems(*pair), compare_systems(*pair, confidence=confidence_for(3))
    assert np.ptp(among_three["interval"]) > 1.2 * np.ptp(alone["interval"])
    for text in (comparison_text(among_three), repr(comparison_table({"Which?": among_three}, pair))):
        assert "98.33% interval" in text and "95%" not in text


def test_a_part_of_the_test_set_keeps_the_words_weights(tmp_path):
    whole = load_system(made_up.experiment(tmp_path / "mine", 0.7, seeds=1))
    photos = [str(n) for n in range(6)]
    part, scores = whole.on(photos), whole.runs[0].per_photo.set_index("image_id")["CIDEr"][photos]
    assert part.facts["CIDEr"] == pytest.approx(scores.mean()) and part.protocol["photos"] == 6
    assert score_table([part]).cells.loc[0, "95% interval"] == "too few photos"
    with pytest.raises(CaplibError, match="different photos"):
        compare_systems(part, whole)


@pytest.mark.parametrize(("right", "withheld"), [(7, True), (8, False)])
def test_seeds_that_are_all_right_or_all_wrong_must_also_pass_a_sign_test(right, withheld):
    seeds = np.array([4.0] * right + [0.0] * (8 - right))
    assert seeds_agree([seeds, np.array([2.0])], 0.95) == withheld
    assert seeds_agree([seeds[:4], 4 - seeds[4:]], 0.95) == withheld
