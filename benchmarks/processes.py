"""Whole processes, as a user waits for them. This caplib and the release run these, each with its own Python."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import psutil

from benchmarks import generated
from benchmarks.memory import memory_gb
from benchmarks.worker import Job

_MODELS, _SEEDS = ("model1", "model3"), 4
_START = f"""
import json, sys
from caplib import runs
from caplib.studies import people
from caplib.workspace import Workspace
workspace = Workspace("mini", sys.argv[1], {_SEEDS})
all_runs = [runs.Run(workspace, people.models(workspace)[n], seed) for n in {_MODELS} for seed in workspace.seeds]
"""
_ENCODE = _START + "[run.features('train') for run in all_runs]"
# Each side does what its own lessons do. The release has no `run_study`, and scores one run after another.
_STUDY = f"""{_START}
if hasattr(runs, "run_study"):
    runs.run_study(workspace, people.STUDY, {_MODELS})
print(json.dumps([[run.score()["CIDEr"], len(run.history())] for run in all_runs]))
"""


def one_caption(folder: Path, precision: str) -> Job:
    command = _caption_with_en(home := _new_home(folder))
    return lambda: (1, _python(home, *command, generated.folder_photos(folder)[0]).split("\t")[1:])


def folder_captions(folder: Path, precision: str) -> Job:
    home, photos = _new_home(folder), generated.folder_photos(folder)
    _python(home, *(command := _caption_with_en(home)), photos[0])  # the first use
    return lambda: (len(photos), [line.split("\t")[1] for line in _python(home, *command, *photos).splitlines()])


def _caption_with_en(home: Path) -> list[Any]:
    """The small English captioner by its folder, since the release knows it by no name."""
    package = Path(_python(home, "-c", "import caplib; print(caplib.__path__[0])").strip())
    return ["-m", "caplib", "caption", "--model", package / "pretrained" / "en"]


def smolvlm(folder: Path, precision: str) -> Job:
    program = [sys.executable, "-m", "benchmarks.peers.smolvlm", str(folder / "smolvlm"), precision]
    photos = generated.folder_photos(folder)
    return lambda: (len(photos), json.loads(subprocess.check_output([*program, *photos])))


def study(folder: Path, precision: str) -> Job:
    """Both sides start from the same cached features, and from nothing else."""
    encoded, data = folder / "encoded", (folder / "data").resolve()
    if not encoded.exists():
        _python(encoded, "-c", _ENCODE, data)

    def job() -> tuple[int, Any]:
        shutil.copytree(encoded / "features", (home := _new_home(folder)) / "features")
        return len(_MODELS) * _SEEDS, json.loads(_python(home, "-c", _STUDY, data).splitlines()[-1])

    return job


def demo(folder: Path, precision: str) -> Job:
    def job() -> tuple[int, Any]:
        peak = Counter[str]()
        with ThreadPoolExecutor(1) as pool:
            run = pool.submit(_python, _new_home(folder), "-m", "caplib", "run")
            while wait([run], timeout=2).not_done:
                peak |= Counter(memory_gb(psutil.Process()))  # keeps the larger of each
        seconds = {n: int(s) for n, s in sorted(re.findall(r"(\d\d) finished in (\d+) s", run.result()))}
        lessons = len(re.findall("finished in", run.result()))
        return 1, {"lessons": lessons, "lesson_seconds": seconds} | {k: round(v, 2) for k, v in peak.items()}

    return job


def _new_home(folder: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=folder))


def _python(home: Path, *arguments: Any) -> str:
    """Outside the checkout, or its caplib would stand in for the release's, in kernels too."""
    command, variables = [sys.executable, *arguments], os.environ | {"CAPLIB_HOME": str(home)}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    return subprocess.check_output(command, env=variables, cwd=home.parent, text=True)
