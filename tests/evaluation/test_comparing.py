import json

import made_up
import numpy as np
import pytest
from scipy import stats

from caplib.evaluation import compare
from caplib.evaluation.calibration import alarm_rates
from caplib.evaluation.intervals import interval, resampled_scores
from caplib.evaluation.results import load_system
from caplib.evaluation.scoring import evaluate
from caplib.evaluation.tables import score_table

KNOWN = made_up.references()


def test_per_photo_counts_give_back_the_official_scores():
    scores = evaluate(made_up.captions(KNOWN, 0.7) | {0: "", 1: "balat"}, KNOWN, meteor=False)
    again = resampled_scores([scores.per_photo], resamples=2)
    assert list(again) == ["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "ROUGE_L", "CIDEr"]
    assert {m: again[m][0, 0] for m in again} == pytest.approx({m: scores.summary[m] for m in again})


def test_without_photo_noise_the_interval_is_welchs():
    a, b = np.array([0.45, 0.48, 0.44, 0.40]), np.array([0.40, 0.41, 0.37, 0.46])
    found = interval(a[:, None].repeat(9, 1), b[:, None].repeat(9, 1))
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_ind(a, b, equal_var=False).confidence_interval()))
    two = interval(a[:2, None].repeat(9, 1), b[:2, None].repeat(9, 1))
    assert two.margin == pytest.approx(stats.t.ppf(0.975, 1) * stats.sem(a[:2]))  # no narrower than one side's own


def test_with_one_run_a_side_the_interval_is_that_of_paired_photos(caplib, json_file):
    said = [made_up.captions(KNOWN, quality) for quality in (0.8, 0.6)]
    backwards = dict(reversed(said[1].items()))
    a, b = json_file("a.json", made_up.entries(said[0])), json_file("b.json", made_up.entries(backwards))
    known = json_file("known.json", [{"image_id": n, "caption": c} for n, some in KNOWN.items() for c in some])
    found = json.loads(caplib("compare", a, b, "--references", known, "--json")[1])
    paired = np.subtract(*(evaluate(each, KNOWN, meteor=False).per_photo["CIDEr"] for each in said))
    assert found["difference"] == pytest.approx(paired.mean())
    assert 1 < (found["interval"][1] - found["difference"]) / (stats.t.ppf(0.975, 39) * stats.sem(paired)) < 1.15
    assert "training noise is not covered" in found["verdict"]
    assert compare(a, a, known)["better"] is None


def test_folders_of_seeds(tmp_path, caplib):
    good, twin, poor = (made_up.experiment(tmp_path / n, q) for n, q in (("good", 0.9), ("twin", 0.9), ("poor", 0.4)))
    found = compare(poor, good)
    assert (found["better"], found["covers_training_noise"]) == ("b", True)
    assert found["interval"] == pytest.approx(
        [-end for end in reversed(compare(good, poor, KNOWN)["interval"])], abs=1e-5
    )
    assert "good scores higher than poor" in caplib("compare", poor, good)[1]
    assert compare(good, twin)["verdict"].startswith("No significant difference")


@pytest.mark.parametrize("seed_noise", [0, 0.02, 0.1])
@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_equal_systems_are_seldom_called_different(seeds, seed_noise):
    assert alarm_rates(seeds, seed_noise, trials=1000, photos=200)["combined"] < 0.065


def test_the_simulation_exposes_bolder_methods_and_a_real_gap_is_found():
    bold = alarm_rates(3, 0.1, trials=500, photos=200)
    assert bold["photos"] > bold["resampled"] > 0.12
    assert alarm_rates(3, 0.01, gap=0.12, trials=200)["combined"] > 0.9


def test_unlike_systems_are_not_compared(tmp_path, refused, json_file):
    usual = made_up.experiment(tmp_path / "usual", 0.5, seeds=1)
    fewer = made_up.experiment(tmp_path / "fewer", 0.5, seeds=1, known=made_up.references(photos=39))
    other = made_up.experiment(tmp_path / "other", 0.5, seeds=1, known=made_up.references(per_photo=2))
    assert '"39" is in only one' in refused("compare", usual, fewer)
    assert "2 references per photo" in refused("compare", usual, other)
    assert "--references" in refused("compare", usual, json_file("a.json", []))
    table = score_table([load_system(usual), load_system(other)])
    assert list(table.cells["System"]) == ["usual", "other †"]
    assert any(note.startswith("†") and "2 references per photo" in note for note in table.notes)


def test_an_option_applies_to_folders_or_is_refused(tmp_path, caplib, refused):
    a, b = (made_up.experiment(tmp_path / name, 0.5, seeds=1) for name in "ab")
    for option in (("--cleaning", "thesis"), ("--lang", "ar"), ("--photo-field", "x"), ("--results-photo-field", "x")):
        assert all(word in refused("compare", a, b, *option) for word in (option[0], "--references"))
    assert caplib("compare", a, b, "--lang", "en", "--cleaning", "standard") == caplib("compare", a, b)
    assert compare(a, b, KNOWN, cleaning="thesis")["protocol"]["tokenizer"] == "thesis"
