"""caplib in an environment with Colab's versions, installed by the lessons' own cell from the last commit."""

import json
import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="Colab runs Linux")]
PROJECT = Path(__file__).parents[2]
COLAB = {
    "ipykernel": "6.17.1",
    "ipython": "7.34.0",
    "ipywidgets": "7.7.1",
    "jupyter-client": "7.4.9",
    "pandas": "2.2.3",
}
QUICK_TESTS = ("plots/test_widgets.py", "evaluation/test_comparing.py", "data/own/test_own_reader.py", "exercises")
UPLOAD = f"""
import sys
sys.path.append({str(PROJECT / "tests")!r})
from uploading import upload, upload_box

button, message, picture = upload_box().children
before, note = picture.value, message.value
upload(button, "cat.png", samples["cat"].read_bytes())
print("Redrawn:", picture.value != before and message.value == note)
"""


def test_installing_leaves_colabs_packages_alone_and_the_lessons_run(tmp_path):
    variables = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "CAPLIB_TEST_HOME")}
    variables |= {"CAPLIB_HOME": str(tmp_path / "home"), "IPYTHONDIR": str(tmp_path / "ipython"), "PIP_COMPILE": "0"}
    programs = tmp_path / "env" / "bin"

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout + done.stderr

    run(sys.executable, "-m", "venv", "env")
    run(programs / "pip", "install", "pytest", "hypothesis", *map("==".join, COLAB.items()))
    lesson = nbformat.read(next(PROJECT.glob("notebooks/00_*.ipynb")), 4)
    (cell,) = (cell.source for cell in lesson.cells if "colab" in cell.metadata.get("tags", ()))
    said = run(programs / "ipython", "-c", cell.replace('repository = ""', f'repository = "{PROJECT.as_uri()}"'))
    listing = run(programs / "pip", "list", "--format", "json", "--disable-pip-version-check")
    installed = {each["name"].replace("_", "-"): each["version"] for each in json.loads(listing)}
    assert "caplib" in installed, said
    assert {name: installed[name] for name in COLAB} == COLAB

    path = next(tmp_path.glob("env/lib/*/site-packages/caplib/_notebooks/00_*.ipynb"))
    lesson.cells.append(nbformat.v4.new_code_cell(UPLOAD))
    nbformat.write(lesson, path)
    run(programs / "caplib", "run", "--only", "00", "10")
    executed = nbformat.read(next(tmp_path.glob("home/runs/*/notebooks/00_*.ipynb")), 4)
    assert "Redrawn: True" in "".join(output.get("text", "") for output in executed.cells[-1].outputs)
    run(programs / "pytest", "-p", "no:cacheprovider", *(PROJECT / "tests" / name for name in QUICK_TESTS))
