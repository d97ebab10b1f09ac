"""Progress bars and status lines that read the same in a terminal, in JupyterLab and through papermill."""

import sys
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from tqdm import tqdm


def kernel_is_attended() -> bool | None:
    """Whether a person runs this notebook, and not a program such as papermill, which takes no input.

    Outside a notebook, this gives None.
    """
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if (kernel := getattr(shell, "kernel", None)) is None:
        return None
    return bool(kernel.get_parent().get("content", {}).get("allow_stdin", True))


def _stream() -> TextIO:
    """Standard error keeps progress apart from results. But JupyterLab shows it in red, which looks like a failure."""
    return sys.stdout if kernel_is_attended() else sys.stderr


def status(text: str) -> None:
    """Tell the user what caplib is doing."""
    print(text, file=_stream(), flush=True)


def progress(label: str, total: int, unit: str, done: int = 0) -> "tqdm[Any]":
    """A plain-text bar with the time left. Steps shorter than two seconds print nothing."""
    from tqdm import tqdm  # it is slow to import, and a status line does not need it

    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=unit,
        file=_stream(),
        mininterval=2,
        delay=2,
        ncols=110,
        smoothing=0.1,
    )
