"""GloVe's text format: a word and its numbers on each line."""

from pathlib import Path

import numpy as np

from caplib import store
from caplib.errors import CaplibError, Setting
from caplib.text import Vocabulary
from caplib.util.arrays import Floats

__all__ = ["vectors_file"]


def vectors_file(data: str | Path, name: str) -> Path:
    """The text file in a data folder's vectors/ that has this name, or the shortest name that goes on from it.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as data:
    ...     store.write_text(Path(data, "vectors", "glove.6B.50d.txt"), "dog 0.1 0.2")
    ...     vectors_file(Path(data), "glove.6B").name
    'glove.6B.50d.txt'
    """
    data = Path(data).expanduser()
    files = sorted((data / "vectors").glob("[!.]*.txt"))
    found = [file for file in files if file.name.startswith(f"{name}.") or file.name == name]
    if not found:
        other = Setting("text.vectors", files[0].stem, verb="pass") if files else "see docs/data.md"
        raise CaplibError(
            f"{data / 'vectors'} has no word vectors named {name}.txt. Put the file there, or ", other, "."
        )
    return min(found, key=lambda file: len(file.name))


def read(path: Path, vocabulary: Vocabulary) -> dict[str, Floats]:
    """Read the vocabulary's rows from a file in GloVe's format, a line at a time."""
    rows: dict[str, Floats] = {}
    width = 0
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                word, _, numbers = line.strip().partition(" ")
                width = width or len(numbers.split())
                if word in vocabulary and word not in rows:
                    rows[word] = _row(numbers, width, f"{path}, line {number}")
    except UnicodeDecodeError as error:
        raise store.not_utf8(path) from error
    return rows


def _row(numbers: str, width: int, place: str) -> Floats:
    try:
        row = np.array(numbers.split(), "float32")
    except ValueError:
        row = np.array([], "float32")
    if not 0 < len(row) == width or not np.isfinite(row).all():
        raise CaplibError(f"{place}: expected a word and {width} numbers, as on the first line. Download it again.")
    return row
