"""METEOR's English paraphrases, cut down to those that some texts can use.

Java takes ten seconds and nearly 1 GB to load all five million pairs. A pair matches only where all its words occur, so
leaving out the others changes no score.
"""

import functools
import gzip
import itertools
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from pycocoevalcap.meteor import meteor

from caplib import store
from caplib.util.arrays import Ints

TABLE = Path(meteor.__file__).parent / "data" / "paraphrase-en.gz"  # three lines a pair: a probability and two phrases
_BYTES_AT_ONCE = 2**20
_LONGEST_WORD = 30  # letters. A longer word of the table is always taken to occur
_NOT_LETTER = re.compile("[^a-z0-9]")


def possible_words(texts: Iterable[str]) -> set[str]:
    """The letters and digits of every word that METEOR could make of these texts, and of some more.

    It cuts and joins a token at its punctuation: "u.s.-led" becomes "us led". So any part of such a token counts.
    """
    words = set()
    for token in {token for text in texts for token in text.lower().split()}:
        letters = _NOT_LETTER.sub("", token)
        words.add(letters)
        if letters != token:
            sizes = range(1, min(len(letters), _LONGEST_WORD) + 1)
            words.update(letters[start : start + size] for size in sizes for start in range(len(letters)))
    return words


class _Index(NamedTuple):
    words: NDArray[np.uint8]  # as text, with a space between two
    phrases: Ints  # the numbers of their words, one phrase after another
    starts: Ints  # of each phrase there, and then the end
    pairs: Ints  # (N, 2), the numbers of two phrases


def write_table(path: Path, possible: set[str]) -> None:
    """Write, in METEOR's format and order, the pairs whose words are all among these `possible_words`."""
    index = _index()
    words = index.words.tobytes().decode().split(" ")
    letters = (_NOT_LETTER.sub("", word.lower()) for word in words)
    occurs = np.array([each in possible or not 0 < len(each) <= _LONGEST_WORD for each in letters])
    usable = np.logical_and.reduceat(occurs[index.phrases], index.starts[:-1])
    kept = index.pairs[usable[index.pairs[:, 0]] & usable[index.pairs[:, 1]]]

    @functools.cache
    def phrase(number: int) -> str:
        return " ".join([words[n] for n in index.phrases[index.starts[number] : index.starts[number + 1]].tolist()])

    with gzip.open(path, "wt", compresslevel=1, encoding="utf-8", newline="") as file:
        for part in np.array_split(kept, 100):  # METEOR ignores the probability
            file.write("".join([f"0\n{phrase(first)}\n{phrase(second)}\n" for first, second in part.tolist()]))


def _index() -> _Index:
    """The table as numbers. It takes some seconds to make, so it is kept on the disk."""
    file = store.home() / "meteor" / f"paraphrases-{TABLE.stat().st_size}.npz"
    with suppress(BadZipFile, EOFError, KeyError, OSError, ValueError), file.open("rb") as opened:
        arrays = np.load(opened)
        return _Index(*(arrays[name] for name in _Index._fields))
    index = _numbered(TABLE)
    with suppress(OSError), store.atomic(file) as scratch:  # scoring needs no folder that it can write to
        np.savez(scratch, **index._asdict())
    return index


@functools.cache
def _numbered(table: Path) -> _Index:
    """Give each phrase and each word a number, in the order in which they first occur."""
    phrases: dict[bytes, int] = defaultdict(itertools.count().__next__)
    words: dict[bytes, int] = defaultdict(itertools.count().__next__)
    pairs, rest = array("I"), b""
    with gzip.open(table) as file:
        while chunk := file.read(_BYTES_AT_ONCE):
            lines = (rest + chunk).split(b"\n")
            whole = (len(lines) - 1) // 3 * 3
            lines, rest = lines[:whole], b"\n".join(lines[whole:])
            del lines[::3]  # the probabilities
            pairs.extend(map(phrases.__getitem__, lines))
    numbers = array("I", (words[word] for phrase in phrases for word in phrase.split(b" ")))
    starts = np.cumsum([0, *(phrase.count(b" ") + 1 for phrase in phrases)], dtype="uint32")
    text = np.frombuffer(b" ".join(words), "uint8")
    return _Index(text, np.array(numbers, np.min_scalar_type(len(words))), starts, np.asarray(pairs).reshape(-1, 2))
