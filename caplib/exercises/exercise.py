"""What an exercise is: a reference answer, a hint, and the cases to try."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from caplib.exercises.values import as_code
from caplib.util.arrays import Floats

Arguments = tuple[Any, ...]
Draw = Callable[[Generator, int], Arguments]  # random arguments of a given size
_Key = TypeVar("_Key")
# Small cases can be worked by hand. Large ones show a limit that small ones never reach, such as a loop of ten steps.
_SIZES = (*sorted([1, 2, 3, 4, 5, 6] * 10), 12, 12, 12, 30, 30)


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
