"""Blind ratings, and scores on a part of a test set. The ratings here are made up."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from caplib import store
from caplib.errors import CaplibError, InputWarning
from caplib.evaluation.comparing import compare_systems
from caplib.evaluation.intervals import confidence_for
from caplib.evaluation.ratings import items_of, krippendorff_alpha, preferences, read_choices
from caplib.evaluation.results import load_system, write_result
from caplib.evaluation.scoring import evaluate

KNOWN = {f"{n}.jpg": [f"thing{n} on the grass of field{n % 5}"] for n in range(12)}
HEADER = "rater,item,image_id,left,right,choice"


def system(folder, said):
    write_result(folder / "seed0", evaluate(said, KNOWN, meteor=False), {}, said, None)
    return load_system(folder)


@pytest.fixture
def pair(tmp_path):
    """They differ on ten photos, and on two only in case and punctuation."""
    first = {photo: f"thing{n} on the grass" if n % 3 else "a field" for n, photo in enumerate(KNOWN)}
    second = {photo: f"{first[photo].upper()}." if n < 2 else "the grass" for n, photo in enumerate(KNOWN)}
    return system(tmp_path / "a", first), system(tmp_path / "b", second)


def saved(file, rater, items, winners):
    """The sides alternate."""
    rows = []
    for number, (item, winner) in enumerate(zip(items, winners, strict=False)):
        sides = item.systems[:: 1 if number % 2 else -1]
        choice = "tie" if winner == "-" else ("left", "right")[sides.index(winner)]
        rows.append(",".join([rater, item.code, item.photo, *sides, choice]))
    store.write_text(file, "\n".join([HEADER, *rows]))
    return file


def test_alpha_is_that_of_krippendorffs_own_example():
    """The nominal example of "Computing Krippendorff's alpha-reliability" (2011): four coders and twelve units."""
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    assert krippendorff_alpha([Counter(unit) for unit in units]) == pytest.approx(0.743, abs=5e-4)
    assert krippendorff_alpha([Counter("a"), Counter("b")]) is None


def test_a_photo_counts_once_however_many_rate_it(pair, tmp_path):
    items = items_of(*pair)
    files = [
        saved(tmp_path / "one.csv", "One", items, "aaaaaaab-b"),
        saved(tmp_path / "one, earlier.csv", "one", items, "aaa"),
        saved(tmp_path / "two.csv", "two", items, "aaaaaabb"),
    ]
    (found,) = preferences({"a against b": pair}, read_choices(files))
    assert [found[key] for key in ("a", "b", "ties", "same_captions", "raters")] == [6, 2, 2, 2, 2]
    assert found["share"] == 0.75 and found["interval"] == pytest.approx([0.409, 0.929], abs=1e-3)


def test_a_file_that_excel_saved_again_reads_the_same(pair, tmp_path):
    clean = saved(tmp_path / "one.csv", "one", items_of(*pair), "ab-")
    text = store.read_text(clean).replace(",", ";").replace("tie", " Tie").replace("\n", "\r\n")
    (excel := tmp_path / "excel.csv").write_bytes(f"\ufeff{text}\r\n;;;;;\r\n".encode())
    assert [(c.code, c.winner) for c in read_choices([excel])] == [(c.code, c.winner) for c in read_choices([clean])]


def test_ratings_outlive_a_question_that_is_narrowed_or_dropped(pair, tmp_path):
    choices = read_choices([saved(tmp_path / "one.csv", "one", items_of(*pair), "aabbbbbbbb")])
    (found,) = preferences({"on four": tuple(side.on(list(KNOWN)[:4]) for side in pair)}, choices)
    assert (found["a"], found["b"], found["same_captions"]) == (2, 0, 2)
    with pytest.warns(InputWarning, match="left out: 10"):
        assert preferences({}, choices) == []


def test_ratings_that_cannot_count_are_refused(pair, tmp_path):
    first, second = (saved(tmp_path / f"{side}.csv", "one", items_of(*pair), side) for side in "ab")
    with pytest.raises(CaplibError, match="chose otherwise"):
        read_choices([first, second])
    retrained = system(tmp_path / "again" / "b", dict.fromkeys(KNOWN, "a cow"))
    with pytest.raises(CaplibError, match="captions that the study does not have"):
        preferences({"a against b": (pair[0], retrained)}, read_choices([first]))
    for content, fault in (("", "not a table"), ("a,b\n1,2", '"rater"'), (f"{HEADER}\nme,i1,x,a,b,both", "row 1")):
        store.write_text(first, content)
        with pytest.raises(CaplibError, match=fault):
            read_choices([first])


def test_a_part_of_the_test_set_keeps_the_words_weights_and_gets_a_t_interval(pair):
    photos = list(KNOWN)[:6]
    part, scores = pair[0].on(photos), pair[0].runs[0].per_photo.set_index("image_id")["CIDEr"][photos]
    assert part.facts["CIDEr"] == pytest.approx(scores.mean()) and part.protocol["photos"] == 6
    assert part.interval("CIDEr").margin == pytest.approx(stats.t.ppf(0.975, 5) * stats.sem(scores), rel=0.05)
    with pytest.raises(CaplibError, match="different photos"):
        compare_systems(part, pair[1])


def test_five_questions_widen_each_interval_to_99_percent(pair):
    alone, among_five = compare_systems(*pair), compare_systems(*pair, confidence=confidence_for(5))
    ratio = np.ptp(among_five["interval"]) / np.ptp(alone["interval"])
    assert ratio == pytest.approx(stats.t.ppf(0.995, 11) / stats.t.ppf(0.975, 11))
    assert "99% interval" in among_five["verdict"]
