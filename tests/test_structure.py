"""What docs/architecture.md promises of the package's shape, beyond what import-linter checks."""

import ast
import importlib
import inspect
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from caplib import store
from caplib.course.lessons import find_lessons

PROJECT = Path(__file__).parents[1]
SOURCES = {path: path.read_text("utf-8") for path in (PROJECT / "caplib").rglob("*.py")}


def nodes_of(lesson):
    cells = (cell for cell in store.read_json(lesson.path)["cells"] if cell["cell_type"] == "code")
    code = "\n".join("".join(cell["source"]) for cell in cells if "colab" not in cell["metadata"].get("tags", ()))
    return list(ast.walk(ast.parse(code)))


def member(module, name):
    try:
        return getattr(module, name)
    except AttributeError:
        return importlib.import_module(f"{module.__name__}.{name}")


@pytest.mark.parametrize("lesson", find_lessons(), ids=lambda lesson: lesson.number)
def test_a_lesson_uses_only_public_names(lesson):
    nodes, modules, used = nodes_of(lesson), {}, []
    for node in (node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("caplib")):
        module = importlib.import_module(node.module)
        for name in node.names:
            if inspect.ismodule(thing := member(module, name.name)):
                modules[name.asname or name.name] = thing
            else:
                used.append((module, name.name))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    used += [(modules[each.value.id], each.attr) for each in attributes if getattr(each.value, "id", "") in modules]
    assert [f"{module.__name__}.{name}" for module, name in used if name not in getattr(module, "__all__", ())] == []
    assert [each.attr for each in attributes if re.match("_[a-z]", each.attr)] == []


def test_every_public_function_and_class_has_an_example():
    names = [
        ".".join(path.relative_to(PROJECT).with_suffix("").parts) for path in SOURCES if "__all__" in SOURCES[path]
    ]
    modules = [importlib.import_module(name.removesuffix(".__init__")) for name in names]
    public = {f"{module.__name__}.{name}": getattr(module, name) for module in modules for name in module.__all__}
    documented = {name: thing for name, thing in public.items() if inspect.isroutine(thing) or inspect.isclass(thing)}
    assert [name for name, thing in documented.items() if ">>>" not in (thing.__doc__ or "")] == []


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    declared = {canonicalize_name(Requirement(line).name) for line in project["dependencies"] + extras}
    imported = set()
    for node in (node for text in SOURCES.values() for node in ast.walk(ast.parse(text))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module] if isinstance(node, ast.ImportFrom) else [name.name for name in node.names]
            imported |= {name.partition(".")[0] for name in names}
    installed = metadata.packages_distributions()
    libraries = imported - sys.stdlib_module_names - {"caplib"}
    assert [n for n in libraries if declared.isdisjoint(map(canonicalize_name, installed.get(n, [n])))] == []


def test_only_training_knows_of_distribution():
    knowing = [path for path, text in SOURCES.items() if re.search(r"\bdistribution\.|DISTRIBUTE|replicas", text)]
    assert {path.parent.name for path in knowing} == {"training"}
