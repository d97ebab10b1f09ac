"""What an exercise is: a reference answer, a hint, the cases to try, and how a student's values are compared."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from caplib.util.arrays import Floats

Arguments = tuple[Any, ...]
Draw = Callable[[Generator, int], Arguments]  # random arguments of a given size
_Key = TypeVar("_Key")
# Small cases can be worked by hand. Large ones show a limit that small ones never reach, such as a loop of ten steps.
_SIZES = (*sorted([1, 2, 3, 4, 5, 6] * 10), 12, 12, 12, 30, 30)
_TOLERANCE = 1e-4


class TieError(Exception):
    """A reference raises this where right answers could differ. A random case like that is left out."""


@dataclass(frozen=True)
class Case:
    arguments: Arguments
    answer: Any


@dataclass(frozen=True)
class Exercise:
    reference: Callable[..., Any]
    hint: str
    draw: Draw
    examples: Sequence[Arguments]

    @property
    def name(self) -> str:
        return self.reference.__name__

    @cached_property
    def cases(self) -> list[Case]:
        """The examples and the random cases, the shortest first. They are the same in every run."""
        rng = np.random.default_rng(0)
        cases = [Case(arguments, self.reference(*arguments)) for arguments in self.examples]
        for size in _SIZES:
            arguments = self.draw(rng, size)
            with suppress(TieError):
                cases.append(Case(arguments, self.reference(*arguments)))
        by_call = {self.call(case): case for case in cases}
        return [by_call[call] for call in sorted(by_call, key=len)]

    def call(self, case: Case) -> str:
        """A case as a student would type it."""
        return f"{self.name}({', '.join(map(as_code, case.arguments))})"


def exercise(hint: str, draw: Draw, *examples: Arguments) -> Callable[[Callable[..., Any]], Exercise]:
    """Make an exercise of a reference answer. The student's function has the reference's name."""
    return lambda reference: Exercise(reference, hint, draw, examples)


def top_keys(scores: Mapping[_Key, float], count: int = 1) -> list[_Key]:
    """The keys of the `count` highest scores, best first. Raises `TieError` if rounding could change them."""
    order = sorted(scores, key=scores.__getitem__, reverse=True)
    for higher, lower in pairwise(order[: count + 1]):
        check_no_tie(scores[higher], scores[lower])
    return order[:count]


def check_no_tie(first: float, second: float) -> None:
    """Raise `TieError` if two numbers that decide an answer are nearly equal."""
    if abs(first - second) < 1e-6:
        raise TieError


def whole_numbers(rng: Generator, *shape: int, low: int = -4, high: int = 4) -> Floats:
    """Whole numbers from `low` to `high`, as floats. They keep a case easy to work by hand."""
    return rng.integers(low, high + 1, shape).astype(float)


def distributions(rng: Generator, *shape: int) -> Floats:
    """Probabilities in steps of 0.05 that add up to one along the last axis. Some are zero."""
    return rng.multinomial(20, rng.dirichlet(np.ones(shape[-1]), shape[:-1])) / 20


def choose(rng: Generator, choices: Sequence[Any], count: int) -> list[Any]:
    """Items drawn with repeats."""
    return [choices[place] for place in rng.integers(len(choices), size=count)]


def swap_list_and_array(value: Any) -> Any:
    """An array as a list, or a list as an array. Rows of different lengths become a list of arrays."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if not isinstance(value, list | tuple) or any(isinstance(item, dict) for item in value):
        return value
    try:
        return np.array(value)
    except ValueError:
        return [np.array(row) for row in value]


def answers_match(actual: Any, expected: Any) -> bool:
    """Whether a student's answer says what the reference's does. A list, a tuple and an array are all alike."""
    try:
        return _answers_match(actual, expected)
    except (AttributeError, KeyError, TypeError, ValueError):  # it is another kind of thing
        return False


def _answers_match(actual: Any, expected: Any) -> bool:
    if isinstance(expected, str):
        return isinstance(actual, str) and actual == expected
    if isinstance(actual, str):
        return False
    if isinstance(expected, dict):
        return set(actual.keys()) == set(expected) and all(
            _answers_match(actual[key], expected[key]) for key in expected
        )
    if isinstance(expected, set):
        return len(actual) == len(expected) and convert_like(actual, expected) == expected
    if isinstance(expected, list | tuple):
        in_order = not isinstance(actual, set | frozenset | dict)
        return in_order and len(actual) == len(expected) and all(map(_answers_match, actual, expected))
    actual = np.asarray(actual, float)
    return actual.shape == np.shape(expected) and bool(np.allclose(actual, expected, rtol=_TOLERANCE, atol=_TOLERANCE))


def convert_like(actual: Any, expected: Any) -> Any:
    """A right answer in the types that the reference gives, so that a lesson can go on with it."""
    if isinstance(expected, np.ndarray):
        return np.asarray(actual, expected.dtype)
    if isinstance(expected, tuple):
        return tuple(map(convert_like, actual, expected))
    if isinstance(expected, set):
        return {tuple(item) if isinstance(item, list) else item for item in _without_numpy(list(actual))}
    if isinstance(expected, list):
        return _without_numpy(list(actual))
    if isinstance(expected, dict):
        return _without_numpy(dict(actual))
    return type(expected)(actual)


def as_code(value: Any) -> str:
    """As Python code, with arrays as lists and at most five decimals."""
    if isinstance(value, set | frozenset) and value:
        return "{" + ", ".join(sorted(map(as_code, value))) + "}"
    if hasattr(value, "__name__"):
        return value.__name__
    return repr(_without_numpy(value, decimals=5))


def _without_numpy(value: Any, decimals: int | None = None) -> Any:
    """Without NumPy's types."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {_without_numpy(key): _without_numpy(item, decimals) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_without_numpy(item, decimals) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return round(value, decimals) if decimals and isinstance(value, float) else value
