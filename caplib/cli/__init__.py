"""The command line: parse, call, print. Each command imports what it needs, so that `--help` answers at once."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence

from caplib import __version__, host
from caplib.cli import course, machine, own, text
from caplib.cli.parsing import Parser
from caplib.errors import CaplibError

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 on success, 2 on a user's mistake, 1 when a part of the work fails otherwise, and 130 on Ctrl-C.

    When the reader of the output goes away, as `head` does, the command stops without a message, with 141.

    >>> main(["report", "--results", "nowhere"])
    2
    """
    host.configure()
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
    """Run a command, and turn each failure that a user can mend into one line."""
    try:
        with warnings.catch_warnings():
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
        print(f"caplib: {error}. Check the path, its permissions and the free disk space.", file=sys.stderr)
    except KeyboardInterrupt:
        print("\ncaplib: stopped. Finished work is kept, and the same command goes on from it.", file=sys.stderr)
        return 130
    return 2


def _parser() -> argparse.ArgumentParser:
    parser = Parser(prog="caplib", description="Caption photos, run the course, score captions and build the report.")
    parser.add_argument("--version", action="version", version=f"caplib {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (own, course, text, machine):
        group.add_commands(commands)
    return parser
