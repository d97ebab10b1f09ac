"""Stores the demo's outputs in a checkout's lessons, so that they read well without a kernel: `make outputs`.

A lesson whose extra is not installed keeps the outputs that it has.
"""

import base64
import io
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageChops

from caplib import store
from caplib.course.execute import run_lessons
from caplib.course.lessons import Lesson, find_lessons
from caplib.course.needs import runnable
from caplib.workspace import Workspace

_WIDTH = 760
_VISIBLE = 1  # the mean error, out of 255, from which a palette would spoil a picture
_KEPT = ("text/plain", "text/html", "image/png")  # a widget needs a kernel, and comes with a picture


def store_outputs(executed: Path, lesson: Path) -> None:
    """Copy the outputs of papermill's executed copy, less progress bars, timings and this machine's paths."""
    ran, notebook = {cell["id"]: cell for cell in store.read_json(executed)["cells"]}, store.read_json(lesson)
    for count, cell in enumerate((cell for cell in notebook["cells"] if cell["cell_type"] == "code"), 1):
        outputs = [_slim(output, count) for output in ran[cell["id"]]["outputs"] if not _is_progress(output)]
        text = json.dumps(outputs).replace(json.dumps(str(store.home()))[1:-1], "~/.caplib")
        text = text.replace(json.dumps(sys.executable)[1:-1], "python")
        cell.update(execution_count=count, outputs=json.loads(text))
    store.write_json(lesson, notebook)


def _is_progress(output: dict[str, Any]) -> bool:
    """caplib's bars go to standard error. Those of a download are widgets, and come without a picture."""
    kinds = output.get("data", {})
    is_bare_widget = "application/vnd.jupyter.widget-view+json" in kinds and "image/png" not in kinds
    return output.get("name") == "stderr" or (is_bare_widget and "B/s" in "".join(kinds["text/plain"]))


def _slim(output: dict[str, Any], count: int) -> dict[str, Any]:
    if "data" in output:
        data = {kind: value for kind, value in output["data"].items() if kind in _KEPT}
        if "image/png" in data:
            data |= _picture(data.pop("image/png"))
        output = output | {"data": data, "metadata": {}}
    return output | ({"execution_count": count} if "execution_count" in output else {})


def _picture(encoded: str) -> dict[str, str]:
    picture = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB")
    picture.thumbnail((_WIDTH, 10 * _WIDTH), Image.Resampling.LANCZOS)
    forms, paletted = {"image/jpeg": io.BytesIO()}, picture.quantize(256, Image.Quantize.MAXCOVERAGE)
    picture.save(forms["image/jpeg"], "jpeg", quality=80, subsampling=0)
    if np.asarray(ImageChops.difference(picture, paletted.convert("RGB"))).mean() < _VISIBLE:
        paletted.save(forms.setdefault("image/png", io.BytesIO()), "png", optimize=True)
    kind = min(forms, key=lambda kind: forms[kind].tell())
    return {kind: base64.b64encode(forms[kind].getvalue()).decode()}


def store_all(workspace: Workspace, lessons: list[Lesson]) -> None:
    run_lessons(workspace, lessons)
    for each in lessons:
        store_outputs(workspace.folder / "notebooks" / each.path.name, each.path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CAPLIB_HOME"] = scratch  # earlier runs would show in the tables
        store_all(demo := Workspace(), runnable(demo, find_lessons())[0])
