"""caplib among Colab's and Kaggle's package versions, installed by the lessons' own cell from the last commit."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from packaging.utils import canonicalize_name

from tools.colab import PROJECT, with_first_cell

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="Colab and Kaggle run Linux")]
PYTHON = "3.13"
MARKERS = {"colab": "COLAB_RELEASE_TAG", "kaggle": "KAGGLE_KERNEL_RUN_TYPE"}
QUICK_TESTS = (
    "data/own/test_own_reader.py",
    "decoders/test_release_numbers.py",
    "evaluation/test_comparing.py",
    "exercises",
    "plots",
)
# A hosted kernel has loaded packages before the first cell runs, so replacing one of them would need a restart.
PRELOAD = "import google.protobuf, ipywidgets, matplotlib.pyplot, numpy, pandas, PIL.Image"
UPLOAD = f"""
import sys
sys.path.append({str(PROJECT / "tests")!r})
from uploading import upload, upload_box

button, message, picture = upload_box().children
before, note = picture.value, message.value
upload(button, "cat.png", samples["cat"].read_bytes())
print("Redrawn:", picture.value != before and message.value == note)
"""


def pins(host):
    lines = (Path(__file__).parent / "hosted" / f"{host}.txt").read_text("utf-8").splitlines()
    return dict(line.split("==") for line in lines if not line.startswith("#"))


class Runtime:
    """A virtual environment with a host's packages and the variable by which the host is known."""

    def __init__(self, host, folder):
        self.folder = folder
        self.variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | {
            MARKERS[host]: "test",
            "CAPLIB_HOME": str(folder / "home"),
            "IPYTHONDIR": str(folder / "ipython"),
            "JUPYTER_PREFER_ENV_PATH": "1",
            "PATH": f"{folder / 'env' / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "PIP_COMPILE": "0",
            "PYENV_VERSION": PYTHON,
        }
        python = shutil.which(f"python{PYTHON}")
        if not python or subprocess.run([python, "--version"], env=self.variables, capture_output=True).returncode:
            pytest.skip(f"needs Python {PYTHON}, which Colab and Kaggle have")
        self.run(python, "-m", "venv", "env")
        self.run("pip", "install", "hypothesis", *map("==".join, (pins("colab") | pins(host)).items()))

    def run(self, *command):
        done = subprocess.run(command, cwd=self.folder, env=self.variables, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    def versions(self):
        listing = json.loads(self.run("pip", "list", "--format", "json"))
        return {canonicalize_name(each["name"]): each["version"] for each in listing}

    def run_lesson(self, number, last_cell=""):
        """Run every cell in one kernel, and return all that they printed."""
        text = next(PROJECT.glob(f"notebooks/{number}_*.ipynb")).read_text("utf-8")
        lesson = nbformat.reads(with_first_cell(text, PROJECT.as_uri()), 4)
        lesson.cells = [nbformat.v4.new_code_cell(PRELOAD), *lesson.cells, nbformat.v4.new_code_cell(last_cell)]
        nbformat.write(lesson, path := self.folder / f"{number}.ipynb")
        self.run("jupyter", "nbconvert", "--execute", "--inplace", path)
        outputs = [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", ())]
        return "".join(output.get("text", "") for output in outputs)


@pytest.fixture(params=MARKERS)
def runtime(request, tmp_path):
    yield Runtime(request.param, tmp_path)
    shutil.rmtree(tmp_path / "env")  # several gigabytes


def test_the_first_cell_keeps_the_runtimes_packages_and_the_lessons_need_no_restart(runtime):
    before = runtime.versions()
    assert "Redrawn: True" in runtime.run_lesson("00", UPLOAD)
    runtime.run("pip", "uninstall", "--yes", "caplib")  # so that the next lesson installs it too
    runtime.run_lesson("40")
    after = runtime.versions()
    assert "caplib" in after
    # These two are small, pure Python and not preloaded, and caplib needs newer versions of them.
    assert {name for name in before if after.get(name) != before[name]} == {"gdown", "keras"}

    runtime.run("pip", "uninstall", "--yes", "mahotas")  # as on Linux on Arm
    assert "SURF is left out" in runtime.run_lesson("10")
    runtime.run("pytest", "-p", "no:cacheprovider", *(PROJECT / "tests" / name for name in QUICK_TESTS))
