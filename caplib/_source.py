"""Fingerprints of code as it is loaded, so that editing a decoder never gives back the model from before the edit."""

import dis
import functools
import hashlib
import importlib
import inspect
import json
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from caplib.store import fingerprint

UNKNOWABLE = "(depends on something that cannot be followed)"
# The versions of caplib's own modules that train the same models as the first release. tools/pin_code.py writes it.
PINS = Path(__file__).with_name("pinned_code.json")

_PLAIN = bool | int | float | complex | str | bytes | None
# Code that uses only these packages, and none of these names, reads nothing but its arguments and its globals.
_PURE = set(
    "abc builtins caplib collections copy copyreg dataclasses einops enum functools itertools jax keras math numpy "
    "operator scipy tensorflow types typing".split()
)
_READING = set(
    "__import__ eval exec from_preset fromfile genfromtxt get_file globals input load load_model load_weights loadtxt "
    "open".split()
)
_BOOKKEEPING = {"__dict__", "__weakref__", "__firstlineno__", "__annotations__", "__slotnames__", "_abc_impl"}
_BOOKKEEPING |= {"__dataclass_fields__", "__dataclass_params__", "__orig_bases__", "__static_attributes__"}


def source_of(thing: object) -> list[str]:
    """A class's code, and all the code and values that it uses. It holds `UNKNOWABLE` if that may not be everything."""
    try:
        return list(_Walk().parts(thing))
    except RecursionError:
        return [UNKNOWABLE]


def edits(*modules: str) -> list[str]:
    """A fingerprint for each of these modules of caplib that has been changed, in its file or in memory."""
    found = []
    for module in map(importlib.import_module, modules):
        functions, compiled = list(_functions(module)), _compiled(_text(module))
        as_in_its_file = all(function.__code__ in compiled for function in functions)
        if not as_in_its_file or version_of(module) != _pins().get(module.__name__):
            running = [list(_bytecode(function.__code__)) for function in functions]
            found.append(fingerprint(version_of(module), running, source_of(functions)))
    return found


def version_of(module: ModuleType) -> str:
    """Of its file, and of the numbers and texts that it has now."""
    constants = {name: value for name, value in vars(module).items() if name.lstrip("_").isupper()}
    return fingerprint(_text(module), {k: repr(v) for k, v in constants.items() if isinstance(v, int | float | str)})


class _Walk:
    """Follows the user's code and values to any depth. Of an installed package it takes the name and the version."""

    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}  # holding the objects, so that no id is used again

    def parts(self, thing: Any) -> Iterator[str]:
        if isinstance(thing, _PLAIN):
            yield repr(thing)
        elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            yield f"{thing.dtype} {thing.shape} {hashlib.sha256(thing.tobytes()).hexdigest()}"
        elif id(thing) in self._seen:
            yield f"as number {list(self._seen).index(id(thing))}"
        else:
            self._seen[id(thing)] = thing
            yield type(thing).__name__
            for part in self._inside(thing):
                yield from self.parts(part)

    def _inside(self, thing: Any) -> list[Any]:
        if isinstance(thing, set | frozenset):
            return sorted(thing, key=repr)
        if type(thing) in (list, tuple):
            return list(thing)
        if type(thing) is dict:
            return [part for pair in thing.items() for part in pair]
        if isinstance(thing, PurePath):
            return [UNKNOWABLE]
        if isinstance(thing, ModuleType):
            return _package(thing.__name__) if _is_installed(thing.__name__) else [thing.__name__]
        if isinstance(thing, np.ufunc) and getattr(np, name := thing.__name__, None) is thing:
            return [name, *_package("numpy")]
        if (function := _unwrapped(thing)) is not thing:
            return [function]
        if isinstance(thing, FunctionType) and hasattr(thing, "__wrapped__"):  # it bears the name of what it wraps
            return _used_by(thing)
        if isinstance(thing, type | FunctionType) and _is_installed(thing.__module__):
            name = thing.__qualname__
            return [name, *_package(thing.__module__), *([UNKNOWABLE] if name in _READING else [])]
        if isinstance(thing, type):
            return [*thing.__bases__, {k: v for k, v in vars(thing).items() if k not in _BOOKKEEPING}]
        if isinstance(thing, FunctionType):
            return _used_by(thing)
        return _state_of(thing)


