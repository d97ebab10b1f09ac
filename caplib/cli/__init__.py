"""The command line: parse, call, print. Each command imports what it needs, so that `--help` answers at once."""

import argparse
import atexit
import errno
import gc
import io
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from caplib import __version__, host
from caplib.cli import course, machine, own, serve, text
from caplib.cli.parsing import Parser
from caplib.errors import CaplibError

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 on success, 2 on a user's mistake, 1 when a part of the work fails otherwise, and 130 on Ctrl-C.

    When the reader of the output goes away, as `head` does, the command stops without a message, with 141. The
    signal SIGTERM stops it as Ctrl-C does, with 143.

    >>> main(["report", "--results", "nowhere"])
    2
    """
    host.configure()
    atexit.register(gc.freeze)  # or Python searches all its objects for garbage once more as it exits
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would write a pipe in an encoding that lacks Arabic
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return _explained(argv)
    except BrokenPipeError:
        for stream in (sys.stdout, sys.stderr):  # Python flushes both as it exits, and would complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return 141


def _explained(argv: Sequence[str] | None) -> int:
    """Run a command, and turn each failure that a user can fix into one line."""
    try:
        with warnings.catch_warnings(), _reporting_what_is_read(), _stopping_on_sigterm():
            warnings.showwarning = lambda message, *_, **__: print(f"caplib: note: {message}", file=sys.stderr)
            try:
                arguments = _parser().parse_args(argv)
                return arguments.command(arguments) or 0
            finally:
                sys.stdout.flush()
    except CaplibError as error:
        print(f"caplib: {error}", file=sys.stderr)
    except BrokenPipeError:
        raise
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL and not (error.filename or error.winerror):
            raise BrokenPipeError from error  # Windows reports a closed pipe as an invalid argument
        advice = "Check the path, its permissions and the free disk space"
        if isinstance(error, PermissionError):
            advice = "Check its permissions, and that no other program has the file open"
        print(f"caplib: {error}. {advice}.", file=sys.stderr)
    except KeyboardInterrupt as stop:
        print("\ncaplib: stopped. Finished work is kept, and the same command resumes from it.", file=sys.stderr)
        return 143 if isinstance(stop, _Terminated) else 130
    return 2


class _Terminated(KeyboardInterrupt):
    """The signal SIGTERM, which a cluster sends when a job's time is over."""


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """By default the signal ends Python at once, and scratch folders stay behind."""

    def stop(*_: object) -> None:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():  # only that one receives signals
        yield
        return
    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class _Announcer(logging.Handler):
    """Prints each line once, though a command may read a file several times."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (line := record.getMessage()) not in self._printed:
            self._printed.add(line)
            print(f"caplib: {line}", file=sys.stderr)


@contextmanager
def _reporting_what_is_read() -> Iterator[None]:
    """The reader logs the fields, the counts and an example of each file. A command shows them on standard error."""
    logger, handler = logging.getLogger("caplib.data.own"), _Announcer()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # TensorFlow's libraries give the root logger a handler of their own
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


def _parser() -> argparse.ArgumentParser:
    parser = Parser(prog="caplib", description="Caption photos, run the course, score captions and build the report.")
    parser.add_argument("--version", action="version", version=f"caplib {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (own, serve, course, text, machine):
        group.add_commands(commands)
    return parser
