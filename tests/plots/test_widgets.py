"""The figures with controls. tests/slow/test_colab.py runs this under ipywidgets 7 too."""

import base64

from uploading import upload, upload_box

from caplib import plots
from caplib.data.samples import sample_photos
from caplib.images import load_photo
from caplib.plots import widgets


def test_an_upload_redraws_the_figure_and_a_bad_one_is_named(monkeypatch):
    shown, drawn, photos = [], [], sample_photos()
    monkeypatch.setattr(widgets, "display", lambda bundle, raw: shown.append(bundle))

    def draw(file):
        drawn.append(file.read_bytes())
        return plots.panels({"Photo": load_photo(file, side=16)})

    widgets.with_upload(draw, photos["coffee"])
    button, message, picture = (box := upload_box()).children
    (bundle,) = shown
    assert bundle["application/vnd.jupyter.widget-view+json"]["model_id"] == box.model_id
    assert base64.b64decode(bundle["image/png"]) == picture.value

    upload(button, "cat.png", photos["cat"].read_bytes())
    assert drawn[-1] == photos["cat"].read_bytes() and picture.value != base64.b64decode(bundle["image/png"])
    upload(button, "<notes>.png", b"no photo")
    assert "&lt;notes&gt;.png" in message.value
    box.close()
