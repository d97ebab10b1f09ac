"""What `caplib serve` decides without Gradio. The page itself is tested in tests/slow/test_serve.py."""

import os
import shutil
import sys
from types import SimpleNamespace

import pytest

from caplib.cli import serve
from caplib.config import SearchConfig
from caplib.folders.model import pretrained_folder
from caplib.inference.captions import ScoredCaption
from caplib.serve.models import Model, find_models


def test_without_gradio_it_names_the_extra(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "gradio", None)
    assert "caplib serve needs the serve extra" in refused("serve")


@pytest.mark.parametrize("port", ["-1", "65536", "http"])
def test_a_wrong_port_is_refused(refused, port):
    assert f'"{port}" is not a port' in refused("serve", "--port", port)


def test_an_unknown_model_is_refused_before_gradio_loads(refused, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr("caplib.util.extras.is_installed", lambda extra: True)
    monkeypatch.setitem(sys.modules, "caplib.serve.server", None)
    assert "nowhere" in refused("serve", "en", "nowhere")


def test_a_model_is_shown_once_and_by_its_path_only_if_its_name_is_taken(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in ("a/model", "b/model", "b/other"):
        shutil.copytree(pretrained_folder("ar"), path)
    names = ["en", "a/model", "b/model", "en", "./a/model", "b/other"]
    assert list(find_models(names)) == ["en", "a/model", "b/model", "other"]


@pytest.mark.parametrize(
    ("search", "asked", "shown"),
    [
        (SearchConfig(beams=3), [3], ["usual", "second", "third"]),
        (SearchConfig(beams=20), [5], ["usual", "second", "third"]),
        (SearchConfig(beams=1), [1, 3], ["usual", "better", "second"]),
        (SearchConfig(temperature=1), [1, 3], ["usual", "better", "second"]),
    ],
)
def test_the_first_caption_is_that_of_the_models_own_search(search, asked, shown):
    counts = []

    def best_captions(photos, n):
        counts.append(n)
        is_wider = n > (1 if search.temperature else search.beams)
        found = ["better", "usual", "second"] if is_wider else ["usual", "second", "third"]
        return [[ScoredCaption(caption, -1) for caption in found[:n]]]

    model = Model("mine", SimpleNamespace(search=search), SimpleNamespace(best_captions=best_captions))
    assert [each.caption for each in model.captions("photo")] == shown and counts == asked


@pytest.mark.parametrize(
    ("at_terminal", "display", "opens"), [(True, ":0", True), (False, ":0", False), (True, "", False)]
)
def test_a_browser_opens_only_for_a_person_at_a_desktop(monkeypatch, at_terminal, display, opens):
    stream = SimpleNamespace(isatty=lambda: at_terminal)
    monkeypatch.setattr(serve, "sys", SimpleNamespace(platform="linux", stdin=stream, stdout=stream))
    monkeypatch.setattr(serve, "os", SimpleNamespace(environ={"DISPLAY": display}))
    assert serve._person_at_desktop() == opens
