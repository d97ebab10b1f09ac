"""The assignments' cells, to run in this process without their data and training."""

import functools
import json
import re
from pathlib import Path

import keras
import pytest

PROJECT = Path(__file__).parents[1]
NOTEBOOKS = {int(path.name[0]): path for path in sorted(PROJECT.glob("notebooks/assignments/*.ipynb"))}
ANSWER = re.compile(r"### BEGIN SOLUTION.*?### END SOLUTION", re.DOTALL)
needs_tensorflow = pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="they use its gradient tape")


def cells_of(number):
    return json.loads(NOTEBOOKS[number].read_text("utf-8"))["cells"]


def code_of(number, kind=None, without=("colab", "parameters", "set-up", "experiment")):
    """Each code cell's source by its name. `kind` is "grade" for the checks, or "solution" for the answers."""
    return {
        cell["id"]: "".join(cell["source"])
        for cell in cells_of(number)
        if cell["cell_type"] == "code"
        and set(without).isdisjoint(cell["metadata"].get("tags", ()))
        and (kind is None or cell["metadata"].get("nbgrader", {}).get(kind))
    }


def new_namespace():
    names = {}
    exec("from caplib.course.assignments import *", names)
    return names


@functools.cache
def solved(number):
    names = new_namespace()
    for source in code_of(number).values():
        exec(source, names)
    return names
