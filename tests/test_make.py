"""How `make` comes by an environment, on a PATH that has only made-up interpreters."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

pytestmark = pytest.mark.skipif(not shutil.which("make") or sys.platform == "win32", reason="needs make")
PROJECT = Path(__file__).parents[1]
# It runs `-c` for real, but as another version on another machine. Its venv is a copy of itself.
FAKE = """#!{real} -IS
import pathlib, platform, shutil, sys, sysconfig
version, machine, lacks = {version!r}, {machine!r}, {lacks!r}
sysconfig.get_config_vars()
match sys.argv[1:]:
    case ["-c", program]:
        sys.version_info = tuple(map(int, version.split(".")))
        platform.system, platform.machine = lambda: machine[0], lambda: machine[1]
        sys.modules.update(pip=sys, ensurepip=sys)
        sys.modules[lacks] = None
        exec(program)
    case ["--version"]:
        print("Python", version)
    case ["-m", "venv", folder]:
        pathlib.Path(folder, "bin").mkdir(parents=True)
        pathlib.Path(folder, "pyvenv.cfg").touch()
        shutil.copy(__file__, pathlib.Path(folder, "bin", "python"))
    case ["-m", "pip", "config", "list"]:
        print("".join(file.read_text() for file in pathlib.Path.home().glob("pip-settings")))
    case ["-m", installer, *_, package] if package != "uv":
        print("Installed with", version, "by", installer)
"""


def fake(path, version, machine=("Linux", "x86_64"), lacks=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(FAKE.format(real=sys.executable, version=version, machine=machine, lacks=lacks))
    path.chmod(0o755)


@pytest.fixture
def make(tmp_path):
    """Runs `make setup` in a copy of the checkout, with `bin` as the PATH. Gives its exit code and what it said."""
    shutil.copytree(PROJECT / "tools", tmp_path / "tools")
    for name in ("Makefile", "pyproject.toml", "requirements.txt"):
        shutil.copy2(PROJECT / name, tmp_path)
    (tmp_path / "bin").mkdir()
    for name in ("make", "sh", "cat", "mv", "mktemp", "touch", "uname"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))

    def run(*arguments):
        variables = {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)}
        done = subprocess.run(
            ["make", "setup", *arguments], cwd=tmp_path, env=variables, capture_output=True, text=True
        )
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.mark.parametrize("version", ["3.10.9", "3.11.0", "3.13.9", "3.14.0"])
def test_make_takes_the_range_that_the_package_states(make, tmp_path, version):
    stated = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["requires-python"]
    fake(tmp_path / "bin" / "python3", version)
    code, said = make()
    if version in SpecifierSet(stated):
        assert code == 0 and f"Installed with {version}" in said
    else:
        assert code == 2 and version in said and "uv python install" in said and not (tmp_path / ".venv").exists()


@pytest.mark.parametrize("place", ["bin/python3.12", ".pyenv/versions/3.12.4/bin/python3"])
def test_make_looks_past_interpreters_that_will_not_do_and_installs_once(make, tmp_path, place):
    fake(tmp_path / "bin" / "python3", "3.14.0")
    fake(tmp_path / "bin" / "python3.13", "3.13.1", lacks="ensurepip")
    fake(tmp_path / place, "3.12.4")
    assert "Installed with 3.12.4" in make()[1]
    code, said = make()
    assert code == 0 and "Installed" not in said


def test_an_environment_whose_python_changed_is_set_aside_only_when_there_is_a_better_one(make, tmp_path):
    fake(tmp_path / "bin" / "python3", "3.13.1")
    make()
    (tmp_path / ".venv" / "mine.txt").touch()
    for path in ("bin/python3", ".venv/bin/python"):
        fake(tmp_path / path, "3.14.0")
    assert make()[0] == 2 and (tmp_path / ".venv" / "mine.txt").exists()
    fake(tmp_path / "bin" / "python3.11", "3.11.9")
    assert "Installed with 3.11.9" in make()[1]
    assert len(list(tmp_path.glob(".venv-old.*/.venv/mine.txt"))) == 1


def test_a_named_interpreter_is_used_or_refused(make, tmp_path):
    for path, version in {"bin/python3": "3.13.1", "my python/new": "3.14.0", "my python/old": "3.11.9"}.items():
        fake(tmp_path / path, version)
    code, said = make(f"PYTHON={tmp_path}/my python/new")
    assert code == 2 and "3.14.0" in said
    assert "Installed with 3.11.9" in make(f"PYTHON={tmp_path}/my python/old")[1]


@pytest.mark.parametrize(
    ("settings", "installer"),
    [
        ("", "uv"),
        ("global.extra-index-url='file:///wheels'", "uv"),
        ("global.cert='x'\nglobal.index-url='https://mirror.example/simple'", "pip"),
        (":env:.no-index='1'", "pip"),
    ],
)
def test_a_mirror_in_the_settings_of_pip_is_never_bypassed(make, tmp_path, settings, installer):
    fake(tmp_path / "bin" / "python3", "3.12.4")
    (tmp_path / "pip-settings").write_text(settings)
    assert f"Installed with 3.12.4 by {installer}" in make()[1]


def test_an_intel_mac_is_told_at_once(make, tmp_path):
    fake(tmp_path / "bin" / "python3", "3.12.4", machine=("Darwin", "x86_64"))
    (uname := tmp_path / "bin" / "uname").unlink()
    uname.write_text("#!/bin/sh\necho Darwin x86_64\n")
    uname.chmod(0o755)
    code, said = make()
    assert code == 2 and "Intel Macs" in said
