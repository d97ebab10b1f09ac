"""The version of a user's function or class: a digest of its syntax tree, and of all the code and values that it uses.

In a syntax tree, comments, docstrings and layout make no difference. `pickle` knows how to take any value apart, so it
does that here. Nothing is stored or loaded as a pickle.
"""

import ast
import functools
import hashlib
import inspect
import io
import pickle
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import psutil

# Code that uses only these packages, and none of these names, reads nothing but its arguments and its globals.
_PURE = set(
    "abc builtins caplib collections copy copyreg dataclasses einops enum functools itertools jax keras math numpy "
    "operator scipy tensorflow types typing".split()
)
_READING = set(
    "__import__ eval exec from_preset fromfile genfromtxt get_file globals input load load_model load_weights loadtxt "
    "open".split()
)
# What Python itself adds to a class.
_BOOKKEEPING = set(
    "__annotations__ __dataclass_fields__ __dataclass_params__ __dict__ __doc__ __firstlineno__ __module__ "
    "__orig_bases__ __slotnames__ __static_attributes__ __weakref__ _abc_impl".split()
)


def version_of(thing: object) -> str | None:
    """None means that it may depend on something that cannot be seen, such as a file or an environment variable."""
    content = io.BytesIO()
    try:
        _Pickler(content).dump(thing)
    except Exception:  # `_HiddenInputError`, or whatever a value raises that cannot be taken apart
        return None
    return hashlib.sha256(content.getvalue()).hexdigest()[:16]


def is_users(thing: FunctionType | type | ModuleType) -> bool:
    """Whether it comes from a notebook or a file of the user's, and not from caplib or an installed package."""
    package = _module_of(thing).partition(".")[0]
    if package == "caplib" or package in sys.stdlib_module_names:
        return False
    module = sys.modules.get(package)
    place = getattr(module, "__file__", None) or getattr(module, "__path__", "")
    return package == "__main__" or not ("site-packages" in str(place) or "dist-packages" in str(place))


def unwrapped(member: Any) -> Any:
    """The function in a property, a class method, a cache or a package's decorator."""
    if isinstance(member, property):
        return member.fget
    if isinstance(member, functools.cached_property):
        return member.func
    if isinstance(member, type | ModuleType) or (isinstance(member, FunctionType) and is_users(member)):
        return member
    if callable(member) or isinstance(member, classmethod):
        return getattr(member, "__wrapped__", member)
    return member


class _HiddenInputError(Exception):
    """The code may read a file, the environment or the network."""


class _Pickler(pickle.Pickler):
    """Writes the user's functions and classes by their content, and those of a package by their name."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self.fast = True  # equal values give equal bytes, whether or not they are one object
        self._seen: dict[int, tuple[int, Any]] = {}  # holding the objects, so that no id is used again

    def persistent_id(self, thing: Any) -> Any:
        """What to write in a thing's place, or None to write the thing."""
        if isinstance(thing, PurePath):
            raise _HiddenInputError
        if isinstance(thing, set | frozenset):
            return sorted(thing, key=repr)
        if inspect.isdatadescriptor(thing) and not isinstance(thing, property):
            return "a slot, or a field of a named tuple"
        if (function := unwrapped(thing)) is not thing:
            return [function]
        if isinstance(thing, FunctionType | type | ModuleType) and not is_users(thing):
            _check_pure(_module_of(thing), {thing.__name__})
            return f"{_module_of(thing).partition('.')[0]}.{getattr(thing, '__qualname__', thing.__name__)}"
        if inspect.isbuiltin(thing):
            _check_pure(thing.__module__ or "builtins", {thing.__name__})
        if isinstance(thing, ModuleType):
            return thing.__name__
        if id(thing) in self._seen:
            return f"the same as number {self._seen[id(thing)][0]}"
        if isinstance(thing, FunctionType | type) or is_users(type(thing)):
            self._seen[id(thing)] = len(self._seen), thing
        if isinstance(thing, type):
            return [thing.__bases__, {name: each for name, each in vars(thing).items() if name not in _BOOKKEEPING}]
        return _parts_of(thing) if isinstance(thing, FunctionType) else None


def _parts_of(function: FunctionType) -> list[Any]:
    """Its text, its defaults, and the values of the variables that it takes from outside."""
    codes = list(_nested(function.__code__))
    names = sorted({name for code in codes for name in code.co_names})
    _check_pure("builtins", set(names))
    if tree := _syntax_tree(function):
        text, nodes = outline(tree), list(ast.walk(tree))
        variables = {node.id for node in nodes if isinstance(node, ast.Name)}
        imports = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
        imports += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    else:
        constants = [each for code in codes for each in code.co_consts if not isinstance(each, CodeType)]
        text, variables = [[(code.co_code, code.co_names) for code in codes], constants], set(names)
        imports = [name for name in names if name in sys.modules and name not in function.__globals__]
    for imported in imports:
        _check_pure(imported, set())
    used = [function.__globals__[name] for name in names if name in variables and name in function.__globals__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            used.append(cell.cell_contents)
    modules = [each for each in used if isinstance(each, ModuleType) and is_users(each)]
    for module in modules:  # `sizes.WIDTH`, or `project.sizes.WIDTH`
        found = [vars(module)[name] for name in names if name in vars(module)]
        modules += [each for each in found if isinstance(each, ModuleType) and is_users(each) and each not in modules]
        used += found
    return [text, function.__defaults__, function.__kwdefaults__, vars(function), used]


def _syntax_tree(function: FunctionType) -> ast.AST | None:
    """None where Python has no text that is sure to be the running one. The compiled form then stands for it."""
    file = Path(function.__code__.co_filename)
    edited = file.is_file() and file.stat().st_mtime > psutil.Process().create_time()
    if edited or function.__code__.co_name == "<lambda>":  # a line may hold several lambdas
        return None
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(function.__code__)))
    except (OSError, SyntaxError):
        return None


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _module_of(thing: FunctionType | type | ModuleType) -> str:
    if isinstance(thing, ModuleType):
        return thing.__name__
    if isinstance(thing, FunctionType):  # its own `__module__` may be that of a function which it wraps
        module = thing.__globals__.get("__name__") or "builtins"
        return "collections" if module.startswith("namedtuple_") else module  # which writes a named tuple's methods
    return thing.__module__


def _check_pure(module: str, names: set[str]) -> None:
    if module.partition(".")[0].lstrip("_") not in _PURE or names & _READING:
        raise _HiddenInputError


def outline(node: Any) -> Any:
    """A syntax tree as nested lists. Unlike `ast.dump`, it is the same in every version of Python that caplib runs on.

    >>> outline(ast.parse("width = 2 * (n)  # a comment")) == outline(ast.parse("'A docstring.'\\nwidth = 2*n"))
    True
    """
    if isinstance(node, list):
        return [outline(child) for child in node if not _says_nothing(child)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):  # some versions put empty pieces into an f-string
        return ["JoinedStr", outline([piece for piece in node.values if getattr(piece, "value", None) != ""])]
    if isinstance(node, ast.AST):
        fields = [[name, outline(value)] for name, value in ast.iter_fields(node) if value not in (None, [])]
        return [type(node).__name__, *fields]
    return node


def _says_nothing(statement: Any) -> bool:
    """Whether it is a constant that stands alone, as a docstring does."""
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
