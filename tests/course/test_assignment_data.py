"""Which photos an assignment trains on."""

import re

import pytest
from assignment_cells import NOTEBOOKS, cells_of, code_of

from caplib import store
from caplib.config import AttentionConfig, MergeConfig, TransformerConfig
from caplib.course import profiles
from caplib.course.assignments import MARKING, SCENES, choose_data
from caplib.course.lessons import find_lessons
from caplib.course.needs import needs_on_real_data
from caplib.encoders.specs import View, encoder_spec

# The decoders for whose features each assignment asks.
DECODERS = {
    1: [MergeConfig()],
    2: [MergeConfig()],
    3: [AttentionConfig(side=4), TransformerConfig(side=4)],
    4: [MergeConfig()],
    5: [MergeConfig(), AttentionConfig(side=4)],
}


@pytest.fixture(autouse=True)
def empty_home(monkeypatch, tmp_path):
    monkeypatch.setenv("CAPLIB_HOME", str(tmp_path))


@pytest.fixture
def fetched(monkeypatch):
    store.data_home().mkdir()
    monkeypatch.setattr(profiles, "holds", lambda folder, name: True)


def lesson_of(number):
    return re.search(r'choose_data\("(\d+)", profile, data\)', code_of(number, without=())[f"a{number}-set-up"])[1]


@pytest.mark.parametrize("lesson", ["40", "84"])
def test_without_real_data_one_line_says_how_to_get_it(lesson, capsys):
    workspace, experiment = choose_data(lesson)
    (line,) = capsys.readouterr().out.splitlines()
    assert (workspace.profile, experiment) == ("demo", SCENES) and "`caplib fetch core`" in line


@pytest.mark.parametrize("number", NOTEBOOKS)
def test_with_real_data_it_needs_only_features_that_a_core_lesson_has_cached(number, fetched):
    (lesson,) = (each for each in find_lessons() if each.number == lesson_of(number))
    workspace, mine = choose_data(lesson.number)
    assert workspace.profile == "small" and lesson.core
    assert f"features of lesson {lesson.number}" in "".join(cells_of(number)[0]["source"])
    encoded = [each for each in needs_on_real_data([lesson]).encoded if not each.fine_tuned]
    same_photos = [each for each in encoded if each.corpus == mine.corpus == "flickr8k"]  # it has only one split
    same_photos += [each for each in encoded if (each.corpus, each.split) == (mine.corpus, mine.split)]
    wanted = {View.for_decoder(encoder_spec(mine.encoder), decoder).key for decoder in DECODERS[number]}
    assert wanted <= {View.of(each).key for each in same_photos}


@pytest.mark.parametrize("choice", [("auto", None), ("small", "a folder on the student's laptop")])
def test_marking_uses_the_drawn_scenes_whatever_was_fetched_or_chosen(choice, fetched, monkeypatch):
    monkeypatch.setenv(MARKING, "1")
    workspace, experiment = choose_data("84", *choice)
    assert (workspace.profile, experiment) == ("demo", SCENES)
