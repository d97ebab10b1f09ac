"""Time, memory and disk of whole runs from nothing, and what 16-bit products do to scores. Writes course.json.

`python -m benchmarks.course [DATA [HOME [STEP ...]]]`. A HOME that is given must be empty, and keeps the runs. Without
DATA only the demo is measured. The figures of other steps stay.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.memory import memory_gb
from caplib import store
from caplib.course.lessons import find_lessons
from caplib.evaluation import compare
from caplib.store import provenance

_CORE = [lesson.number for lesson in find_lessons() if lesson.core]


def run(home: Path, *arguments: str) -> dict[str, Any]:
    """`caplib run`, with the peak memory of all its processes, Java's included, and of its disk."""
    began, memory, disk = time.monotonic(), Counter[str](), 0
    with tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, "-m", "caplib", "run", *arguments]
        process = psutil.Popen(command, stdout=log, env=os.environ | {"CAPLIB_HOME": str(home)})
        while process.poll() is None:
            memory |= Counter(memory_gb(process))  # keeps the larger of each
            with suppress(FileNotFoundError):
                disk = max(disk, sum(file.stat().st_size for file in home.rglob("*")))
            time.sleep(1)
        if process.returncode:
            sys.exit(f"caplib run {' '.join(arguments)} failed.")
        log.seek(0)
        lessons = re.findall(r"(\d\d) finished in (\d+) s", log.read())
    figures = {"minutes": (time.monotonic() - began) / 60, **memory, "disk_gb": disk / 1e9}
    print(*arguments, figures, flush=True)
    return {k: round(v, 2) for k, v in figures.items()} | {"lesson_seconds": {n: int(s) for n, s in sorted(lessons)}}


def precision(home: Path, data: str) -> dict[str, Any]:
    """Model 3 at three seeds: the default minus float32 throughout."""
    program = (
        "import sys; from caplib.runs import Run; from caplib.studies.people import models; "
        "from caplib.workspace import Workspace; w = Workspace('mini', sys.argv[1], 3, {'precision': 'float32'}); "
        "[Run(w, models(w)['model3'], seed).score() for seed in w.seeds]"
    )
    subprocess.run([sys.executable, "-c", program, data], env=os.environ | {"CAPLIB_HOME": str(home)}, check=True)
    default, (exact,) = home / "runs/mini/results/model3", home.glob("runs/mini-*/results/model3")
    found = compare(default, exact)["metrics"]
    products = store.read_json(default / "seed0" / "scores.json")["training"]["precision"]
    return {"a": products, "b": "float32"} | {metric: found[metric] for metric in ("Bleu_4", "CIDEr")}


def main(data: str = "", kept: str = "", *only: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        home, mini = Path(kept or scratch), ("--profile", "mini", "--data", data)
        if any(home.glob("*")):
            sys.exit(f"{home} is not empty, so the runs would not start from nothing.")
        steps = {
            "demo": lambda: run(home / "demo"),
            "small": lambda: run(home / "small", "--profile", "small", "--data", data, "--only", *_CORE),
            "mini": lambda: run(home / "mini", *mini),
            "mini_again": lambda: run(home / "mini", *mini),
            "mini_two_more_seeds": lambda: run(home / "mini", *mini, "--seeds", "3"),
            "flickr8k_three_seeds": lambda: run(home / "mini", *mini, "--seeds", "3", "--only", "80", "90"),
            "precision": lambda: precision(home / "mini", data),
        }
        file = Path(__file__).with_name("course.json")
        made_with = {"hardware": provenance.hardware(), "commit": provenance.commit()}
        for name in only or (steps if data else ["demo"]):
            found = steps[name]() | made_with
            store.write_json(file, store.read_json(file) | {name: found})


if __name__ == "__main__":
    main(*sys.argv[1:])
