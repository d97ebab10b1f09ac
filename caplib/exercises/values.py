"""Comparing, converting and printing the values that a student's function takes and gives."""

from typing import Any

import numpy as np

_TOLERANCE = 1e-4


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
