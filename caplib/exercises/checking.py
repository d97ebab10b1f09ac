"""Trying a student's function against a reference answer."""

import copy
import dis
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from inspect import isfunction
from itertools import product
from typing import Any

import numpy as np

from caplib.errors import unknown
from caplib.exercises import decoding, image_text, networks, photos, scores, words
from caplib.exercises.exercise import Arguments, Exercise, answers_match, as_code, convert_like, swap_list_and_array

EXERCISES = {
    each.name: each
    for module in (photos, words, networks, decoding, scores, image_text)
    for each in vars(module).values()
    if isinstance(each, Exercise)
}
_MAX_CHARACTERS = 300  # of one value in a verdict
_RETURN_HINT = "Check that the function always ends with `return` and its result. If `return None` is left, delete it."

Function = Callable[..., Any]
Form = tuple[bool, ...]  # for each argument, whether a list is given as an array, or an array as a list


@dataclass(frozen=True)
class Verdict:
    passed: bool
    text: str

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class _Attempt:
    """How a function did with its arguments in one form."""

    form: Form
    verdict: Verdict
    right: int  # the cases before the first wrong one
    error: Exception | None = None

    @property
    def rank(self) -> tuple[int, bool, bool]:
        """Highest for the form that the function was written for. The other forms tend to fail on a type."""
        return self.right, self.error is None, not isinstance(self.error, TypeError | AttributeError)


def check(function: Function) -> Verdict:
    """Whether an exercise's function is right and, if it is not, the smallest case that shows it.

    The exercise is known by the function's name. The function may be written for lists or for NumPy arrays.

    >>> def sure_words(captions):
    ...     return set.intersection(*(set(caption.split()) for caption in captions))
    >>> bool(check(sure_words))
    True
    >>> def names_gender(caption):
    ...     return "man" in caption.split()
    >>> check(names_gender)
    Not yet. names_gender('boy') gives False, and should give True.
    Hint: Compare whole words, and not runs of letters. There are four words to look for.
    """
    return _best_attempt(function).verdict


def solved(function: Function) -> Function | None:
    """An exercise's function, ready for the lesson's data, if it is right. Otherwise this says so, and gives None.

    The function gets lists or arrays, whichever it was written for.

    >>> def typical(scores):
    ...     return scores.index(sorted(scores)[len(scores) // 2])
    >>> if yours := solved(typical):
    ...     print(yours(np.array([0.1, 3.0, 0.4])))
    2
    """
    attempt = _best_attempt(function)
    if not attempt.verdict:
        print(f"This cell runs when your function {function.__name__} is right.")
        return None
    answer = _exercise_of(function).cases[-1].answer
    return lambda *arguments: convert_like(function(*_in_form(arguments, attempt.form)), answer)


def _exercise_of(function: Function) -> Exercise:
    name = getattr(function, "__name__", repr(function))
    if name not in EXERCISES:
        raise unknown("exercise", name, EXERCISES)
    return EXERCISES[name]


def _best_attempt(function: Function) -> _Attempt:
    exercise = _exercise_of(function)
    attempts = []
    for form in _forms(exercise.cases[-1].arguments):
        with np.errstate(all="ignore"):  # a verdict says more than a warning for every case
            attempts.append(_attempt(function, exercise, form))
        if attempts[-1].verdict:
            break
    return max(attempts, key=lambda attempt: attempt.rank)


def _forms(arguments: Arguments) -> Iterator[Form]:
    """Every combination of giving each list or array as it is, or as the other type."""
    options = []
    for argument in arguments:
        can_swap = swap_list_and_array(argument) is not argument
        options.append((False, True) if can_swap else (False,))
    return product(*options)


def _in_form(arguments: Sequence[Any], form: Form) -> list[Any]:
    """Copies, since the function may change them."""
    given = (argument if callable(argument) else copy.deepcopy(argument) for argument in arguments)
    return [swap_list_and_array(argument) if other else argument for argument, other in zip(given, form, strict=True)]


def _attempt(function: Function, exercise: Exercise, form: Form) -> _Attempt:
    for right, case in enumerate(exercise.cases):
        try:
            answer = function(*_in_form(case.arguments, form))
        except Exception as error:  # whatever a student's code raises is a finding
            problem = f"raised {type(error).__name__}: {error}\nIt should give {_truncate(as_code(case.answer))}."
            return _Attempt(form, _not_yet(exercise.call(case), problem, exercise.hint), right, error)
        if answer is None and _is_blank(function):
            text = f"Not answered yet: {exercise.name} returns nothing. Write it, and run this cell again."
            return _Attempt(form, Verdict(False, text), right)
        if answer is None and case.answer is not None:
            problem = f"returns nothing, and should give {_truncate(as_code(case.answer))}."
            text = f"Not yet. {_truncate(exercise.call(case))} {problem}\nHint: {_RETURN_HINT}"
            return _Attempt(form, Verdict(False, text), right)
        if not answers_match(answer, case.answer):
            problem = f"gives {_truncate(as_code(answer))}, and should give {_truncate(as_code(case.answer))}."
            return _Attempt(form, _not_yet(exercise.call(case), problem, exercise.hint), right)
    return _Attempt(form, Verdict(True, f"Right, in all {len(exercise.cases)} cases."), len(exercise.cases))


def _is_blank(function: Function) -> bool:
    """Whether it does nothing but return a constant, as an exercise's function does before a student writes in it."""
    idle = {"RESUME", "NOP", "LOAD_CONST", "RETURN_CONST", "RETURN_VALUE"}
    return isfunction(function) and all(step.opname in idle for step in dis.get_instructions(function))


def _not_yet(call: str, fault: str, hint: str) -> Verdict:
    if len(call) > _MAX_CHARACTERS:
        hint = f"It is right in all the smaller cases, so look for a fixed size or a limit on the steps. {hint}"
    return Verdict(False, f"Not yet. {_truncate(call)} {fault}\nHint: {hint}")


def _truncate(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]} ..."
