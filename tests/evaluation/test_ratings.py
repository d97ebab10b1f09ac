"""Blind ratings, and scores on a part of a test set. The ratings here are made up."""

from collections import Counter

import pandas as pd
import pytest
from scipy import stats

from caplib import store
from caplib.errors import CaplibError, InputWarning
from caplib.evaluation.intervals import confidence_for
from caplib.evaluation.rating_files import alias
from caplib.evaluation.ratings import items_of, krippendorff_alpha, preferences, rated_systems, read_choices
from caplib.evaluation.results import load_system, write_result
from caplib.evaluation.scoring import evaluate
from caplib.report.templating import macro_text

KNOWN = {f"{n}.jpg": [f"thing{n} on the grass of field{n % 5}"] for n in range(12)}
HEADER = "rater,item,left,right,choice"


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
        rows.append(",".join([rater, item.code, *(alias(item.code, side) for side in sides), choice]))
    store.write_text(file, "\n".join([HEADER, *rows]))
    return file


def preference_text(rated, first, second):
    return macro_text("macros/verdicts.jinja", "preference", rated, first, second)


def outcome(pair, *files):
    """The wins and ties, and the sentences about them."""
    (found,) = preferences({"a against b": pair}, read_choices(files))
    return (found["a"], found["b"], found["ties"]), preference_text(found, "A", "B")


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
    assert found["share"] == 0.75 and found["interval"] == pytest.approx([0.349, 0.968], abs=1e-3)


def test_four_photos_are_too_few_and_six_can_decide(pair, tmp_path):
    counts, text = outcome(pair, saved(tmp_path / "one.csv", "one", items_of(*pair), "aaaa"))
    assert counts == (4, 0, 0) and "too few photos" in text and "at least six" in text and "%" not in text
    _, text = outcome(pair, saved(tmp_path / "one.csv", "one", items_of(*pair), "bbbbbb"))
    assert text.startswith("The only rater prefers B to A.") and "95% interval 0% to 46%" in text


@pytest.mark.parametrize(
    ("answers", "counts"),
    [("a----", (0, 0, 10)), ("aa--b", (0, 0, 10)), ("a-", (0, 0, 10)), ("aab-", (10, 0, 0)), ("bb-", (0, 10, 0))],
)
def test_neither_is_a_vote_like_the_other_two(pair, tmp_path, answers, counts):
    files = [saved(tmp_path / f"{n}.csv", f"r{n}", items_of(*pair), answer * 10) for n, answer in enumerate(answers)]
    found, text = outcome(pair, *files)
    assert found == counts and text.startswith("Raters prefer") == (counts[2] == 0)


def sentences(a, b, ties=0, questions=1):
    rated = {"a": a, "b": b, "ties": ties, "raters": 2, "confidence": confidence_for(questions), "agreement": None}
    return preference_text(rated, "A", "B")


def test_the_verdict_says_when_most_photos_are_ties_and_gives_the_real_level():
    assert sentences(8, 0, ties=190).startswith("On most photos, neither A nor B is preferred. On the others, A is")
    assert "98.33% interval" in sentences(20, 3, questions=3) and "at least seven" in sentences(6, 0, questions=3)


@pytest.mark.parametrize("questions", [1, 3, 100])
def test_equal_systems_are_called_different_at_most_once_in_twenty_studies(questions):
    """Exactly, and for any raters and ties: if the systems are equal, a photo that has a winner is a toss of a coin."""
    for decided in [*range(26), 40, 101, 300]:
        wins = decided // 2
        while wins >= 0 and not sentences(wins, decided - wins, questions=questions).startswith("Raters prefer"):
            wins -= 1
        assert questions * 2 * stats.binom.cdf(wins, decided, 0.5) <= 0.05
        assert (wins < 0) == ("too few photos" in sentences(decided, 0, questions=questions))


def in_one_column(text):
    return "\n".join('"' + line.replace('"', '""') + '"' for line in text.splitlines())


