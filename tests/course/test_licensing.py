"""No notebook holds a data set's photo or reference caption, and the check for that finds them."""

import base64
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from caplib import plots, store
from caplib.data.samples import sample_photos
from caplib.errors import CaplibError
from tools import licensing
from tools.store_outputs import store_outputs

PROJECT = Path(__file__).parents[2]
NOTEBOOKS = sorted([*PROJECT.glob("notebooks/*.ipynb"), *PROJECT.glob("notebooks/assignments/*.ipynb")])
REFERENCE = "Seven purple llamas juggle a teapot beside the lighthouse ."


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "data" / "flickr8k" / "Flickr8k_text").mkdir(parents=True)
    (folder / "Flickr8k.token.txt").write_text(f"one.jpg#0\t{REFERENCE}\n", "utf-8")
    return tmp_path / "data"


def printed(text):
    return {"output_type": "stream", "name": "stdout", "text": [text]}


def shown(figure):
    figure.savefig(content := io.BytesIO(), format="png")
    return {"output_type": "display_data", "data": {"image/png": base64.b64encode(content.getvalue()).decode()}}


def stored(tmp_path, data, output, tags=(), source=""):
    """The outputs that a lesson of one cell gets from a run that gave `output`."""
    cell = {"id": "a", "cell_type": "code", "metadata": {"tags": list(tags)}, "source": [source], "outputs": []}
    store.write_json(tmp_path / "lesson.ipynb", {"cells": [cell]})
    store.write_json(tmp_path / "ran.ipynb", {"cells": [cell | {"outputs": [output]}]})
    store_outputs(tmp_path / "ran.ipynb", tmp_path / "lesson.ipynb", data)
    return store.read_json(tmp_path / "lesson.ipynb")["cells"][0]["outputs"]


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_no_notebook_has_an_undeclared_photo_or_the_output_of_a_data_set_cell(notebook):
    assert list(licensing.faults(store.read_json(notebook), set())) == []


def test_no_notebook_has_a_reference_caption(real_data):
    references = licensing.reference_captions(real_data)
    assert len(references) > 10_000
    assert [fault for path in NOTEBOOKS for fault in licensing.faults(store.read_json(path), references)] == []


@pytest.mark.parametrize("name", sample_photos())
@pytest.mark.parametrize("side", [32, 224])
def test_a_small_photo_in_a_figure_is_stored_only_if_it_is_declared_open(tmp_path, data, name, side):
    photo = np.asarray(Image.open(sample_photos()[name]).convert("RGB").resize((side, side)))
    output = shown(plots.panels({name: photo}, columns=5))
    with pytest.raises(CaplibError, match="Cell 0 may show a photo"):
        stored(tmp_path, data, output)
    assert store.read_json(tmp_path / "lesson.ipynb")["cells"][0]["outputs"] == []
    assert "data" in stored(tmp_path, data, output, ["open-pictures"])[0]
    with pytest.raises(CaplibError, match="reads photos of the data set"):
        stored(tmp_path, data, output, ["open-pictures"], "show(corpus.test[0].photo)")


def test_a_chart_needs_no_tag(tmp_path, data):
    figure, axis = plots.subplots()
    axis.bar(range(3), [3, 1, 2])
    assert "data" in stored(tmp_path, data, shown(figure))[0]


@pytest.mark.parametrize(
    "text", [f"True: {REFERENCE}", "['seven', 'purple', 'llamas', 'juggle', 'teapot', 'beside', 'the', 'lighthouse']"]
)
def test_a_reference_is_refused_even_as_tokens_and_a_data_set_cell_gets_a_notice(tmp_path, data, text):
    with pytest.raises(CaplibError, match="reference caption"):
        stored(tmp_path, data, printed(text))
    assert stored(tmp_path, data, printed(text), ["data-set"]) == [licensing.NOTICE]


def test_the_data_folders_path_is_not_stored(tmp_path, data):
    assert stored(tmp_path, data, printed(f"{data.resolve()}/coco")) == [printed("~/.caplib/data/coco")]
