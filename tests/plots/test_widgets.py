"""The figures with controls. tests/slow/test_colab.py runs this under ipywidgets 7 too."""

import base64
import copy
import gc
import io
import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import ipywidgets
import nbclient
import nbformat
import numpy as np
import pytest
from PIL import Image
from uploading import upload, upload_box

from caplib import plots
from caplib.data.samples import sample_photos
from caplib.errors import CaplibError
from caplib.images import load_photo
from caplib.lab import server as jupyter
from caplib.plots import widgets

MAGENTA = (255, 0, 255)


@pytest.fixture
def outputs(monkeypatch):
    """What the widgets display, as a notebook holds it."""
    shown = []
    monkeypatch.setattr(
        widgets, "display", lambda data, raw, metadata: shown.append({"data": data, "metadata": metadata})
    )
    yield shown
    for box in [each for each in gc.get_objects() if type(each) is ipywidgets.VBox]:
        box.close()


def draw(file):
    return plots.panels({"Photo": load_photo(file, side=16)})


def has_magenta(png):
    return (np.array(Image.open(io.BytesIO(png)).convert("RGB")) == MAGENTA).all(axis=2).any()


def test_an_upload_redraws_the_figure_and_a_bad_one_is_named(outputs):
    photos = sample_photos()
    mine = widgets.with_upload(draw, photos["coffee"])
    button, message, picture = (box := upload_box()).children
    bundle = outputs[0]["data"]
    assert bundle[jupyter.WIDGET]["model_id"] == box.model_id
    assert base64.b64decode(bundle["image/png"]) == picture.value
    assert Path(mine) == photos["coffee"]

    upload(button, "cat.png", photos["cat"].read_bytes())
    assert picture.value != base64.b64decode(bundle["image/png"])
    upload(button, "<notes>.png", b"no photo")
    assert "&lt;notes&gt;.png" in message.value
    assert (load_photo(mine) == load_photo(photos["cat"])).all()  # later cells get the last good photo


def test_an_upload_shows_that_work_is_going_on_until_the_picture_is_ready(outputs):
    said = []

    def watched(file):
        said.extend(upload_box().children[1].value for _ in outputs)
        return draw(file)

    widgets.with_upload(watched, sample_photos()["coffee"])
    button, message, _ = upload_box().children
    upload(button, "cat.png", sample_photos()["cat"].read_bytes())
    assert len(said) == 1 and "Working" in said[0] and "Working" not in message.value


def test_a_photo_of_ones_own_is_on_the_screen_and_not_in_the_output(outputs, tmp_path):
    Image.new("RGB", (64, 48), MAGENTA).save(tmp_path / "mine.png")
    widgets.with_upload(draw, str(tmp_path / "mine.png"))
    assert has_magenta(upload_box().children[2].value)
    assert not has_magenta(base64.b64decode(outputs[0]["data"]["image/png"])) and "mine" not in str(
        outputs[0]["data"]["text/plain"]
    )


def test_a_notebook_that_a_program_runs_holds_no_photo_of_ones_own(tmp_path):
    Image.new("RGB", (64, 48), MAGENTA).save(tmp_path / "mine.png")
    code = "from caplib import plots\nfrom caplib.plots.widgets import with_upload\n"
    code += "with_upload(lambda photo: plots.captioned([('Yours', photo, ['a wall'])]), 'mine.png')"
    notebook = nbclient.execute(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), cwd=tmp_path)
    pictures = re.findall(r"iVBORw0KGgo[\w+/=]+", saved := json.dumps(notebook))  # every PNG begins so
    assert len(pictures) == 2 and not any(has_magenta(base64.b64decode(picture)) for picture in pictures)
    assert str(tmp_path) not in saved


def test_saving_leaves_out_the_state_of_our_widgets(outputs):
    widgets.with_upload(draw, sample_photos()["cat"])
    box = upload_box()
    states = {each.model_id: {"state": each.get_state()} for each in (box, *box.children)} | {"other": {"state": {}}}
    notebook = {"cells": [], "metadata": {"widgets": {jupyter.WIDGET_STATE: {"state": states}}}}
    jupyter.save_widgets_as_pictures({"type": "notebook", "content": notebook})
    assert list(states) == ["other"]


def test_a_wrong_first_photo_stops_the_cell(outputs):
    with pytest.raises(CaplibError, match="no photo at absent"):
        widgets.with_upload(draw, "absent.jpg")
    assert outputs == []


def test_a_fault_in_a_students_function_is_shown(outputs):
    slider = ipywidgets.IntSlider(1)
    widgets.explore(lambda n: draw(sample_photos()[{1: "cat"}[n]]), n=slider)
    (box,) = (each for each in gc.get_objects() if type(each) is ipywidgets.VBox and slider in each.children)
    with pytest.raises(KeyError):
        slider.value = 2
    assert box.children[1].value == "KeyError: 2"


@pytest.mark.parametrize(
    ("chosen", "warning"), [({}, ""), ({"websocket_max_message_size": 20 * 2**20}, "over 20 MB"), (None, "over 10 MB")]
)
def test_the_server_takes_large_photos_or_else_the_button_warns(outputs, monkeypatch, chosen, warning):
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k != jupyter.UPLOAD_LIMIT})
    if chosen is not None:  # or else the server is one without caplib
        files = SimpleNamespace(register_pre_save_hook=lambda _: None)
        application = SimpleNamespace(settings=chosen, add_handlers=lambda *_: None)
        server = SimpleNamespace(web_app=application, max_body_size=2**29, contents_manager=files, base_url="/")
        jupyter._load_jupyter_server_extension(server)
    widgets.with_upload(draw, sample_photos()["cat"])
    said = upload_box().children[1].value
    assert warning in said and bool(said) == bool(warning)


def test_saving_keeps_our_picture_and_leaves_other_widgets_alone(outputs):
    widgets.with_upload(draw, sample_photos()["cat"])
    other = {"data": {jupyter.WIDGET: {}, "image/png": ""}, "metadata": {}}
    cells = [{"cell_type": "markdown"}, {"outputs": [*outputs, copy.deepcopy(other), {"text": "printed"}]}]
    jupyter.save_widgets_as_pictures({"type": "notebook", "content": {"cells": cells}}, path="a.ipynb")
    jupyter.save_widgets_as_pictures({"type": "file", "content": "some text"}, path="a.txt")
    assert set(outputs[0]["data"]) == {"image/png", "text/plain"}
    assert cells[1]["outputs"][1] == other