def _used_by(function: FunctionType) -> list[Any]:
    codes = list(_nested(function.__code__))
    names = list(dict.fromkeys(name for code in codes for name in code.co_names))
    steps = [step for code in codes for step in dis.get_instructions(code)]
    used: list[Any] = [*_bytecode(function.__code__), function.__defaults__, function.__kwdefaults__, vars(function)]
    with suppress(OSError, SyntaxError, IndexError):  # for the comments, where there is a source
        used.append(inspect.getsource(function.__code__))
    used += [function.__globals__.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            used.append(cell.cell_contents)
    for name in (step.argval for step in steps if step.opname == "IMPORT_NAME"):
        used += _package(name)
    modules = [each for each in used if isinstance(each, ModuleType) and not _is_installed(each.__name__)]
    for module in modules:  # the user's own: `sizes.WIDTH`, or `project.sizes.WIDTH`
        found = [vars(module)[name] for name in names if name in vars(module)]
        modules += [
            m for m in found if isinstance(m, ModuleType) and not _is_installed(m.__name__) and m not in modules
        ]
        used += found
    return used + ([UNKNOWABLE] if _READING.intersection(names) else [])


def _state_of(instance: Any) -> list[Any]:
    """What the `copy` module would rebuild it from."""
    if inspect.isdatadescriptor(instance):  # a slot, or a field of a named tuple
        return []
    try:
        recipe = instance.__reduce_ex__(2)
    except Exception:  # whatever the object's own method raises
        return [UNKNOWABLE]
    if isinstance(recipe, str):
        return [recipe, *_package(getattr(instance, "__module__", None) or type(instance).__module__)]
    return [type(instance), *(list(part) if isinstance(part, Iterator) else part for part in recipe[1:])]


def _unwrapped(member: Any) -> Any:
    """The function in a property, a class method or a cache."""
    if isinstance(member, property):
        return member.fget
    if isinstance(member, functools.cached_property):
        return member.func
    if isinstance(member, type | ModuleType) or (isinstance(member, FunctionType) and not _from_a_package(member)):
        return member
    return getattr(member, "__wrapped__", member) if callable(member) or isinstance(member, classmethod) else member


def _from_a_package(function: FunctionType) -> bool:
    return _is_installed(function.__globals__.get("__name__"))


def _package(module: str) -> list[str]:
    name = module.partition(".")[0]
    return [module, str(getattr(sys.modules.get(name), "__version__", "")), *([] if name in _PURE else [UNKNOWABLE])]


def _is_installed(module: str | None) -> bool:
    name = (module or "").partition(".")[0]
    if name == "caplib" or name in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(name), "__file__", None) if name != "__main__" else None
    folders = (sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
    return bool(file) and (str(file).startswith(folders) or "-packages" in str(file))


def _bytecode(code: CodeType) -> Iterator[str]:
    for each in _nested(code):
        constants = [sorted(map(repr, c)) if isinstance(c, frozenset) else c for c in each.co_consts]
        yield repr((each.co_code, each.co_names, [c for c in constants if not isinstance(c, CodeType)]))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _functions(module: ModuleType) -> Iterator[FunctionType]:
    """The functions and methods that a module defines, and any of the user's that were put in their place."""
    for value in vars(module).values():
        defined_here = isinstance(value, type) and value.__module__ == module.__name__
        a_users_class = isinstance(value, type) and not _is_installed(value.__module__)
        for member in map(_unwrapped, vars(value).values() if defined_here or a_users_class else [value]):
            if isinstance(member, FunctionType):
                by_a_user = member.__globals__.get("__name__") in sys.modules and not _from_a_package(member)
                if by_a_user or member.__code__.co_filename == module.__file__:
                    yield member


def _text(module: ModuleType) -> str:
    return Path(str(module.__file__)).read_text(encoding="utf-8")


@functools.lru_cache(maxsize=64)
def _compiled(text: str) -> frozenset[CodeType]:
    try:
        return frozenset(_nested(compile(text, "", "exec", dont_inherit=True)))
    except SyntaxError:  # an edit that is half done
        return frozenset()


@functools.cache
def _pins() -> Mapping[str, str]:
    return json.loads(PINS.read_text(encoding="utf-8"))
