"""Progress bars that read the same in a terminal, in JupyterLab and through papermill."""

import sys
from typing import Any

from tqdm import tqdm


def progress(label: str, total: int, unit: str, done: int = 0) -> "tqdm[Any]":
    """A plain-text bar with the time left. Steps shorter than two seconds print nothing."""
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=unit,
        file=sys.stderr,
        mininterval=2,
        delay=2,
        ncols=110,
        smoothing=0.1,
    )
