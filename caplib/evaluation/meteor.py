"""METEOR 1.5, through the Java program that pycocoevalcap ships."""

import atexit
import functools
import shutil
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path

from pycocoevalcap.meteor import meteor

from caplib.errors import CaplibError
from caplib.text.languages import language

__all__ = ["available"]

HINT = "METEOR needs Java. Install a Java runtime, such as Temurin or your system's default-jre, and score again."


class _Meteor(meteor.Meteor):
    """pycocoevalcap's client, started for a language. With English settings, unrelated Arabic scores 0.2."""

    def __init__(self, options: tuple[str, ...]) -> None:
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
        if self.meteor_p.returncode is None:
            self.meteor_p.kill()
            self.meteor_p.communicate()


_scorer = functools.cache(_Meteor)  # loading its paraphrases takes ten seconds, so one process serves all calls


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


def start(lang: str) -> None:
    """Let Java load while other work goes on, ahead of a score."""
    if available():
        _scorer(language(lang).meteor.options)


def meteor_scores(
    references: Mapping[int, list[str]], captions: Mapping[int, list[str]], lang: str
) -> tuple[float, list[float]]:
    """The corpus score and each photo's, for tokenized text."""
    options = language(lang).meteor.options
    try:
        return _scorer(options).compute_score(references, captions)
    except BaseException as error:
        _scorer(options).__del__()  # an interrupted exchange would hand its answers to the next one
        _scorer.cache_clear()
        if isinstance(error, OSError | ValueError):
            raise CaplibError(
                "METEOR's Java process stopped. Check that 1 GB of memory is free, and score again."
            ) from error
        raise
