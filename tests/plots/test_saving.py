"""Saved figures are small, and still show what was drawn."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader

from caplib import plots
from caplib.data.samples import sample_photos
from caplib.images import load_photo
from caplib.plots import style


def chart():
    figure, axis = plots.subplots()
    axis.plot(np.random.default_rng(0).normal(size=(20, 4)), marker="o")
    return figure


def photos():
    return plots.panels({name: load_photo(sample_photos()[name]) for name in ("astronaut", "rocket")}, columns=2)


def as_matplotlib_saves(figure, kind):
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=style.PRINT_DPI if kind == "pdf" else 200)
    return content


def pixels(file):
    with Image.open(file) as picture:
        return np.asarray(picture.convert("RGB"), int)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize(("draw", "largest_share", "largest_error"), [(chart, 0.5, 64), (photos, 0.8, 2)])
def test_a_png_is_smaller_and_looks_the_same(tmp_path, draw, largest_share, largest_error):
    style.save(draw(), tmp_path / "figure")
    original = as_matplotlib_saves(draw(), "png")
    assert (tmp_path / "figure.png").stat().st_size < largest_share * original.tell()
    errors = np.abs(pixels(tmp_path / "figure.png") - pixels(original))
    assert errors.mean() < 1 and errors.max() <= largest_error
    assert style.looks_saved(tmp_path / "figure.png")


def test_a_pdf_compresses_photos_and_keeps_its_text_and_sharp_pictures(tmp_path):
    figure = plots.panels({"Photo": load_photo(sample_photos()["cat"], None), "Grid": np.eye(8)}, columns=2)
    style.save(figure, tmp_path / "figure")
    original = as_matplotlib_saves(figure, "pdf")
    assert (tmp_path / "figure.pdf").stat().st_size < 0.4 * original.tell()
    page = PdfReader(tmp_path / "figure.pdf").pages[0]
    assert page.extract_text().split() == ["Photo", "Grid"]
    photo, grid = (np.asarray(each.image.convert("RGB")) for each in page.images)
    assert photo.std() > 20 and set(np.unique(grid)) == {0, 255}
    assert style.looks_saved(tmp_path / "figure.pdf")


def test_a_figure_kept_only_as_a_pdf_gets_its_png_again(tmp_path):
    style.save(photos(), tmp_path / "kept")
    wanted = pixels(tmp_path / "kept.png")
    (tmp_path / "kept.png").unlink()
    style.copy_saved(tmp_path / "kept", tmp_path / "copy")
    found = pixels(tmp_path / "copy.png")
    assert found.shape[1] == wanted.shape[1] and abs(len(found) - len(wanted)) <= 1
    assert np.abs(found[:600] - wanted[:600]).mean() < 8
    assert style.looks_saved(tmp_path / "copy.png")
