"""The cell that installs caplib on Colab and Kaggle, and the Colab links. tests/slow/test_colab.py really installs."""

import json
import re
import shutil
import sys
from types import SimpleNamespace

import pytest
from IPython.core.inputtransformer2 import TransformerManager

from tools import colab

ADDRESS = "https://github.com/someone/course.git"
HOSTS = ("COLAB_RELEASE_TAG", "KAGGLE_KERNEL_RUN_TYPE")
NOTEBOOKS = [*colab.PROJECT.glob("notebooks/*.ipynb"), *colab.PROJECT.glob("notebooks/assignments/*.ipynb")]


@pytest.fixture
def project(tmp_path):
    shutil.copytree(colab.PROJECT / "notebooks", tmp_path / "notebooks")
    (tmp_path / "docs").mkdir()
    for name in colab.LISTS:
        shutil.copy(colab.PROJECT / name, tmp_path / name)
    return tmp_path


@pytest.fixture
def run_cell(monkeypatch, tmp_path):
    """Gives a function that runs the cell, and returns the magics that the cell asked for."""

    def run(address, host=None, installed=False):
        magics = []
        shell = SimpleNamespace(run_line_magic=lambda name, line: magics.append(f"{name} {line.format(**names)}"))
        names = {"get_ipython": lambda: shell}
        code = TransformerManager().transform_cell(colab.first_cell(address))
        (tmp_path / ("caplib-1.dist-info" if installed else "caplib")).mkdir()  # a clone is not an installation
        for name in ("numpy", "pillow", "ipykernel", "jupyter_server"):
            (folder := tmp_path / f"{name}-7.dist-info").mkdir()
            (folder / "METADATA").write_text(f"Name: {name}\nVersion: 7\n", "utf-8")
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", [str(tmp_path)])
            for name in HOSTS:
                patch.delenv(name, raising=False)
            if host:
                patch.setenv(host, "1")
            exec(code, names)
        return magics

    return run


def set_address(project, address):
    (project / "pyproject.toml").write_text(f'[tool.caplib]\nrepository = "{address}"\n', "utf-8")
    colab.update(project)
    return "".join((project / name).read_text("utf-8") for name in colab.LISTS)


def first_code(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    return next("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")


def test_the_committed_files_agree_with_the_address():
    assert list(colab.outdated_files(colab.PROJECT)) == [], "Run `python -m tools.colab`."
    assert set(map(first_code, NOTEBOOKS)) == {colab.first_cell(colab.read_address(colab.PROJECT))}


def test_an_address_reaches_every_notebook_and_links_every_lesson_but_no_answers(project):
    set_address(project, "https://github.com/earlier/name")
    links = re.findall(r"\[Colab\]\((https://colab.*?)\)", set_address(project, ADDRESS))
    folder = "https://colab.research.google.com/github/someone/course/blob/main/notebooks"
    assert set(links) == {f"{folder}/{path.name}" for path in project.glob("notebooks/*.ipynb")}
    assert all(ADDRESS in first_code(project / path.relative_to(colab.PROJECT)) for path in NOTEBOOKS)


def test_emptying_the_address_restores_every_byte(project):
    set_address(project, "")
    before = {path: path.read_bytes() for path in project.rglob("*.*")}
    set_address(project, ADDRESS)
    set_address(project, "")
    assert [path for path, content in before.items() if path.read_bytes() != content] == []


@pytest.mark.parametrize("address", ["", "https://git.example.org/someone/course"])
def test_there_are_no_links_that_colab_could_not_open(project, address):
    set_address(project, ADDRESS)
    assert "colab.research" not in set_address(project, address)


@pytest.mark.parametrize("address", ["someone/course", "git@github.com:someone/course.git", f"{ADDRESS} "])
def test_an_address_that_pip_could_not_clone_is_refused(project, address):
    with pytest.raises(ValueError, match="OWNER/NAME"):
        set_address(project, address)


@pytest.mark.parametrize("host", HOSTS)
def test_the_cell_installs_on_colab_and_kaggle(run_cell, host):
    (command,) = run_cell(ADDRESS, host)
    assert command.startswith(f'pip install --quiet "git+{ADDRESS}" ')
    assert "pillow==7" in command.split()


@pytest.mark.parametrize("address", ["", ADDRESS])
@pytest.mark.parametrize(("host", "installed"), [(None, False), (HOSTS[0], True)])
def test_the_cell_does_nothing_elsewhere_or_a_second_time(run_cell, capsys, address, host, installed):
    assert run_cell(address, host, installed) == []
    assert capsys.readouterr() == ("", "")


def test_without_an_address_the_cell_asks_for_one(run_cell):
    with pytest.raises(ValueError, match="Set `repository`"):
        run_cell("", HOSTS[0])
