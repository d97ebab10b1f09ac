"""A lesson uses real data if it is there, and otherwise says how to get it."""

import pytest

from caplib import store
from caplib.course.profiles import choose_profile
from caplib.errors import CaplibError

PEOPLE = ("coco/annotations/captions_val2017.json", "vectors/glove.6B.50d.txt")


def fetched(*files):
    for file in files:
        store.write_bytes(store.data_home() / file, b"")


def test_without_data_a_lesson_draws_scenes_and_names_the_command_in_one_line(home, capsys):
    assert choose_profile("20", "auto") == "demo"
    (line,) = capsys.readouterr().out.splitlines()
    assert "`caplib fetch core`" in line


def test_each_lesson_is_real_once_all_its_own_data_is_there(home, capsys):
    fetched(PEOPLE[0])
    assert choose_profile("20", "auto") == "demo"
    fetched(*PEOPLE)
    assert (choose_profile("20", "auto"), choose_profile("29", "auto")) == ("small", "demo")
    fetched("flickr8k/Flickr8k_text/Flickr8k.token.txt")
    assert (choose_profile("29", "auto"), choose_profile("70", "auto")) == ("small", "demo")
    assert "`caplib fetch flickr8k-arabic`" in capsys.readouterr().out.splitlines()[-1]


def test_a_chosen_profile_or_folder_is_obeyed(home, tmp_path):
    assert choose_profile("20", "auto", tmp_path) == "small"
    fetched(*PEOPLE)
    assert [choose_profile("20", profile) for profile in ("demo", "mini")] == ["demo", "mini"]


@pytest.mark.parametrize(("profile", "data", "cause"), [("smal", None, "small"), ("auto", "nowhere", "does not exist")])
def test_a_mistake_is_refused_and_never_falls_back_to_drawn_scenes(home, capsys, profile, data, cause):
    with pytest.raises(CaplibError, match=cause):
        choose_profile("20", profile, data)
    assert capsys.readouterr().out == ""
