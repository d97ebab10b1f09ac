"""Importing caplib changes nothing in the program that imports it."""

import ast
import json
import logging
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import caplib
from caplib.util import extras

PACKAGE = Path(caplib.__file__).parent
NEED_GRADIO = {PACKAGE / "serve" / name for name in ("guard.py", "page.py", "server.py")}
# It takes the import statements to run first and the modules to watch, and prints what each module changed.
PROGRAM = """
import gc, importlib, json, logging, os, sys, warnings
import matplotlib
from PIL import Image

libraries, modules = json.load(sys.stdin)
for statement in libraries:
    exec(statement, {})
Image.init()
loggers = [logging.root, *map(logging.getLogger, list(logging.root.manager.loggerDict))]

def state():
    return {
        "warnings.filters": list(warnings.filters),
        "warnings.formatwarning": (warnings.formatwarning, warnings.showwarning),
        "Pillow's limit": Image.MAX_IMAGE_PIXELS,
        "Pillow's openers": (dict(Image.OPEN), dict(Image.SAVE), dict(Image.EXTENSION)),
        "gc": (gc.get_threshold(), gc.isenabled()),
        "stderr": (sys.stderr, os.fstat(2).st_ino),
        "os.environ": dict(os.environ),
        "rcParams": repr(dict.items(matplotlib.rcParams)),
        "loggers": [(logger.level, list(logger.filters), list(logger.handlers)) for logger in loggers],
    }

changes = {}
for module in modules:
    before = state()
    importlib.import_module(module)
    if changed := [name for name, now in state().items() if now != before[name]]:
        changes[module] = changed
print(json.dumps(changes))
"""


def library_imports(file):
    """The statements by which a module imports other libraries as it loads. What those change is not caplib's doing."""
    for node in ast.parse(file.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            name = node.module if isinstance(node, ast.ImportFrom) else node.names[0].name
            if name.partition(".")[0] != "caplib":
                yield ast.unparse(node)


def changes(libraries, modules, folder):
    """The environment is bare, since an earlier test's `host.configure` would hide a default that an import sets."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "SYSTEMROOT", "USERPROFILE") if name in os.environ}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        input=json.dumps([libraries, modules]),
        env=kept | {"PYTHONPATH": str(PACKAGE.parent), "CAPLIB_HOME": str(folder / "home")},
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_importing_every_module_changes_nothing(tmp_path):
    files = [file for file in sorted(set(PACKAGE.rglob("*.py")) - NEED_GRADIO) if file.name != "__main__.py"]
    paths = (file.relative_to(PACKAGE.parent).with_suffix("") for file in files)
    modules = [".".join(path.parts).removesuffix(".__init__") for path in paths]
    libraries = sorted({statement for file in files for statement in library_imports(file)})
    assert "caplib.images" in modules and "import keras" in libraries
    assert changes(libraries, modules, tmp_path) == {}
    assert not list(tmp_path.iterdir())


def test_a_module_that_changes_its_host_is_found(tmp_path):
    (tmp_path / "rude.py").write_text("import matplotlib, os\nos.environ['A'] = 'b'\nmatplotlib.rc('font', size=3)")
    assert changes([], ["rude"], tmp_path) == {"rude": ["os.environ", "rcParams"]}


@pytest.mark.parametrize("setting", [None, "0"])
def test_loading_a_transformers_model_puts_its_settings_back(monkeypatch, caplog, setting):
    def settings(*_, **__):
        return logging.getLogger("transformers").level, os.environ.get(variable)

    variable, library = (
        "DISABLE_SAFETENSORS_CONVERSION",
        SimpleNamespace(Model=SimpleNamespace(from_pretrained=settings)),
    )
    monkeypatch.delenv(variable, raising=False)
    if setting:
        monkeypatch.setenv(variable, setting)
    monkeypatch.setattr(extras, "require", lambda *_: None)
    monkeypatch.setattr(extras, "imported", lambda _: library)
    caplog.set_level(logging.INFO, "transformers")
    assert extras.load("Model", "a/b", "BERT") == (logging.ERROR, setting or "1")
    assert settings() == (logging.INFO, setting)


def test_a_worker_ends_when_its_parent_is_killed():
    worker = "import sys, time; from caplib import host; host._start_worker(int(sys.argv[1]), False); print(flush=True)"
    command = [sys.executable, "-c", f"{worker}; time.sleep(60)"]
    parent = f"import os, subprocess; subprocess.run({command!r} + [str(os.getpid())])"
    with subprocess.Popen([sys.executable, "-c", parent], stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.kill()
        assert run.communicate(timeout=30)[0] == b""  # the pipe closes only when the worker has ended too
