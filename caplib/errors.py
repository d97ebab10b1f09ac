"""The one error that a user can cause and mend, and the one kind of warning."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

__all__ = ["CaplibError"]


class CaplibError(Exception):
    """A user's mistake. The message says what was found, what was wanted and what to do.

    >>> from caplib.config import SearchConfig
    >>> SearchConfig(beams=0)
    Traceback (most recent call last):
    caplib.errors.CaplibError: beams is 0, but it must be at least 1 and at most 1,000.
    """


class InputWarning(UserWarning):
    """Something in a user's file was mended or left out."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> CaplibError:
    """The error for a name that is not among the choices, with the nearest one if it looks like a slip."""
    choices = list(choices)
    near = get_close_matches(str(name), choices, n=1)
    hint = f' Did you mean "{near[0]}"?' if near else ""
    return CaplibError(f'Unknown {kind} "{name}".{hint} Choose from: {", ".join(choices)}.')


def first_of(items: Sequence[object]) -> str:
    """Name the first of several faulty items and count the rest."""
    return f'"{items[0]}"' + (f" (and {len(items) - 1:,} more)" if len(items) > 1 else "")
