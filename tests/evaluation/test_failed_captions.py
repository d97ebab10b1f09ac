"""Empty, repetitive and far too long captions are named beside their scores."""

import made_up
import pytest

from caplib import store
from caplib.evaluation import compare, score
from caplib.evaluation.results import load_system, write_result
from caplib.evaluation.scoring import evaluate, summary_text
from caplib.evaluation.tables import score_table
from caplib.plots.scores import score_intervals

KNOWN = made_up.references()
RIGHT = made_up.captions(KNOWN, 1)
PADDING = " while clouds drift past some distant hills under pale winter light early one quiet morning"
PLAIN = {"en": "a fox on a log", "de": "ein Fuchs im Wald", "zh": "一只狐狸在树林里", "id": "seekor rubah di hutan"}
PLAIN |= {"ar": "ثعلب في الغابة"}


@pytest.mark.parametrize(
    ("lang", "caption", "fault"),
    [
        ("en", " . ", "empty"),
        ("en", "warm warm wool", "repetitive"),
        ("en", "warm red warm blue warm", "repetitive"),
        ("en", "a fox next to a log next to a log", "repetitive"),
        ("en", "a fox" + " on a log" * 300, "repetitive"),
        ("en", f"A fox{PADDING}. A fox{PADDING}.", "repetitive"),
        ("en", f"a fox{PADDING}", "too_long"),
        ("en", "a man and a woman and a child walk hand in hand in a park", None),
        ("de", "ein Fuchs im tiefen tiefen tiefen Wald bei Nacht", "repetitive"),
        ("de", "eine Frau, die die Straße überquert", None),
        ("id", "anak anak bermain di hutan", None),
        ("zh", "一只狐狸在树林里树林里树林里", "repetitive"),
        ("zh", "妈妈慢慢地走", None),
        ("ar", "ثعلب ثعلب في الغابة", "repetitive"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_captions_fault_is_found_in_any_language(lang, caption, fault):
    plain = PLAIN[lang]
    counts = score({1: caption, 2: plain}, {1: [plain], 2: [plain]}, lang=lang, meteor=False)["faults"]
    assert counts == {"captions": 2} | {each: each == fault for each in ("empty", "repetitive", "too_long")}


def test_score_counts_each_fault():
    said = RIGHT | {0: "", 1: "", 2: "balat " * 30, 3: RIGHT[3] + PADDING}
    text = summary_text(score(said, KNOWN, meteor=False))
    for told in ("2 of the 40 captions are empty", "1 of the 40 captions is repetitive", "is far too long"):
        assert told in text
    assert "captions" not in summary_text(score(RIGHT, KNOWN, meteor=False))


def test_where_the_length_penalty_decides_cider_gives_no_verdict(json_file):
    vague = json_file("vague.json", made_up.captions(KNOWN, 0.5))
    long = json_file("long.json", {n: caption + PADDING for n, caption in RIGHT.items()})
    found = compare(long, vague, KNOWN)
    assert found["interval"][1] < 0 and found["better"] is None
    assert "length penalty decides" in found["verdict"] and "far too long for long.json (40 of 40)" in found["verdict"]
    one_long = json_file("one.json", RIGHT | {0: RIGHT[0] + PADDING})
    assert compare(one_long, vague, KNOWN)["better"] == "a"


@pytest.mark.parametrize("older", [False, True], ids=["new result", "result without counts"])
def test_tables_charts_and_verdicts_name_a_stored_systems_faults(tmp_path, older):
    said = RIGHT | dict.fromkeys(range(10), "") | {20: "konek konek konek"}
    scores = evaluate(said, KNOWN, meteor=False)
    if older:
        del scores.summary["faults"]
    write_result(tmp_path / "weak" / "seed0", scores, {"trained": False}, said, None)
    assert ("faults" in store.read_json(tmp_path / "weak" / "seed0" / "scores.json")) != older
    weak, good = load_system(tmp_path / "weak"), made_up.experiment(tmp_path / "good", 0.9)
    footnote = " ".join(score_intervals([weak]).get_supxlabel().split())
    for text in (repr(score_table([weak])), footnote, compare(good, tmp_path / "weak")["verdict"]):
        assert "empty for weak (10 of 40)" in text and "weak (1 of 40)" in text
    assert "empty for weak (5 of 12)" in repr(score_table([weak.on([str(n) for n in range(5, 17)])]))
