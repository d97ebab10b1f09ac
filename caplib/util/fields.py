"""Fields of settings that know their type, and their range or their choices."""

import dataclasses
import functools
import math
from collections.abc import Callable
from dataclasses import field
from decimal import Decimal
from pathlib import PurePath
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from caplib.errors import CaplibError, unknown


def number(default: float, least: float, below: float = math.inf, **metadata: bool) -> Any:
    """Give a setting that is added later `omit_default=True`, so that stored models and results keep their names."""
    return field(default=default, metadata={"least": least, "below": below, **metadata})


def size(default: int, least: int = 1, most: int = 4096) -> Any:
    """A width or a batch size. The limit is far above any published captioner's, and catches a typing error."""
    return number(default, least, most + 1)


def choice(default: str, choices: tuple[str, ...]) -> Any:
    return field(default=default, metadata={"choices": choices})


class Checked:
    """Gives each value the type that its field declares, and refuses one outside the field's range or choices."""

    def __post_init__(self: Any) -> None:
        kinds = declared_types(type(self))
        for spec in dataclasses.fields(self):
            value, rule = converted(spec.name, getattr(self, spec.name), kinds[spec.name]), spec.metadata
            if "choices" in rule and value not in rule["choices"]:
                raise unknown(spec.name, value, rule["choices"])
            if "least" in rule and not rule["least"] <= value < rule["below"]:
                most = f"at most {rule['below'] - 1:,}" if kinds[spec.name] is int else f"below {rule['below']:g}"
                upper = f" and {most}" if rule["below"] < math.inf else ""
                given = getattr(self, spec.name)
                raise CaplibError(f"{spec.name} is {given}, but it must be at least {rule['least']:g}{upper}.")
            vars(self)[spec.name] = value


declared_types: Callable[[type], dict[str, Any]] = functools.cache(get_type_hints)


def converted(name: str, value: Any, kind: Any) -> Any:
    """The value in the declared type `kind`. A number may be one of NumPy's, or text, as on a command line.

    >>> converted("epochs", "3", int), converted("dropout", 0, float), converted("anneal", "false", bool)
    (3, 0.0, False)
    """
    if kind not in _READERS:
        _check_class(name, value, kind)
        return value
    read, wanted = _READERS[kind]
    try:
        return read(value)
    except (KeyError, TypeError, ValueError):
        raise CaplibError(f"{name} is {value!r:.60}, but it must be {wanted}.") from None


def _boolean(value: Any) -> bool:
    return {"true": True, "false": False, "1": True, "0": False}[str(value).strip().lower()]


def _real_number(value: Any) -> float:
    real = float(str(value))  # as text, True is no number, and NumPy's float32(0.1) is 0.1
    if not math.isfinite(real):
        raise ValueError(value)
    return real


def _whole_number(value: Any) -> int:
    if not _real_number(value).is_integer():
        raise ValueError(value)
    return int(Decimal(str(value)))  # a float would round a long seed


def _text(value: Any) -> str:
    if not isinstance(value, str | PurePath):
        raise TypeError(value)
    return str(value)


def _names(value: Any) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(map(_text, value))


_READERS: dict[Any, tuple[Callable[[Any], Any], str]] = {
    bool: (_boolean, "true or false"),
    int: (_whole_number, "a whole number"),
    float: (_real_number, "a finite number, such as 0.5"),
    str: (_text, "text"),
    tuple[str, ...]: (_names, "a list of names"),
}


def _check_class(name: str, value: Any, kind: Any) -> None:
    """For a field that holds a config, or one of several kinds of thing."""
    options = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    classes = [get_origin(option) or option for option in options]
    if Any not in classes and not isinstance(value, tuple(classes)):
        wanted = " or ".join("None" if each is type(None) else each.__name__ for each in classes)
        found = f"the class {value.__name__}, without ()" if isinstance(value, type) else f"{value!r:.60}"
        raise CaplibError(f"{name} is {found}, but it must be of the type {wanted}.")
