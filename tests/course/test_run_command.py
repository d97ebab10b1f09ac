import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import nbformat
import pytest

from caplib.course import lessons
from caplib.course.needs import runnable
from caplib.util import extras

PARAMETERS = 'profile = "demo"\ndata = None\nseeds = 1\nsettings = {}'


@pytest.fixture
def course(tmp_path, monkeypatch, home):
    """Replaces the lessons by notebooks with the given cells."""

    def make(**notebooks):
        found = []
        for number, (name, cells) in enumerate(notebooks.items(), 1):
            first = nbformat.v4.new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]})
            notebook = nbformat.v4.new_notebook(cells=[first, *map(nbformat.v4.new_code_cell, cells)])
            notebook.metadata["language_info"] = {"name": "python"}
            nbformat.write(notebook, path := tmp_path / f"{number}0_{name}.ipynb")
            found.append(lessons.Lesson(path))
        monkeypatch.setattr(lessons, "find_lessons", lambda: found)

    return make


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--profile minni", 'Did you mean "mini"'),
        ("--profile mini", "--data DIR"),
        ("--profile mini --data nowhere", "nowhere does not exist"),
        ("--profile mini --data .", "caplib fetch cifar100 coco-val2017 glove"),
        ("--profile full --data .", "coco/annotations/captions_*.json"),
        ("--data .", "--profile small"),
        ("--set training.epoch=3", 'Did you mean "training.epochs"'),
        ("--set training.epochs=many", "whole number"),
        ("--set training.epochs=0", "at least 1"),
        ("--set training.learning_rate=nan", "learning_rate"),
        ("--set training.anneal=maybe", "true or false"),
        ("--set epochs", "KEY=VALUE"),
        ("--only 40 --set decoder.layers=3", "decoder.layers would change nothing"),
        ("--set decoder.width=1000000", "at most 4,096"),
        ("--seeds 0", "from 1 to"),
        ("--study peple", 'Did you mean "people"'),
        ("--only 99", "Unknown lesson"),
    ],
)
def test_mistakes_exit_2_with_the_way_out(refused, home, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    assert cause in refused("run", *arguments.split())
    assert not home.exists()


def test_weights_that_cannot_be_downloaded(demo, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-m", "caplib", "run"], env=offline, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("caplib: Cannot download the weights of HuggingFaceTB/SmolVLM-256M-Instruct")
    assert len(done.stderr.splitlines()) == 1


def test_parameters_arrive_typed_and_the_run_says_where_things_are(course, caplib, home):
    course(only=['assert (seeds, settings) == (2, {"training.anneal": False, "training.epochs": 3})'])
    code, out, _ = caplib("run", "--seeds", 2, "--set", "training.anneal=false", "training.epochs=3")
    (executed,) = home.glob("runs/demo-*/notebooks/10_only.ipynb")
    assert code == 0
    assert str(executed.parent) in out


@pytest.mark.parametrize(
    ("cell", "cause"), [("1 / 0", "ZeroDivisionError"), ("import os; os._exit(1)", "kernel stopped")]
)
def test_a_failing_notebook_stops_the_run_and_is_named_with_its_cell(course, caplib, home, cell, cause):
    course(fine=["pass"], broken=["pass", cell], later=["pass"])
    code, _, error = caplib("run")
    assert code == 1
    assert "20_broken.ipynb, cell [4]" in error
    assert cause in error
    assert sorted(path.name for path in home.glob("runs/demo/notebooks/*")) == ["10_fine.ipynb", "20_broken.ipynb"]


def test_a_users_mistake_inside_a_notebook_exits_2(course, caplib):
    course(only=["from caplib.images import load_photo; load_photo('absent.jpg')"])
    code, _, error = caplib("run")
    assert code == 2
    assert "no photo at absent.jpg" in error


def test_which_lessons_run():
    def numbers(profile, studies=(), only=()):
        return [lesson.number for lesson in lessons.select(lessons.find_lessons(), profile, studies, only)]

    assert numbers("demo") == [lesson.number for lesson in lessons.find_lessons() if lesson.number != "87"]
    assert numbers("demo", only=["87"]) == ["87"]
    assert "40" in numbers("mini") and "80" not in numbers("mini")
    assert numbers("mini", ["modern"]) == ["00", "29", "80", "84", "85", "86", "87", "88", "89", "90", "92", "95"]
    assert numbers("mini", only=["80", "20"]) == ["20", "80"]


def test_a_lesson_without_its_extra_is_skipped_or_refused(demo, refused, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    kept, message = runnable(demo, lessons.select(lessons.find_lessons(), "demo", (), ["86", "87"]))
    assert [lesson.number for lesson in kept] == ["86"] and "87 needs the transformers extra" in message
    assert '".[transformers]"' in refused("run", "--only", "87")


@pytest.mark.parametrize("lesson", lessons.find_lessons(), ids=lambda lesson: lesson.number)
def test_every_lesson_takes_the_runners_parameters(lesson):
    import papermill

    assert set(papermill.inspect_notebook(lesson.path)) >= {"profile", "data", "seeds", "settings"}


def test_a_full_disk_is_refused_before_any_lesson(demo, refused, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100e6))
    assert re.search(r"needs \d\.\d GB .* 0\.1 GB is free.*CAPLIB_HOME", refused("run"))
