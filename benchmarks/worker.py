"""One side of a benchmark, as a process that stays alive between its turns.

`python -m benchmarks.worker MODULE FUNCTION FOLDER PRECISION` sets up, then works once for each line that it reads.
"""

import importlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Job = Callable[[], tuple[int, Any]]  # does the work, and gives its amount and an answer to check

if __name__ == "__main__":
    module, function, folder, precision = sys.argv[1:]
    answers, sys.stdout = sys.stdout, sys.stderr
    job: Job = getattr(importlib.import_module(f"benchmarks.{module}"), function)(Path(folder), precision)
    for _ in sys.stdin:
        began = time.perf_counter()
        amount, answer = job()
        seconds = time.perf_counter() - began
        print(json.dumps({"amount": amount, "seconds": seconds, "answer": answer}), file=answers, flush=True)
