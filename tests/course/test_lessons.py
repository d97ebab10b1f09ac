"""What every lesson offers, and that the notebooks' checked cells can fail."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

from caplib import store
from caplib.course.lessons import find_lessons

PROJECT = Path(__file__).parents[2]
LESSONS = {lesson.number: lesson.path for lesson in find_lessons()}


def sources(number, kind="code", tag=None):
    cells = (cell for cell in store.read_json(LESSONS[number])["cells"] if cell["cell_type"] == kind)
    return ["".join(cell["source"]) for cell in cells if tag is None or tag in cell["metadata"].get("tags", ())]


@pytest.mark.parametrize("number", LESSONS)
def test_a_lesson_asks_teaches_sets_exercises_and_sums_up(number):
    first, *_, last = texts = sources(number, "markdown")
    assert re.match(rf"# {number}\. .*\n\n\*\*.*\?\*\*", first) and "minute" in first
    assert "## What you learned" in last and "Read next" in last
    assert sum(text.startswith("## Exercise") for text in texts) >= 2
    teaching = " ".join(text for text in texts if not text.startswith(("## Exercise", "<details>")))
    assert len(re.findall(r"[A-Za-z']+", teaching)) >= 400


@pytest.mark.parametrize("number", LESSONS)
def test_every_try_it_is_followed_by_a_folded_answer(number):
    asked = [text for cell in sources(number, "markdown") for text in cell.split("**Try it")[1:]]
    folded = re.compile(r"[^\n]+\n\n<details>\n<summary>An answer</summary>\n\n(.*?)</details>", re.DOTALL)
    answers = [folded.match(question) for question in asked]
    assert answers and all(answer and len(answer[1].split()) >= 20 for answer in answers)


@pytest.mark.parametrize("number", LESSONS)
def test_a_diagram_does_not_carry_the_demos_stamp(number):
    assert [code for code in sources(number) if "show(diagrams." in code and "real=True" not in code] == []


@pytest.mark.parametrize("number", LESSONS)
def test_stored_outputs_are_there_small_and_free_of_this_machine(number):
    cells = [cell for cell in store.read_json(LESSONS[number])["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1)), "Run `make outputs`."
    assert not [
        o for cell in cells for o in cell["outputs"] if o["output_type"] == "error" or o.get("name") == "stderr"
    ]
    text = re.sub(r'"image/\w+": "[^"]*"', "", LESSONS[number].read_text("utf-8"))  # base64 can spell a path by chance
    assert not re.findall(r"(?:/tmp|/home|/root|/Users|/var|site-packages)/[\w-]+\W", text)
    assert LESSONS[number].stat().st_size < 600_000


@pytest.mark.parametrize("number", LESSONS)
def test_stored_outputs_are_not_the_demos(number):
    cells = [cell for cell in store.read_json(LESSONS[number])["cells"] if cell["cell_type"] == "code"]
    assert not re.findall("NOT A RESULT|DEMO PROFILE|Profile .demo", str([cell["outputs"] for cell in cells]))


@pytest.mark.parametrize(
    ("number", "checked", "file", "right", "wrong"),
    [
        ("10", "strong and", "classic/edges.py", "thinned >= high,", "thinned >= 1.1 * high,"),
        ("50", "TableModel()", "search.py", "None] + best_log_probs", "None] + 0.9 * best_log_probs"),
    ],
)
def test_a_wrong_threshold_or_beam_score_fails_its_lesson(tmp_path, number, checked, file, right, wrong):
    faulty = (
        shutil.copytree(PROJECT / "caplib", tmp_path / "caplib", ignore=shutil.ignore_patterns("pretrained")) / file
    )
    shutil.copytree(PROJECT / "notebooks", tmp_path / "notebooks")
    faulty.write_text(faulty.read_text("utf-8").replace(right, wrong), "utf-8")
    notebook = store.read_json(LESSONS[number])
    last = next(n for n, cell in enumerate(notebook["cells"]) if checked in "".join(cell["source"]))
    store.write_json(tmp_path / "lesson.ipynb", notebook | {"cells": notebook["cells"][: last + 1]})
    command = [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env", "lesson.ipynb"]
    variables = os.environ | {"PYTHONPATH": str(tmp_path)}
    said = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, encoding="utf-8").stdout
    assert "1 failed" in said and "Cell outputs differ" in said and checked in said


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {"class_name": "SGD"}),
        ("Momentum", {"class_name": "SGD", "momentum": 0.9}),
        ("AdaGrad", {"class_name": "Adagrad", "initial_accumulator_value": 0}),
        ("RMSProp", {"class_name": "RMSprop"}),
        ("Adam", {"class_name": "Adam"}),
    ],
)
def test_the_optimisers_written_by_hand_are_kerass(name, options):
    exec(*sources("28", tag="optimisers"), lesson := {"np": np})
    options = dict(options)
    optimizer = getattr(keras.optimizers, options.pop("class_name"))(0.01, **options)
    ours, m, v, theirs = np.array([-4.0, 1.0]), 0, 0, keras.Variable([-4.0, 1.0])
    for t in range(1, 11):
        direction, m, v = lesson["step"](name, np.array([1, 40]) * ours, m, v, t)
        ours = ours - 0.01 * direction
        optimizer.apply([theirs * keras.ops.array([1.0, 40.0])], [theirs])
    np.testing.assert_allclose(ours, theirs.numpy(), atol=1e-4)
