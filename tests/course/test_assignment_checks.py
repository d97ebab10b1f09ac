"""The assignments' numeric checks, run in this process. Slips, training and nbgrader are in tests/slow."""

import ast
import importlib
import inspect
import re

import numpy as np
import pytest
from assignment_cells import NOTEBOOKS, cells_of, code_of, needs_tensorflow, solved

from caplib.course.assignments import CheckFailed, expect_close, expect_gradient, run_check


@needs_tensorflow
@pytest.mark.parametrize("number", NOTEBOOKS)
def test_the_answers_pass_every_numeric_check(number):
    assert solved(number)


@pytest.mark.parametrize("number", NOTEBOOKS)
def test_the_marks_add_up_to_100_and_are_stated_truly(number):
    cells, by_part = cells_of(number), {}
    for cell in cells:
        source, about = "".join(cell["source"]), cell["metadata"].get("nbgrader", {})
        if heading := re.match(r"## (\d)\. ", source):
            part = heading[1]
        if about.get("points"):
            assert source.startswith(f"# Check: {about['points']} marks\n")
            by_part[part] = by_part.get(part, 0) + about["points"]
    stated = re.findall(r"^\| (\d) \|.*\| (\d+) \|$", "".join(cells[0]["source"]), re.MULTILINE)
    assert by_part == {part: int(marks) for part, marks in stated} and sum(by_part.values()) == 100
    assert not any(cell.get("outputs") for cell in cells)


@pytest.mark.parametrize("number", NOTEBOOKS)
def test_an_assignment_uses_only_public_names(number):
    nodes = list(ast.walk(ast.parse("\n".join(code_of(number, without=["colab"]).values()))))
    used = []
    for node in (node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("caplib")):
        for name in (alias.name for alias in node.names):
            thing = getattr(__import__(node.module, fromlist=[name]), name)
            if inspect.ismodule(thing):
                attributes = (each for each in nodes if isinstance(each, ast.Attribute))
                used += [(thing, each.attr) for each in attributes if getattr(each.value, "id", "") == name]
            else:
                used.append((importlib.import_module(node.module), name))
    assert [f"{module.__name__}.{name}" for module, name in used if name not in module.__all__] == []


@pytest.mark.parametrize(
    ("found", "said"),
    [
        (None, "found None"),
        ([[1, 2]], r"shape \(1, 2\), and wanted \(2,\)"),
        ([1, np.nan], r"found nan at \[1\]"),
        ((1, [2, 3]), "a tuple that is not one array"),
    ],
)
def test_a_wrong_value_gets_a_short_message(found, said):
    with pytest.raises(CheckFailed, match=said) as failure:
        expect_close("The sum", found, [1, 2])
    assert len(failure.value._render_traceback_()) == 1


def test_a_forward_pass_that_ignores_its_input_earns_no_gradient_marks():
    with pytest.raises(CheckFailed, match="does not depend"):
        expect_gradient("d_x", np.zeros(2), lambda: 1.0, np.ones(2))


def test_an_error_in_a_students_code_keeps_its_traceback():
    with pytest.raises(ZeroDivisionError):
        run_check(lambda rng: 1 // 0)
