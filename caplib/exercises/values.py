"""Comparing, converting and printing the values that a student's function takes and gives."""

from typing import Any

import numpy as np

_TOLERANCE = 1e-4


def other_form(value: Any) -> Any:
    """An array as a list, or a list as an array. Rows of different lengths become a list of arrays."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if not isinstance(value, list | tuple) or any(isinstance(item, dict) for item in value):
        return value
    try:
        return np.array(value)
    except ValueError:
        return [np.array(row) for row in value]


def same(found: Any, wanted: Any) -> bool:
    """Whether a student's answer says what the reference's does. A list, a tuple and an array are all alike."""
    try:
        return _same(found, wanted)
    except (AttributeError, KeyError, TypeError, ValueError):  # it is another kind of thing
        return False


def _same(found: Any, wanted: Any) -> bool:
    if isinstance(wanted, str):
        return isinstance(found, str) and found == wanted
    if isinstance(found, str):
        return False
    if isinstance(wanted, dict):
        return set(found.keys()) == set(wanted) and all(_same(found[key], wanted[key]) for key in wanted)
    if isinstance(wanted, set):
        return len(found) == len(wanted) and like(found, wanted) == wanted
    if isinstance(wanted, list | tuple):
        in_order = not isinstance(found, set | frozenset | dict)
        return in_order and len(found) == len(wanted) and all(map(_same, found, wanted))
    found = np.asarray(found, float)
    return found.shape == np.shape(wanted) and bool(np.allclose(found, wanted, rtol=_TOLERANCE, atol=_TOLERANCE))


def like(found: Any, wanted: Any) -> Any:
    """A right answer in the types that the reference gives, so that a lesson can go on with it."""
    if isinstance(wanted, np.ndarray):
        return np.asarray(found, wanted.dtype)
    if isinstance(wanted, tuple):
        return tuple(map(like, found, wanted))
    if isinstance(wanted, set):
        return {tuple(item) if isinstance(item, list) else item for item in _plain(list(found))}
    if isinstance(wanted, list):
        return _plain(list(found))
    return _plain(dict(found)) if isinstance(wanted, dict) else type(wanted)(found)


def shown(value: Any) -> str:
    """As Python code, with arrays as lists and at most five decimals."""
    if isinstance(value, set | frozenset) and value:
        return "{" + ", ".join(sorted(map(shown, value))) + "}"
    return value.__name__ if hasattr(value, "__name__") else repr(_plain(value, decimals=5))


def _plain(value: Any, decimals: int | None = None) -> Any:
    """Without NumPy's types."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {_plain(key): _plain(item, decimals) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_plain(item, decimals) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return round(value, decimals) if decimals and isinstance(value, float) else value
