"""METEOR 1.5, through the Java program that pycocoevalcap ships."""

import atexit
import functools
import itertools
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from pycocoevalcap.meteor import meteor

from caplib.errors import CaplibError
from caplib.evaluation import paraphrases
from caplib.text.languages import language

__all__ = ["available"]

HINT = "METEOR needs Java. Install a Java runtime, such as Temurin or your system's default-jre, and score again."


class _Meteor(meteor.Meteor):
    """pycocoevalcap's client, started for a language. With English settings, unrelated Arabic scores 0.2.

    In English it can score only texts whose possible words are among its `words`.
    """

    def __init__(self, options: tuple[str, ...], words: set[str]) -> None:
        self.words, self.scratch = words, tempfile.TemporaryDirectory(prefix="caplib-", ignore_cleanup_errors=True)
        if _cuts_paraphrases(options):
            paraphrases.write_table(table := Path(self.scratch.name, "paraphrases.gz"), words)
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
    words = paraphrases.possible_words(texts) if _cuts_paraphrases(options) else set()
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
