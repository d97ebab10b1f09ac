"""Reads a student's notebook, and puts their work into a fresh copy of the assignment.

Cells are known by what they say. Tags, metadata and outputs never reach the copy, and every check and given cell is the
lecturer's own, in the lecturer's order.
"""

import copy
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from caplib import store

_DEFINITION = re.compile(r"^(?:def|class)\s+(\w+).*", re.MULTILINE)


@dataclass(frozen=True)
class Cell:
    id: str
    is_code: bool
    source: str
    pictures: Any = field(default=None, compare=False)  # those pasted into a text cell

    @property
    def lines(self) -> list[str]:
        return [line.rstrip() for line in self.source.splitlines() if line.strip()]

    @property
    def names(self) -> set[str]:
        """The functions and classes that it defines. A text that quotes code defines none."""
        if not self.is_code and "```" in self.source:
            return set()
        return set(_DEFINITION.findall(self.source))


def read_cells(path: Path) -> list[Cell]:
    """It reads plain JSON, so that metadata which the notebook format forbids makes no difference."""
    return [_cell(cell) for cell in store.read_json(path)["cells"]]


def signatures(cells: Sequence[Cell]) -> set[str]:
    """The first lines of the functions and classes, which tell one assignment from another."""
    return {found[0].rstrip() for cell in cells for found in _DEFINITION.finditer(cell.source)}


def filled_in(blank: NotebookNode, work: Sequence[Cell]) -> tuple[NotebookNode, list[str]]:
    """The blank assignment with a student's answers and added cells, and the ids of the code cells that they deleted.

    An added cell comes after the assignment's cell that it followed in the student's notebook.
    """
    handed_out = [_cell(cell) for cell in blank.cells]
    answer_ids = {cell.id for cell in blank.cells if cell.metadata.get("nbgrader", {}).get("solution")}
    given = [cell for cell in handed_out if cell.id not in answer_ids]
    changed = [cell for cell in work if all(cell.lines != ours.lines for ours in handed_out)]
    answers = {ours.id: found for ours in handed_out if ours.id in answer_ids and (found := _answer(ours, changed))}

    added: dict[str, list[Cell]] = defaultdict(list)
    place, present = handed_out[0].id, set(answers)
    for cell in work:
        places = [name for name, answer in answers.items() if answer.lines == cell.lines]
        places += [ours.id for ours in handed_out if ours.lines == cell.lines]
        places += [ours.id for ours in given if _is_edited(ours, cell)]
        if places:
            place = cell.id if cell.id in places else places[0]
            present.add(place)
        elif cell.lines:
            added[place].append(cell)

    notebook = copy.deepcopy(blank)
    cells = []
    for ours in notebook.cells:
        if ours.id in answers:
            ours.source = answers[ours.id].source
            _attach_pictures(ours, answers[ours.id])
        if ours.id != "colab":  # it installs caplib from an address that the student types
            cells.append(ours)
        cells += map(_new_cell, added[ours.id])
    notebook.cells = cells
    return notebook, [ours.id for ours in handed_out if ours.is_code and ours.id not in {*present, "colab"}]


def _cell(cell: dict[str, Any]) -> Cell:
    source = "".join(cell.get("source", ""))
    return Cell(str(cell.get("id")), cell.get("cell_type") == "code", source, cell.get("attachments"))


def _answer(blank: Cell, work: Sequence[Cell]) -> Cell | None:
    """The cell that defines what the blank one asks for. Of several, it is the one handed out, or else the first."""
    candidates = [cell for cell in work if cell.names & blank.names or cell.id == blank.id]

    def merit(cell: Cell) -> tuple[bool, bool, bool]:
        return bool(cell.names & blank.names), cell.is_code, cell.id == blank.id

    return max(candidates, key=merit, default=None)


def _is_edited(given: Cell, cell: Cell) -> bool:
    """Whether a student's cell is a given code cell with changes: it has its id, or the two share most lines."""
    ours, theirs = set(given.lines), set(cell.lines)
    return given.is_code and (cell.id == given.id or 2 * len(ours & theirs) > max(len(ours), len(theirs)))


def _new_cell(cell: Cell) -> NotebookNode:
    new: NotebookNode = (nbformat.v4.new_code_cell if cell.is_code else nbformat.v4.new_markdown_cell)(cell.source)
    _attach_pictures(new, cell)
    return new


def _attach_pictures(target: NotebookNode, cell: Cell) -> None:
    if cell.pictures and target.cell_type == "markdown":
        with suppress(nbformat.ValidationError):
            target.attachments = nbformat.v4.new_markdown_cell(attachments=cell.pictures).attachments
