"""Right-to-left text as it is drawn. tests/slow/test_colab.py runs this under matplotlib 3.10 too."""

import io
import warnings

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from caplib.data.samples import sample_photos
from caplib.plots import captioned, style, subplots


def shapes(figure, folder):
    """The rows and columns of each connected patch of ink, from left to right, in the picture and in the PDF."""
    figure.savefig(png := io.BytesIO(), format="png", dpi=200)
    figure.savefig(folder / "figure.pdf")
    plt.close(figure)
    style.copy_saved(folder / "figure", folder / "from_pdf")
    for file in (png, folder / "from_pdf.png"):
        patches, _ = ndimage.label(np.asarray(Image.open(file).convert("L")) < 128)
        yield sorted(ndimage.find_objects(patches), key=lambda patch: patch[1].start)


def written(text, **options):
    figure, axis = subplots()
    axis.set_axis_off()
    figure.text(0.5, 0.5, text, fontsize=40, **options)
    return figure


def height(patch):
    return patch[0].stop - patch[0].start


def test_arabic_letters_are_joined_and_the_figure_keeps_its_text(tmp_path):
    figure = written("محمد")
    assert [len(found) for found in shapes(figure, tmp_path)] == [1, 1]
    assert figure.texts[0].get_text() == "محمد"


def test_a_ticks_label_is_joined_too(tmp_path):
    figure, axis = subplots()
    axis.set(xticks=[0.5], xticklabels=["محمد"], yticks=[], frame_on=False)
    axis.tick_params(labelsize=40)
    assert [len(found) for found in shapes(figure, tmp_path)] == [1, 1]


@pytest.mark.parametrize("tall_then_short", ["اد", "לס", "\u2067اد\u2069"])
def test_the_first_letter_is_on_the_right(tmp_path, tall_then_short):
    for left, right in shapes(written(tall_then_short), tmp_path):
        assert height(right) > 1.2 * height(left)


def test_brackets_face_the_word_that_they_enclose():
    pictures = []
    for text in ("(ס)", "(o)"):
        figure = written(text)
        figure.savefig(png := io.BytesIO(), format="png")
        plt.close(figure)
        patches, _ = ndimage.label(np.asarray(Image.open(png).convert("L")) < 128)
        leftmost = min(ndimage.find_objects(patches), key=lambda patch: patch[1].start)
        pictures.append(patches[leftmost] > 0)
    assert [picture[len(picture) // 2, 1] for picture in pictures] == [True, True]  # "(" bulges to the left


def test_a_vowel_mark_is_above_its_letter(tmp_path):
    for found in shapes(written("دَ     د"), tmp_path):
        _, *right = found
        mark, letter = sorted(right, key=lambda patch: patch[0].start)
        assert letter[1].start < (mark[1].start + mark[1].stop) / 2 < letter[1].stop


def test_joined_text_ends_at_its_right_edge(tmp_path):
    for found in shapes(written("محمد محمد", ha="right"), tmp_path):
        assert found[-1][1].stop == pytest.approx(200 * style.WIDTH / 2, abs=15)


@pytest.mark.parametrize(
    ("caption", "is_hard"), [("كلب يجري (a dog)", False), ("ໝາແລ່ນ", True), ("ځ", True), ("دَ", True)]
)
def test_an_old_matplotlib_says_which_text_it_may_draw_wrongly(caption, is_hard):
    with warnings.catch_warnings(record=True, action="always") as notes:
        figure = captioned([("", sample_photos()["cat"], [caption])])
        figure.savefig(io.BytesIO())
    plt.close(figure)
    expected = is_hard and matplotlib.__version_info__ < (3, 11)
    assert any("matplotlib>=3.11" in str(note.message) for note in notes) == expected
    assert ("matplotlib>=3.11" in figure.get_supxlabel()) == expected
