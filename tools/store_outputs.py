"""Runs the lessons on real data and stores their outputs, so that they read well without a kernel: `make outputs`.

Each runs with the profile and the seeds in its metadata. Finished work in CAPLIB_HOME is reused.
"""

import argparse
import base64
import io
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageChops

from caplib import store
from caplib.course.execute import run_lessons
from caplib.course.lessons import Lesson, find_lessons, select
from caplib.errors import CaplibError
from caplib.workspace import Workspace
from tools import licensing

_WIDTH = 760
_VISIBLE = 1  # the mean error, out of 255, from which a palette would spoil a picture
_KEPT = ("text/plain", "text/html", "image/png")  # a widget needs a kernel, and comes with a picture


def store_outputs(executed: Path, lesson: Path, data: Path) -> None:
    """Copy the outputs of papermill's executed copy, less progress bars, the data set and this machine's paths."""
    ran, notebook = {cell["id"]: cell for cell in store.read_json(executed)["cells"]}, store.read_json(lesson)
    neutral_paths = {data.resolve(): "~/.caplib/data", store.home(): "~/.caplib", Path(sys.executable): "python"}
    for count, cell in enumerate((cell for cell in notebook["cells"] if cell["cell_type"] == "code"), 1):
        outputs = [_slim(output, count) for output in ran[cell["id"]]["outputs"] if not _is_progress(output)]
        if outputs and licensing.WITHHELD in cell["metadata"].get("tags", ()):
            outputs = [licensing.NOTICE]
        text = json.dumps(outputs)
        for path, neutral in neutral_paths.items():
            text = text.replace(json.dumps(str(path))[1:-1], neutral)
        cell.update(execution_count=count, outputs=json.loads(text))
    if faults := list(licensing.faults(notebook, licensing.reference_captions(data))):
        raise CaplibError(f"The outputs of {lesson.name} were not stored. {' '.join(faults)}")
    store.write_json(lesson, notebook)


def _is_progress(output: dict[str, Any]) -> bool:
    """caplib's bars go to standard error. Other bars are widgets, and come without a picture."""
    kinds = output.get("data", {})
    is_bare_widget = "application/vnd.jupyter.widget-view+json" in kinds and "image/png" not in kinds
    return output.get("name") == "stderr" or (is_bare_widget and "/s" in "".join(kinds["text/plain"]))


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
    picture.save(forms["image/jpeg"], "jpeg", quality=72, subsampling=0, optimize=True)
    error = np.asarray(ImageChops.difference(picture, paletted.convert("RGB"))).mean()
    if error < _VISIBLE and not licensing.looks_like_a_photo(picture):
        paletted.save(forms.setdefault("image/png", io.BytesIO()), "png", optimize=True)
    kind = min(forms, key=lambda kind: forms[kind].tell())
    return {kind: base64.b64encode(forms[kind].getvalue()).decode()}


def run_and_store(lesson: Lesson, data: Path) -> None:
    workspace = Workspace(lesson.stored_profile, data, lesson.stored_seeds)
    run_lessons(workspace, [lesson])
    store_outputs(workspace.folder / "notebooks" / lesson.path.name, lesson.path, data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", metavar="NN", nargs="*", help="the lessons (default: all)")
    parser.add_argument("--data", type=Path, default=store.data_home(), help="the data folder")
    arguments, lessons = parser.parse_args(), find_lessons()
    try:
        for lesson in select(lessons, "mini", studies=(), only=arguments.numbers or [each.number for each in lessons]):
            run_and_store(lesson, arguments.data)
    except CaplibError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
