"""The one error that a user can cause and mend, and the one kind of warning."""

import json
import textwrap
import traceback
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

__all__ = ["CaplibError"]

SHORT_TRACEBACK = "CaplibError: "  # how a notebook's account of such an error begins, whatever its subclass
# Any other option is a parameter of the same name in Python.
_WITHOUT_PARAMETER = {"from", "decoder"}
_STUDY_KEYS = {"images", "from", "decoder", "lang", "photo-field", "caption-field", "skip-missing"}
_PLACEHOLDERS = {"DIR": "a folder", "FILE": "a file"}
_LONGEST_CAUSE = 400


@dataclass(frozen=True)
class Option:
    """An option that a message names. `str` spells it for the command line.

    The `verb` in front of it, such as "pass", belongs here because Python and a study file need another verb.

    >>> option = Option("lang", "de", verb="Pass")
    >>> str(option), option.in_notebook()
    ('Pass --lang de', 'Set lang = "de"')
    """

    name: str
    value: str | None = None
    verb: str = ""

    def __str__(self) -> str:
        return _phrase(self.verb, f"--{self.name}", self.value)

    def in_notebook(self) -> str:
        if self.name in _WITHOUT_PARAMETER:
            return str(self)
        if self.name == "keep":
            return _phrase(_instead_of(self.verb, "run"), "`%env CAPLIB_KEEP=1`")
        verb, parameter = _instead_of(self.verb, "set"), self.name.replace("-", "_")
        if self.value is None:
            return _phrase(verb, f"`{parameter}`")
        if place := _PLACEHOLDERS.get(self.value):
            return f"{verb} `{parameter}` to {place}" if verb else f"{place} as `{parameter}`"
        return _phrase(verb, f"{parameter} = {_quoted(self.value)}")

    def in_study_file(self) -> "str | Option":
        """An option that is no key of a study file stays an option."""
        name = self.name.removeprefix("results-")
        if name not in _STUDY_KEYS:
            return self
        verb, key = _instead_of(self.verb, "set"), name.replace("-", "_")
        if name == "skip-missing":
            return _phrase(verb, f"{key} = true")
        of_system = name != self.name
        if self.value is None or self.value in _PLACEHOLDERS:
            return _phrase(verb, "this system's key" if of_system else "the key", key)
        return _phrase(verb, "this system's key" if of_system else None, f"{key} = {_quoted(self.value)}")


@dataclass(frozen=True)
class Setting:
    """A setting that a message advises, by its dotted name. It is spelled in the same three ways as an `Option`."""

    key: str
    value: str | int
    verb: str = ""

    def __str__(self) -> str:
        return _phrase(self.verb, "--set", f"{self.key}={self.value}")

    def in_notebook(self) -> str:
        return _phrase(_instead_of(self.verb, "set"), f"settings = {_quoted({self.key: self.value})}")

    def in_study_file(self) -> str:
        return _phrase(_instead_of(self.verb, "use"), f"the setting {self.key} = {_quoted(self.value)}")


Part = str | Option | Setting


def _phrase(*words: str | None) -> str:
    return " ".join(filter(None, words))


def _instead_of(verb: str, other: str) -> str:
    """The other verb, with the same first letter's case. No verb stays no verb."""
    if not verb:
        return ""
    return other.capitalize() if verb.istitle() else other


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


class Message(Exception):
    """An error or a note. Its `args` are its parts: text, which is never changed, and the options that it names.

    An error that wraps another passes those on, as in `CaplibError("Line 3: ", *error.args)`.
    """

    def __str__(self) -> str:
        return "".join(map(str, self.args))

    def in_notebook(self) -> str:
        return "".join(part.in_notebook() if isinstance(part, Option | Setting) else str(part) for part in self.args)

    def parts_in_study_file(self) -> list[Part]:
        return [part.in_study_file() if isinstance(part, Option | Setting) else part for part in self.args]


class CaplibError(Message):
    """A user's mistake. The message says what was found, what was wanted and what to do.

    A notebook shows the message and the line of your own code that led to it. For the whole traceback, run
    `import traceback; traceback.print_last()` in the next cell.

    >>> from caplib.config import SearchConfig
    >>> SearchConfig(beams=0)
    Traceback (most recent call last):
    caplib.errors.CaplibError: beams is 0, but it must be at least 1 and at most 1,000.
    """

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of the traceback. The error's own text stays as the command line needs it."""
        lines = [SHORT_TRACEBACK + self.in_notebook()]
        frames = zip(traceback.walk_tb(self.__traceback__), traceback.extract_tb(self.__traceback__), strict=False)
        in_cells = [place for (frame, _), place in frames if frame.f_globals.get("__name__") == "__main__"]
        if in_cells and in_cells[-1].line:
            lines.append(f"It came from line {in_cells[-1].lineno}: {in_cells[-1].line}")
        return lines


class DivergedError(CaplibError):
    """A loss or a logit is no longer a finite number."""


class InputWarning(Message, UserWarning):
    """Something in a user's file was mended or left out."""


def unknown(kind: str, name: object, choices: Iterable[str], meant: Sequence[str] = ()) -> CaplibError:
    """The error for a name that is not among the choices. It suggests those in `meant`, or else the nearest one."""
    choices = list(choices)
    near = [f'"{choice}"' for choice in meant or get_close_matches(str(name), choices, n=1)]
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    return CaplibError(f'Unknown {kind} "{name}".{hint} Choose from: {", ".join(choices)}.')


def first_of(items: Sequence[object]) -> str:
    """Name the first of several faulty items and count the rest."""
    return f'"{items[0]}"' + (f" (and {len(items) - 1:,} more)" if len(items) > 1 else "")


def cause_of(error: BaseException) -> str:
    """Another library's error as one line, with the first error that led to it, which is often the clearer one."""
    chain = [error]
    while (earlier := _earlier(chain[-1])) and earlier not in chain:
        chain.append(earlier)
    return ", caused by ".join(dict.fromkeys(map(_line, (chain[0], chain[-1]))))


def _earlier(error: BaseException) -> BaseException | None:
    return error.__cause__ if error.__suppress_context__ else error.__context__


def _line(error: BaseException) -> str:
    return textwrap.shorten(f"{type(error).__name__}: {error}", _LONGEST_CAUSE, placeholder=" ...").rstrip(":")
