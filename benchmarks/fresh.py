"""The time and the peak memory of a command or a Python call, in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import psutil

from benchmarks.memory import summed_rss_gb


def command(home: Path, *arguments: Any) -> dict[str, float]:
    return _measured(home, "-m", "caplib", *arguments)


def call(home: Path, function: str, *arguments: Any, **options: Any) -> dict[str, float]:
    """`function` is its full name. Paths are passed as text."""
    module, _, name = function.rpartition(".")
    given = [str(each) if isinstance(each, Path) else each for each in arguments]
    return program(home, f"from {module} import {name}; {name}(*{given!r}, **{options!r})")


def program(home: Path, code: str, *arguments: Any) -> dict[str, float]:
    return _measured(home, "-c", code, *arguments)


def _measured(home: Path, *arguments: Any) -> dict[str, float]:
    variables = os.environ | {"CAPLIB_HOME": str(home), "MPLBACKEND": "agg"}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile() as log, ThreadPoolExecutor(1) as pool:
        began, peak = time.perf_counter(), 0.0
        process = subprocess.Popen([sys.executable, *arguments], env=variables, stdout=log, stderr=log)
        watched, ending = psutil.Process(process.pid), pool.submit(process.wait)
        while wait([ending], timeout=0.1).not_done:
            peak = max(peak, summed_rss_gb(watched))
        if ending.result():
            log.seek(0)
            sys.exit(f"{arguments[:5]} failed:\n{log.read()[-3000:].decode(errors='replace')}")
        return {"seconds": round(time.perf_counter() - began, 1), "peak_gb": round(peak, 2)}
