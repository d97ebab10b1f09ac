"""METEOR 1.5, through the Java program that pycocoevalcap ships.

Java takes ten seconds and nearly 1 GB to load all five million English paraphrases. A pair matches only where all its
words occur, so Java is given just those that the texts can use, which changes no score.
"""

import atexit
import functools
import gzip
import itertools
import re
import shutil
import subprocess
import tempfile
import threading
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from pycocoevalcap.meteor import meteor

from caplib import store
from caplib.errors import CaplibError
from caplib.text.languages import language
from caplib.util.arrays import Ints

__all__ = ["available"]

HINT = "METEOR needs Java. Install a Java runtime, such as Temurin or your system's default-jre, and score again."
TABLE = Path(meteor.__file__).parent / "data" / "paraphrase-en.gz"  # three lines a pair: a probability and two phrases
_BYTES_AT_ONCE = 2**20
_LONGEST_WORD = 30  # letters. A longer word of the table is always taken to occur
_NOT_LETTER = re.compile("[^a-z0-9]")


class _Meteor(meteor.Meteor):
    """pycocoevalcap's client, started for a language. With English settings, unrelated Arabic scores 0.2.

    In English it can score only texts whose possible words are among its `words`.
    """

    def __init__(self, options: tuple[str, ...], words: set[str]) -> None:
        self.words, self.scratch = words, tempfile.TemporaryDirectory(prefix="caplib-", ignore_cleanup_errors=True)
        if _cuts_paraphrases(options):
            write_table(table := Path(self.scratch.name, "gz"), words)
            options += ("-a", str(table))
        java = [
            "java",
            "-Xmx1G",
            "-XX:+UseSerialGC",
            "-Dfile.encoding=UTF-8",
            "-Duser.language=en",
            "-Duser.country=US",
        ]
        self.lock = threading.Lock()
        self.meteor_p = subprocess.Popen(
            [*java, "-jar", meteor.METEOR_JAR, "-", "-", "-stdio", *options],
            cwd=Path(meteor.__file__).parent,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        atexit.register(self.__del__)

    def __del__(self) -> None:
        """The parent's version waits for a lock that a failure leaves held."""
        if hasattr(self, "meteor_p") and self.meteor_p.returncode is None:
            self.meteor_p.kill()
            self.meteor_p.communicate()
        self.scratch.cleanup()


_running: dict[tuple[str, ...], _Meteor] = {}  # by their options


def _cuts_paraphrases(options: tuple[str, ...]) -> bool:
    """Only English has them. Java cannot open every path that is not ASCII, so with such a one it loads them all."""
    return options == language("en").meteor.options and tempfile.gettempdir().isascii()


def _scorer(options: tuple[str, ...], texts: Iterable[str]) -> _Meteor:
    """One process serves all calls, until a text brings new words."""
    words = possible_words(texts) if _cuts_paraphrases(options) else set()
    if options in _running and not words <= _running[options].words:
        words |= _running[options].words
        _running.pop(options).__del__()
    if options not in _running:
        _running[options] = _Meteor(options, words)
    return _running[options]


@functools.cache
def _runs(java: str) -> bool:
    return subprocess.run([java, "-version"], capture_output=True, check=False).returncode == 0


def available() -> bool:
    """Whether Java runs. macOS has a `java` command even when it has no Java.

    >>> from caplib.evaluation import score
    >>> scores = score({1: "a dog", 2: "a bus"}, {1: ["a dog"], 2: ["a car"]})
    >>> (scores["METEOR"] is not None) == available()
    True
    """
    java = shutil.which("java")
    return java is not None and _runs(java)


def start(lang: str, texts: Iterable[str]) -> None:
    """Let Java load while other work goes on, ahead of scoring captions that are made of these texts' words."""
    if available():
        _scorer(language(lang).meteor.options, texts)


def meteor_scores(
    references: Mapping[int, list[str]], captions: Mapping[int, list[str]], lang: str
) -> tuple[float, list[float]]:
    """The corpus score and each photo's, for tokenized text."""
    options = language(lang).meteor.options
    scorer = _scorer(options, itertools.chain(*references.values(), *captions.values()))
    try:
        return scorer.compute_score(references, captions)
    except BaseException as error:
        _running.pop(options).__del__()  # an interrupted exchange would hand its answers to the next one
        if isinstance(error, OSError | ValueError):
            raise CaplibError(
                "METEOR's Java process stopped. Check that 1 GB of memory is free, and score again."
            ) from error
        raise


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
