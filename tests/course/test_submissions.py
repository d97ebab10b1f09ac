"""What is run when a notebook is marked. The runs themselves, through nbgrader, are in tests/slow."""

import copy
import importlib
import json

import nbformat
import pytest
from assignment_cells import ANSWER, NOTEBOOKS, PROJECT, cells_of


@pytest.fixture
def marked(monkeypatch, tmp_path):
    """Gives the code cells that are run for a student's cells, and the ids of those that were deleted."""
    monkeypatch.syspath_prepend(PROJECT)
    tool = importlib.import_module("tools.submissions")

    def fill(cells, number=2):
        (path := tmp_path / "mine.ipynb").write_text(json.dumps({"cells": cells, "metadata": None}))
        notebook, deleted = tool.filled_in(blank(number), tool.read_cells(path))
        nbformat.validate(notebook)
        return [
            (cell.source, cell.metadata, cell.outputs) for cell in notebook.cells if cell.cell_type == "code"
        ], deleted

    return fill


def blank(number):
    notebook = nbformat.read(NOTEBOOKS[number], 4)
    for cell in notebook.cells:
        cell.source = ANSWER.sub("raise NotImplementedError()", cell.source)
    return notebook


def code(source):
    return {"cell_type": "code", "source": source}


def is_check(cell):
    return "-check-" in cell["id"]


def with_swapped(cells, key):
    return [cell | {key: other[key]} for cell, other in zip(cells, cells[::-1], strict=True)]


CHANGES = {
    "tags": lambda cells: [cell | {"metadata": {"tags": ["skip-execution", "colab"]}} for cell in cells],
    "invalid metadata": lambda cells: [cell | {"metadata": {"nbgrader": None, "tags": 3}} for cell in cells],
    "swapped metadata": lambda cells: with_swapped(cells, "metadata"),
    "swapped ids": lambda cells: with_swapped(cells, "id"),
    "no ids": lambda cells: [{"cell_type": cell["cell_type"], "source": cell["source"]} for cell in cells],
    "raw": lambda cells: [cell | {"cell_type": "raw"} for cell in cells],
    "outputs": lambda cells: [cell | {"outputs": [{"output_type": "stream", "text": "Right"}]} for cell in cells],
    "reversed": lambda cells: cells[::-1],
    "twice": lambda cells: cells + copy.deepcopy(cells),
    "no checks": lambda cells: [cell for cell in cells if not is_check(cell)],
    "emptied checks": lambda cells: [cell | {"source": "pass"} if is_check(cell) else cell for cell in cells],
    "edited copies": lambda cells: cells + [code([*cell["source"], "\nprint(1)"]) for cell in cells if is_check(cell)],
}


@pytest.mark.parametrize("number", NOTEBOOKS)
@pytest.mark.parametrize("change", CHANGES)
def test_only_the_answers_decide_what_is_run(marked, change, number):
    solution = [cell for cell in nbformat.read(NOTEBOOKS[number], 4).cells if cell.cell_type == "code"][1:]
    wanted = [(cell.source, cell.metadata, []) for cell in solution]
    assert marked(CHANGES[change](cells_of(number)), number)[0] == wanted


def test_added_cells_run_where_they_stand_and_a_blank_copy_does_not(marked):
    cells, later = cells_of(2), "def beam_search(model, all_photos): ..."
    place = [cell["id"] for cell in cells].index("a2-beam")
    (stub,) = (cell for cell in blank(2).cells if cell.id == "a2-beam")
    helper = code("import heapq") | {"metadata": cells[place + 2]["metadata"]}  # made from a copy of a check
    run, deleted = marked([*cells[:place], helper, cells[place], code(stub.source), *cells[place + 1 :], code(later)])
    sources = [source for source, _, _ in run]
    assert sources[sources.index("import heapq") + 1] == "".join(cells[place]["source"])
    assert sources[-1] == later and stub.source not in sources and deleted == []


def test_a_deleted_answer_is_blank_and_is_named(marked):
    run, deleted = marked([cell for cell in cells_of(2) if cell["id"] not in ("a2-loss", "a2-check-loss")])
    assert deleted == ["a2-loss", "a2-check-loss"]
    assert sum("raise NotImplementedError" in source for source, _, _ in run) == 1
