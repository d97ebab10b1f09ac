"""The version of caplib's code for each stage of the work: a digest of the syntax trees of whole packages."""

import ast
import functools
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from caplib.errors import CaplibError
from caplib.store import fingerprint
from caplib.versions import PACKAGE, SOURCES_AT_IMPORT
from caplib.versions.user import is_users, outline, unwrapped, version_of

# A digest for each package or top-level module, by its name.
Code = dict[str, str]


def _package_of(file: Path) -> str:
    """The trained system counts as a package of its own, so that editing a baseline trains no model again."""
    path = file.relative_to(PACKAGE).with_suffix("").parts
    return "systems.trained" if path[:2] == ("systems", "trained") else path[0]


_ALL = {_package_of(file) for file in SOURCES_AT_IMPORT}
_PRESENTATION = {"browse", "cli", "course", "exercises", "lab", "plots", "portable", "report", "serve"}
_ENCODE = {"encoders", "images", "training", "util"}
_EMBED = {"text", "util", "vectors"}
_TRAIN = _ENCODE | _EMBED | {"config", "decoders", "systems.trained"}
_SEARCH = _TRAIN | {"captioner", "inference", "search"}
# The packages that each stage depends on. Photos, captions and settings are known by their values, so the code that
# reads them is in no stage but the last.
STAGES = {
    "encode": _ENCODE,
    "train": _TRAIN,
    "train-typical": _TRAIN | {"metrics"},
    "search": _SEARCH,
    "validate": _SEARCH | {"evaluation", "metrics"},  # choosing settings by their scores, and self-critical training
    "embed": _EMBED,
    "prompt": {"images", "util", "vision_language"},
    "score": _ALL - _PRESENTATION,
}

_THIS_PROCESS = uuid.uuid4().hex


def code_of(stage: str) -> Code:
    """The version of the code that this process would run for a stage."""
    parts: dict[str, list[Any]] = {package: [] for package in sorted(STAGES[stage])}
    for file, source in SOURCES_AT_IMPORT.items():
        if (package := _package_of(file)) not in parts:
            continue
        path = file.relative_to(PACKAGE).with_suffix("").parts
        parts[package] += [path, _digest(source), *_edited_since_import(file, source)]
        if module := sys.modules.get(".".join(["caplib", *path]).removesuffix(".__init__")):
            parts[package] += _replaced_in_memory(module, source)
    return {package: fingerprint(found)[:8] for package, found in parts.items()}


def _edited_since_import(file: Path, source: bytes) -> list[str]:
    """After an edit nobody can tell which text is running, unless the notebook reloads its modules by itself."""
    now = file.read_bytes() if file.exists() else b""
    if _digest(now) == _digest(source):
        return []
    if "IPython.extensions.autoreload" in sys.modules:
        return [_digest(now), _THIS_PROCESS]
    raise CaplibError(
        f"{file} has changed since Python loaded caplib, so the change is not in effect. Run the command again or, in "
        "a notebook, restart the kernel. Finished work is kept."
    )


def _replaced_in_memory(module: ModuleType, source: bytes) -> Iterator[Any]:
    """The constants, functions, classes and methods that a notebook has put in the place of the module's own."""
    for name, written in _constants(source).items():
        if (value := vars(module).get(name, written)) != written:
            yield name, repr(value)
    classes = [each for each in vars(module).values() if isinstance(each, type) and each.__module__ == module.__name__]
    for owner in (module, *classes):
        for name, member in list(vars(owner).items()):
            if isinstance(thing := unwrapped(member), FunctionType | type) and is_users(thing):
                yield name, version_of(thing) or _THIS_PROCESS


@functools.cache
def _digest(source: bytes) -> str:
    try:
        return fingerprint(outline(ast.parse(source)))
    except SyntaxError:  # Python reports it when it imports the module
        return "not Python"


@functools.cache
def _constants(source: bytes) -> dict[str, Any]:
    """The values that a module's text gives to names in capitals, where they are written out."""
    pairs: list[tuple[ast.expr, ast.expr]] = []
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
                pairs += zip(names, values, strict=False)
            case ast.Assign(targets=[target], value=value):
                pairs.append((target, value))
    found = {}
    for name, value in pairs:
        if isinstance(name, ast.Name) and name.id.isupper():
            with suppress(ValueError):  # it is computed
                found[name.id] = ast.literal_eval(value)
    # A dictionary, a list or a set is often filled in afterwards.
    return {name: value for name, value in found.items() if not isinstance(value, dict | list | set)}
