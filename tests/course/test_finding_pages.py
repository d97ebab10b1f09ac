"""How a reader finds the manual's pages: from JupyterLab under `make lab`, and in the site's menu."""

import re
import runpy
from pathlib import Path

import pytest
from jupyter_server.services.contents.filemanager import FileContentsManager
from traitlets.config.loader import PyFileConfigLoader

from caplib import store
from caplib.course.lessons import find_lessons

PROJECT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def files():
    """Jupyter's file server, with the settings that `make lab` gives it."""
    (name,) = re.findall(r"jupyter lab --config (\S+)", (PROJECT / "Makefile").read_text("utf-8"))
    config = PyFileConfigLoader(str(PROJECT / name)).load_config()
    return FileContentsManager(config=config, root_dir=config.ServerApp.root_dir)


def test_jupyterlab_starts_at_the_lessons_and_does_not_list_the_solutions(files):
    listed = {entry["name"] for entry in files.get(files.preferred_dir)["content"]}
    assert listed >= {lesson.path.name for lesson in find_lessons()}
    assert (PROJECT / "notebooks" / "assignments").is_dir() and "assignments" not in listed


@pytest.mark.parametrize("lesson", find_lessons(), ids=lambda lesson: lesson.number)
def test_a_page_that_a_lesson_names_is_a_link_that_jupyterlab_can_open(files, lesson):
    cells = store.read_json(lesson.path)["cells"]
    prose = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    for target in re.findall(r"\]\(([\w./-]+\.(?:md|ipynb|pdf))[#)]", prose):
        assert files.file_exists((lesson.path.parent / target).resolve().relative_to(files.root_dir).as_posix())
    assert re.findall(r"docs/[\w-]+\.md", re.sub(r"\[[^]]*\]\([^)]*\)", "", prose)) == []


def test_the_sites_menu_has_every_page_of_the_manual_once_and_starts_with_installing():
    menu = runpy.run_path(str(PROJECT / "docs/site/menu.py"))
    pages = [f"docs/{page.stem}" for page in (PROJECT / "docs").glob("*.md")] + ["docs/site/reference"]
    named = [f"docs/{name}" for names in menu["MANUAL"].values() for name in names.split()]
    assert sorted(named) == sorted(pages)
    assert re.findall(r"^docs/.*", menu["contents"](pages), re.MULTILINE) == named and named[0] == "docs/install"
