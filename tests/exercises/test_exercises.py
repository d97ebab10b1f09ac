"""Each check passes the worked answer that its lesson shows, with lists or arrays, and fails the likely slips."""

import re
import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage
from slips import SLIPS

from caplib import store
from caplib.course.lessons import find_lessons
from caplib.errors import CaplibError
from caplib.exercises import check, solved
from caplib.exercises.checking import EXERCISES

LESSONS = {lesson.number: store.read_json(lesson.path) for lesson in find_lessons()}
SOURCES = ["".join(cell["source"]) for notebook in LESSONS.values() for cell in notebook["cells"]]
ANSWERS = [code for text in SOURCES for code in re.findall(r"<details>.*?```python\n(.*?)```", text, re.DOTALL)]


def answer_to(name):
    (answer,) = (code for code in ANSWERS if f"def {name}(" in code)
    return answer


def defined(code, name):
    exec(code, names := {"np": np})
    return names[name]


@pytest.mark.parametrize("name", EXERCISES)
def test_a_check_passes_the_answer_and_not_the_blank(name):
    assert check(defined(answer_to(name), name))
    (blank,) = (text for text in SOURCES if text.endswith(f"check({name})"))
    unanswered = check(defined(blank.removesuffix(f"check({name})"), name))
    assert not unanswered and "Not answered" in repr(unanswered)


@pytest.mark.parametrize("name", EXERCISES)
def test_a_check_fails_several_slips(name):
    answer = answer_to(name)
    assert len(SLIPS[name]) >= 3 and [right for right, _ in SLIPS[name] if right not in answer] == []
    verdicts = {slip: repr(check(defined(answer.replace(*slip), name))) for slip in SLIPS[name]}
    assert {slip: text for slip, text in verdicts.items() if ", and should give" not in text} == {}


@pytest.mark.parametrize("name", EXERCISES)
@pytest.mark.parametrize("refused", [np.ndarray, list | tuple], ids=["for lists", "for arrays"])
def test_an_answer_may_be_written_for_lists_or_for_arrays(name, refused):
    known = {repr(plain(case.arguments)): case.answer for case in EXERCISES[name].cases}

    def function(*arguments):
        # Rows of different lengths cannot be one array, and come as a list of arrays.
        assert not any(isinstance(each, refused) and not ragged(each) for each in arguments)
        return known[repr(plain(arguments))]

    function.__name__ = name
    assert check(function)


def plain(value):
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def ragged(value):
    return isinstance(value, list) and bool(value) and all(isinstance(row, np.ndarray) for row in value)


@pytest.mark.parametrize("name", EXERCISES)
def test_an_exercise_has_many_cases_with_several_answers(name):
    cases = EXERCISES[name].cases
    assert len(cases) >= 40 and len({repr(case.answer) for case in cases}) >= 2


def test_an_answer_that_indexes_with_numpy_passes():
    def linked(strengths, low, high):
        kept = strengths >= high
        for _ in range(strengths.size):
            for y, x in np.argwhere(kept):
                kept[max(0, y - 1) : y + 2, max(0, x - 1) : x + 2] = True
                kept[strengths < low] = False
        return kept

    assert check(linked)


@pytest.mark.parametrize("steps", [lambda _: 10, lambda _: 100, lambda strengths: sum(strengths.shape)])
def test_hysteresis_with_a_limit_on_its_steps_is_not_right(steps):
    def linked(strengths, low, high):
        return ndimage.binary_dilation(strengths >= high, np.ones((3, 3)), steps(strengths), strengths >= low)

    verdict = check(linked)
    assert not verdict and ", and should give" in repr(verdict) and len(repr(verdict)) < 1200


def test_an_answer_may_take_one_argument_as_a_list_and_change_another():
    def voted_class(known, labels, query, k):
        known -= query
        voters = [labels.copy().pop(n) for n in np.argsort((known**2).sum(axis=1))[:k]]
        return max(sorted(voters), key=voters.count)

    assert check(voted_class) and check(voted_class)
    known = np.array([[0.0], [5]])
    assert solved(voted_class)(known, np.array([7, 8]), np.array([4.0]), 1) == 8
    assert known.tolist() == [[0], [5]]


def test_a_failure_shows_the_smallest_case_that_fails():
    def typical(scores):
        return int(np.argsort(scores)[len(scores) // 2]) if len(scores) < 5 else -1

    wrong = [EXERCISES["typical"].call(case) for case in EXERCISES["typical"].cases if len(case.arguments[0]) >= 5]
    assert repr(check(typical)).startswith(f"Not yet. {min(wrong, key=len)} gives -1, and should give")


@pytest.mark.parametrize("body", ["scores.index(min(scores)) + [][0]", "scores.argmin() + [][0]"])
def test_an_error_is_the_students_own_and_not_one_about_lists_or_arrays(body):
    assert "raised IndexError" in repr(check(defined(f"def typical(scores): return {body}", "typical")))


@pytest.mark.parametrize("body", ["1 / 0", "'three'", "[[1], [1, 2]]", "{}", "object()", "[3]", "float('nan')", "len"])
@pytest.mark.parametrize("name", ["typical", "controls", "usual_spellings", "held_out", "side_of", "patches"])
def test_any_wrong_result_gets_a_verdict_with_the_case(name, body):
    assert f"Not yet. {name}(" in repr(check(defined(f"def {name}(*_): return {body}", name)))


@pytest.mark.parametrize(
    "body",
    [
        "middle = sorted(scores)[len(scores) // 2]",
        "middle = sorted(scores)[len(scores) // 2]\n    return None",
        "if len(scores) == 1: return 0",
    ],
)
def test_a_function_that_lacks_its_return_is_told_so(body):
    verdict = repr(check(defined(f"def typical(scores):\n    {body}", "typical")))
    assert verdict.startswith("Not yet. typical([") and "returns nothing" in verdict and "`return`" in verdict


@pytest.mark.parametrize("body", ["pass", "...", "'My notes.'\n    return None"])
def test_a_function_with_no_code_is_not_answered_yet(body):
    assert repr(check(defined(f"def typical(scores):\n    {body}", "typical"))).startswith("Not answered yet")


def test_a_renamed_function_is_told_its_name():
    with pytest.raises(CaplibError, match='Did you mean "typical"'):
        check(defined("def typcal(scores): return 3", "typcal"))


def test_a_wrong_answer_is_not_used_and_a_right_one_gives_arrays(capsys):
    assert solved(defined("def linked(*_): return 0", "linked")) is None
    assert "when your function linked is right" in capsys.readouterr().out
    edges = solved(defined(answer_to("linked"), "linked"))(np.array([[9, 3, 0, 3]]), 2, 8)
    assert edges.dtype == bool and edges.tolist() == [[True, True, False, False]]


@pytest.mark.slow
@pytest.mark.parametrize("number", LESSONS)
def test_a_lesson_runs_with_its_worked_answers(number, tmp_path):
    cells = []
    for cell in LESSONS[number]["cells"]:
        if blank := re.search(r"your code goes here\s+check\((\w+)\)$", "".join(cell["source"])):
            cell = cell | {"source": f"{answer_to(blank[1])}\nassert check({blank[1]})"}
        cells.append(cell)
    store.write_json(tmp_path / "lesson.ipynb", LESSONS[number] | {"cells": cells})
    command = [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env", "lesson.ipynb"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout
