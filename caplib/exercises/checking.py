"""Trying a student's function on cases whose answers are known."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from caplib.errors import unknown
from caplib.exercises import networks, photos, scores, words

# By the function's name: a hint, then (argument, ..., answer) for each case.
EXERCISES: dict[str, Any] = photos.CASES | words.CASES | networks.CASES | scores.CASES


@dataclass(frozen=True)
class Verdict:
    passed: bool
    text: str

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.text


def check(function: Callable[..., Any]) -> Verdict:
    """Whether an exercise's function is right and, if it is not, a case that shows it. It is known by its name.

    >>> def sure_words(captions):
    ...     return set.intersection(*(set(caption.split()) for caption in captions))
    >>> check(sure_words)
    Right, in all 3 cases.
    """
    name = getattr(function, "__name__", repr(function))
    if name not in EXERCISES:
        raise unknown("exercise", name, EXERCISES)
    hint, *cases = EXERCISES[name]
    for *arguments, wanted in cases:
        call = f"{name}({', '.join(map(_shown, arguments))})"
        try:
            found = function(*copy.deepcopy(arguments))
        except Exception as error:  # whatever a student's code raises is a finding
            return Verdict(False, f"Not yet. {call} raised {type(error).__name__}: {error}\nHint: {hint}")
        if found is None:
            return Verdict(False, f"Not answered yet: {name} returns nothing. Write it, and run this cell again.")
        if not _same(found, wanted):
            return Verdict(
                False, f"Not yet. {call} gives {_shown(found)}, and should give {_shown(wanted)}.\nHint: {hint}"
            )
    return Verdict(True, f"Right, in all {len(cases)} cases.")


def _same(found: Any, wanted: Any) -> bool:
    if isinstance(wanted, set):
        return isinstance(found, set | frozenset | list | tuple) and sorted(map(str, found)) == sorted(map(str, wanted))
    try:
        found, wanted = np.asarray(found), np.asarray(wanted)
        equal = np.array_equal if wanted.dtype.kind == "U" else lambda a, b: np.allclose(a, b, atol=1e-3)
        return found.shape == wanted.shape and bool(equal(found, wanted))
    except (TypeError, ValueError):  # ragged, or not numbers
        return False


def _shown(value: Any) -> str:
    return repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)
