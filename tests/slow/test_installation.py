"""caplib as a user installs it: in a new environment, away from the checkout. The git address gives the last commit."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from caplib.course.lessons import find_lessons
from caplib.data.samples import sample_photos
from caplib.text.arabic import is_arabic

pytestmark = pytest.mark.slow
PROJECT = Path(__file__).parents[2]


def test_a_wheel_and_a_git_address_both_run_the_course_and_then_work_offline(tmp_path):
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    variables["CAPLIB_HOME"] = str(tmp_path / "home")
    cat = sample_photos()["cat"]
    programs = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin")

    def run(*command, **more):
        done = subprocess.run(command, cwd=tmp_path, env=variables | more, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return done.stdout

    run(sys.executable, "-m", "venv", "env")
    run(programs / "pip", "wheel", "--no-deps", PROJECT)
    for source, offline in ((next(tmp_path.glob("*.whl")), "0"), (f"git+{PROJECT.as_uri()}", "1")):
        run(programs / "pip", "uninstall", "--yes", "caplib")
        run(programs / "pip", "install", "--no-compile", "--constraint", PROJECT / "requirements.txt", source)
        run(programs / "caplib", "init", course := f"course {offline}")
        copied = {file.name for file in (tmp_path / course).iterdir()}
        assert copied == {"docs", "study.toml", *(lesson.path.name for lesson in find_lessons())}
        assert "report.pdf" in run(programs / "caplib", "run", "--only", "80", "90", HF_HUB_OFFLINE=offline)
        model, photo = (next(tmp_path.glob(f"home/{pattern}")) for pattern in ("models/*", "demo-data/*/coco/*/*.png"))
        said = run(programs / "caplib", "caption", photo, "--model", model, "--json", HF_HUB_OFFLINE=offline)
        assert json.loads(said)[0]["caption"]
        for lang, word in (("en", "cat"), ("ar", "")):
            said = run(programs / "caplib", "caption", cat, "--lang", lang, "--json", HF_HUB_OFFLINE=offline)
            assert word in (caption := json.loads(said)[0]["caption"]) and is_arabic(caption) == (lang == "ar")
        run(programs / "caplib", "export", "en", "--out", shared := f"shared {offline}", HF_HUB_OFFLINE=offline)
        assert "cat" in run(programs / "python", f"{shared}/caption.py", cat).split("\t")[1]
    assert "resnet18 is cached" in run(programs / "caplib", "doctor", JUPYTER_PREFER_ENV_PATH="1")