@pytest.mark.parametrize(
    "resaved",
    [
        lambda text: "\ufeff" + text.replace(",", ";").replace("tie", " Tie").replace("\n", "\r\n") + "\r\n;;;;\r\n",
        lambda text: "sep=;\nMy ratings, May\n\n" + text.replace(",", ";"),
        lambda text: text.replace(",", "\t").upper(),
        lambda text: text.replace("\n", ",a note\n"),
        lambda text: f"{text}\n\ufeff{text}",
        in_one_column,
    ],
)
def test_a_file_that_a_spreadsheet_saved_again_reads_the_same(pair, tmp_path, resaved):
    clean = saved(tmp_path / "one.csv", "one", items_of(*pair), "aab-")
    store.write_text(again := tmp_path / "again.csv", resaved(store.read_text(clean)))
    assert outcome(pair, again) == outcome(pair, clean) == outcome(pair, clean, again)


def test_a_folder_gives_its_tables_and_says_what_it_leaves_out(pair, tmp_path):
    (folder := tmp_path / "ratings").mkdir()
    (folder / ".DS_Store").touch()
    with pytest.warns(InputWarning, match="is empty"):
        assert read_choices([folder]) == []
    saved(folder / "one.CSV", "one", items_of(*pair), "a")
    pd.read_csv(saved(tmp_path / "two.csv", "two", items_of(*pair), "abb")).to_excel(folder / "two.xlsx")
    (folder / "~$two.xlsx").touch()
    (folder / "three.zip").touch()
    with pytest.warns(InputWarning, match='holds "three.zip", which'):
        assert outcome(pair, folder)[0] == (1, 2, 0)
    with pytest.warns(InputWarning, match="no ratings"):
        read_choices([saved(tmp_path / "none.csv", "none", [], "")])


def test_files_of_earlier_pages_still_count_and_agree_with_new_ones(pair, tmp_path):
    """The codes are written out, since raters' files depend on them."""
    earlier, current = tmp_path / "earlier.csv", tmp_path / "current.csv"
    store.write_text(earlier, 'rater,item,image_id,left,right,choice\n"me","i69ceba60a79fde6d","2.jpg","b","a","right"')
    store.write_text(current, f"{HEADER}\nMe,i69ceba60a79fde6d,sd6448b8e084dd5e4,s481632dc4ee68121,left")
    assert outcome(pair, earlier)[0] == outcome(pair, current)[0] == outcome(pair, earlier, current)[0] == (1, 0, 0)


def test_ratings_outlive_a_move_another_system_and_a_question_turned_round(pair, tmp_path):
    choices = read_choices([saved(tmp_path / "one.csv", "one", items_of(*pair), "aaab-")])
    a, b = (system(tmp_path / "moved" / each.name, each.captions()) for each in pair)
    twin = system(tmp_path / "moved" / "c", b.captions())
    (found,) = preferences({"a against c": (a, twin), "b against a": (b, a)}, choices)
    assert [found[key] for key in ("question", "a", "b", "confidence")] == ["b against a", 1, 3, 0.95]


def test_which_systems_captions_were_rated(pair, tmp_path):
    choices = read_choices([saved(tmp_path / "one.csv", "one", items_of(*pair), "ab")])
    captions = {each.name: each.captions() for each in pair}
    assert rated_systems(choices, captions | {"c": captions["b"]}) == {"a", "b"}
    assert rated_systems(choices, {"a": captions["a"]}) == {"a"}
    assert rated_systems(choices, captions | {"b": dict.fromkeys(KNOWN, "a cow")}) == set()


def test_ratings_outlive_a_question_that_is_narrowed_or_dropped(pair, tmp_path):
    choices = read_choices([saved(tmp_path / "one.csv", "one", items_of(*pair), "aabbbbbbbb")])
    with pytest.warns(InputWarning, match="left out: 8"):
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
    for content, fault in (
        ("", "not a table"),
        ("a,b\n1,2", '"rater"'),
        (f"{HEADER}\nme,i1,a,b,both", 'line 2: the choice is "both"'),
        (f"{HEADER}\nme,i1,a", '"right" is empty'),
        (f"{HEADER}\nme,#NAME?,a,b,left", "not a code"),
    ):
        store.write_text(first, content)
        with pytest.raises(CaplibError, match=fault):
            read_choices([first])
