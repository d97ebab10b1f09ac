"""`caplib study`, killed in the middle of training and run again."""

import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from made_up_study import TOP, lay_out, study_file

pytestmark = pytest.mark.slow
SYSTEM = """
[systems.mine]
decoder = "merge"
settings = { encoder = "resnet18", decoder.width = 16, vectors.width = 16, training.epochs = 60 }
"""


def test_it_goes_on_from_its_checkpoint_and_leaves_tables_that_compile(tmp_path, home):
    file, out = study_file(lay_out(tmp_path / "data"), SYSTEM, TOP + "seeds = 1\n"), tmp_path / "out"
    command = [sys.executable, "-m", "caplib", "study", file, "--out", out]
    with subprocess.Popen(command) as first:
        while not (checkpoints := list(home.glob("models/*/checkpoint.npz"))):
            assert first.poll() is None
            time.sleep(0.02)
        first.kill()
    assert not (checkpoints[0].parent / "manifest.json").exists() and not (out / "results").exists()
    with np.load(checkpoints[0]) as saved:
        before = pd.DataFrame(json.loads(str(saved["history"])))

    printed = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    assert "Photos to encode: 0." in printed and (out / "report" / "report.pdf").exists()
    history = pd.read_csv(out / "results" / "mine" / "seed0" / "history.csv")
    assert list(history["epoch"]) == list(range(1, 61))
    assert list(history["seconds"][: len(before)]) == list(before["seconds"])

    if shutil.which("pdflatex"):
        tables = "\n\n".join(rf"\input{{{table.name}}}" for table in (out / "report" / "tables").glob("*.tex"))
        document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}"
        (out / "report" / "tables" / "all.tex").write_text(document, "utf-8")
        subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=out / "report" / "tables", check=True)


LONG = SYSTEM.replace("training.epochs = 60", "training.epochs = 5000, training.batch_size = 8")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to send")
def test_sigterm_stops_the_process_that_trains_too(tmp_path, home):
    file = study_file(lay_out(tmp_path / "data"), LONG, TOP + "seeds = 1\n")
    with subprocess.Popen([sys.executable, "-m", "caplib", "study", file, "--out", tmp_path / "out"]) as study:
        while not list(home.glob("models/*/checkpoint.npz")):
            assert study.poll() is None
            time.sleep(0.1)
        children = psutil.Process(study.pid).children(recursive=True)
        study.terminate()
    assert study.returncode == 143 and children and psutil.wait_procs(children, timeout=30)[1] == []
