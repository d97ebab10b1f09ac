"""Each check passes the worked answer that its lesson shows, and fails a likely slip."""

import re

import pytest

from caplib import store
from caplib.course.lessons import find_lessons
from caplib.errors import CaplibError
from caplib.exercises import check
from caplib.exercises.checking import EXERCISES

SOURCES = ["".join(cell["source"]) for lesson in find_lessons() for cell in store.read_json(lesson.path)["cells"]]
ANSWERS = [code for text in SOURCES for code in re.findall(r"<details>.*?```python\n(.*?)```", text, re.DOTALL)]
# What a slip changes in each worked answer.
SLIPS = {
    "sure_words": ("intersection", "union"),
    "names_gender": ("caption.split()", "caption"),
    "linked": ("(places, places[::-1])", "(places,)"),
    "box_sum": (" + total[top][left]", ""),
    "coverage": (">= min_count", "> min_count"),
    "leaked": ("{photo for photo, _ in train} & {photo for photo, _ in test}", "set(train) & set(test)"),
    "moved_centres": ("argmin", "argmax"),
    "bag": ("max(1, len(words))", "size"),
    "exclusive_or": ("2 * ", ""),
    "map_size": ("2 * padding", "padding"),
    "nearest": (" / np.linalg.norm(known, axis=1)", ""),
    "recalls": ("axis=1", "axis=0"),
    "teacher_forcing": ("tokens[:-1], tokens[1:]", "tokens[:-1], tokens[:-1]"),
    "word_loss": ("-np.log(probabilities[real]).mean()", "-(np.log(probabilities) * real).mean()"),
    "extend": ("p * q", "q"),
    "clipped": ("max(r.", "sum(r."),
    "resampled_gaps": ("(a - b)[draws].mean(axis=1)", "a[draws].mean(axis=1) - b.mean()"),
    "verdict": ("(seeds_margin**2 + photos_margin**2) ** 0.5", "seeds_margin + photos_margin"),
    "typical": (", key=scores.get", ""),
    "overlap": ("len(a | b)", "len(a)"),
    "side_of": ("first[0] + first[2] / 2 < second[0] + second[2] / 2", "first[0] < second[0]"),
    "listed": (" if first else last", ""),
    "squashed": ("s * length /", "s * length**2 /"),
    "pooled": ("(0, 1)", "(1, 2)"),
    "bare": ("<= 0x0652", "< 0x0652"),
    "billed": ("set(sentences) - cached", "[s for s in sentences if s not in cached]"),
    "context": (" / odds.sum()", ""),
    "reach": ("2 * layers + 1", "3 * layers"),
    "differences": ("!=", "=="),
    "forgotten": ("(before - 1 / classes)", "before"),
    "best_caption": ("] / (", "] * ("),
    "honest_score": ("trial[0]", "trial[1]"),
    "visible": ("ago >= 0", "ago > 0"),
    "cache_gain": ("steps + 1", "steps"),
    "nucleus": ("kept / kept.sum()", "kept"),
    "advantage": ("(rewards.sum() - rewards) / (len(rewards) - 1)", "rewards.mean()"),
    "held_out": ("sorted({photo for photo, _ in rows})", "sorted([photo for photo, _ in rows])"),
    "unseen_share": ('" ".join(test).split()', 'set(" ".join(test).split())'),
    "cell": (", ddof=1", ""),
    "escaped": ('"#$%&_"', '"#$&_"'),
    "gru_weights": ("2 * width", "width"),
    "seeds_needed": ("8 *", "4 *"),
}


def checked(code, name):
    exec(code, defined := {})
    return check(defined[name])


@pytest.mark.parametrize("name", EXERCISES)
def test_a_check_passes_the_answer_and_fails_a_slip_and_the_blank(name):
    (answer,) = (code for code in ANSWERS if f"def {name}(" in code)
    (blank,) = (text for text in SOURCES if text.endswith(f"check({name})"))
    assert checked(answer, name)
    slipped = checked(answer.replace(*SLIPS[name]), name)
    assert not slipped and "should give" in repr(slipped)
    unanswered = checked(blank.removesuffix(f"check({name})"), name)
    assert not unanswered and "Not answered" in repr(unanswered)


@pytest.mark.parametrize("body", ["1 / 0", "'three'", "[[1], [1, 2]]", "{}", "object()", "[3]"])
def test_any_wrong_result_gets_a_verdict_with_the_case(body):
    assert "Not yet. reach(1)" in repr(checked(f"def reach(layers): return {body}", "reach"))


def test_a_renamed_function_is_told_its_name():
    with pytest.raises(CaplibError, match='Did you mean "reach"'):
        checked("def reech(layers): return 3", "reech")
