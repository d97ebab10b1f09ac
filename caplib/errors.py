"""The one error that a user can cause and mend, and the one kind of warning."""

import json
import re
import textwrap
import traceback
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches

__all__ = ["CaplibError"]

SHORT_TRACEBACK = "CaplibError: "  # how a notebook's account of such an error begins, whatever its subclass
# The command line's options that Python code gives as a parameter of the same name.
_PARAMETERS = r"data|profile|seeds|images|lang|references|skip-missing|overwrite|(?:results-)?(?:photo|caption)-field"
# A command, a quotation, or a word with "--" in it that is no option: it has something before that, or it is a path.
_VERBATIM = r"""(`[^`]*`|"[^"]*"|“[^”]*”|[^\s(]+--\S*|--[\w-]*(?:[/\\]|\.\w)\S*)"""
_SETTING = r" ([a-z_.]+)=(\.\.\.|\S*?)(?=[.,]?(?:\s|$))"
_LONGEST_CAUSE = 400


class CaplibError(Exception):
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
        lines = [SHORT_TRACEBACK + in_notebook_terms(str(self))]
        frames = zip(traceback.walk_tb(self.__traceback__), traceback.extract_tb(self.__traceback__), strict=False)
        in_cells = [place for (frame, _), place in frames if frame.f_globals.get("__name__") == "__main__"]
        if in_cells and in_cells[-1].line:
            lines.append(f"It came from line {in_cells[-1].lineno}: {in_cells[-1].line}")
        return lines


class DivergedError(CaplibError):
    """A loss or a logit is no longer a finite number."""


class InputWarning(UserWarning):
    """Something in a user's file was mended or left out."""


def in_notebook_terms(message: str) -> str:
    """A message that advises options of the command line, with parameters in their place. A `command` is left alone.

    >>> in_notebook_terms("Run `caplib fetch --all`, or pass --set split.seed=2. Check --data.")
    'Run `caplib fetch --all`, or set settings = {"split.seed": 2}. Check `data`.'
    """
    return reworded(message, _with_parameters)


def reworded(message: str, reword: Callable[[str], str]) -> str:
    """A message with `reword` applied to caplib's own words. Commands, quoted text and paths stay as they are."""
    parts = re.split(_VERBATIM, message)
    parts[::2] = map(reword, parts[::2])
    return "".join(parts)


def _with_parameters(text: str) -> str:
    option = r"(?<!\S)--"
    text = re.sub(r"\b([Pp])ass --keep\b", lambda m: ("Run" if m[1] == "P" else "run") + " `%env CAPLIB_KEEP=1`", text)
    text = re.sub(
        rf"\b(pass|add|Pass) (?=--(set|{_PARAMETERS})\b)", lambda m: "Set " if m[1] == "Pass" else "set ", text
    )
    text = re.sub(rf"{option}set((?:{_SETTING})+)", lambda m: _as_settings(m[1]), text)
    text = re.sub(rf"{option}(profile) (demo|small|mini|full)\b", r'\1 = "\2"', text)
    text = re.sub(rf"{option}(lang) (?!with\b)([a-z][\w-]*)", r'\1 = "\2"', text)
    text = re.sub(rf"{option}(data) ((?:/|[A-Z]:\\).*?)(?=\.?$)", r'\1 = "\2"', text)  # a path ends its message
    text = re.sub(rf"{option}({_PARAMETERS}) DIR\b", r"`\1` to a folder", text)
    text = re.sub(rf"{option}({_PARAMETERS}) FILE\b", r"`\1` to a file", text)
    return re.sub(rf"{option}({_PARAMETERS})(?![\w-])", lambda m: f"`{m[1].replace('-', '_')}`", text)


def _as_settings(pairs: str) -> str:
    settings = {key: int(value) if value.isdecimal() else value for key, value in re.findall(_SETTING, pairs)}
    return f"settings = {json.dumps(settings, ensure_ascii=False)}"


def unknown(kind: str, name: object, choices: Iterable[str]) -> CaplibError:
    """The error for a name that is not among the choices, with the nearest one if it looks like a slip."""
    choices = list(choices)
    near = get_close_matches(str(name), choices, n=1)
    hint = f' Did you mean "{near[0]}"?' if near else ""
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
