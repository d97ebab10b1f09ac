"""The source of a class that was written in a notebook, so that editing it makes a new model."""

import dis
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any

from caplib.errors import CaplibError

__all__: list[str] = []


def source_of(model: type) -> list[str]:
    """Its methods and settings, and those of the functions, classes and plain values of its module that they use."""
    try:
        return list(_walk(model, model.__module__, set()))
    except OSError as error:
        raise CaplibError(
            f"The source of {model.__name__} cannot be read. Define it in a notebook or a file."
        ) from error


def _walk(thing: Any, module: str, seen: set[int]) -> Iterator[str]:
    thing = inspect.unwrap(getattr(thing, "fget", thing)) if not inspect.isclass(thing) else thing
    if isinstance(thing, int | float | str | None):
        yield repr(thing)
    elif id(thing) in seen:
        return
    elif isinstance(thing, list | tuple | dict):
        seen.add(id(thing))
        for part in [x for pair in thing.items() for x in pair] if isinstance(thing, dict) else thing:
            yield from _walk(part, module, seen)
    elif getattr(thing, "__module__", None) == module and (inspect.isclass(thing) or inspect.isfunction(thing)):
        seen.add(id(thing))
        if inspect.isfunction(thing):
            yield inspect.getsource(thing)
            used = [thing.__globals__.get(name) for name in _globals_read(thing.__code__)]
            used += [*(cell.cell_contents for cell in thing.__closure__ or ()), thing.__defaults__]
        else:
            used = [*thing.__bases__, *(value for name, value in vars(thing).items() if name != "__firstlineno__")]
        for part in filter(lambda part: part is not None, used):
            yield from _walk(part, module, seen)


def _globals_read(code: CodeType) -> list[str]:
    own = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    return own + [name for inner in code.co_consts if inspect.iscode(inner) for name in _globals_read(inner)]
