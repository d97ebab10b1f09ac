import warnings

import matplotlib.pyplot as plt
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from PIL import Image
from pypdf import PdfReader

from caplib.errors import InputWarning
from caplib.plots import captioned, fonts, style


@pytest.fixture
def installed(monkeypatch):
    """The font files of a machine that has none. A test may add to them."""
    files = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: files)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    yield files
    plt.close("all")


def square_font(path, characters):
    """A real font in which each character is a filled square."""
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((100, 0))
    for corner in ((100, 800), (900, 800), (900, 0)):
        pen.lineTo(corner)
    pen.closePath()
    builder.setupGlyphOrder([".notdef", "square"])
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "square"))
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (1000, 0), "square": (1000, 100)})
    builder.setupHorizontalHeader(ascent=900, descent=-100)
    builder.setupNameTable({"familyName": path.stem, "styleName": "Regular", "psName": path.stem})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


def gallery(tmp_path, caption):
    Image.new("RGB", (40, 40), "teal").save(tmp_path / "photo.png")
    figure = captioned([("photo", tmp_path / "photo.png", [caption])])
    style.save(figure, tmp_path / "gallery")
    return figure, figure.axes[3].texts


@pytest.mark.parametrize(("caption", "font"), [("一只狗", "Noto Sans CJK"), ("कुत्ता", "Noto Sans Devanagari")])
def test_a_missing_font_is_named_in_one_note_and_in_the_figure(installed, tmp_path, caption, font):
    with pytest.warns(InputWarning, match=font) as caught:
        figure, _ = gallery(tmp_path, caption)
    assert [note.category for note in caught].count(InputWarning) == 1
    assert font in " ".join(figure.get_supxlabel().split())


def test_a_newly_installed_font_is_used_and_unspaced_text_stays_in_its_column(installed, tmp_path):
    (tmp_path / "broken.ttf").write_bytes(b"not a font")
    installed += [square_font(tmp_path / "Squares.ttf", "狗跑。"), str(tmp_path / "broken.ttf")]
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", DeprecationWarning)  # Pillow 11.3 has one for matplotlib 3.10
        figure, lines = gallery(tmp_path, caption := "狗跑。" * 15)
    assert b"Squares" in (tmp_path / "gallery.pdf").read_bytes()
    assert "".join(line.get_text() for line in lines) == caption
    assert len(lines) > 1
    assert not any(line.get_text().startswith("。") for line in lines)
    assert all(line.get_window_extent().width < figure.bbox.width / 3 for line in lines)


def test_a_pdf_with_an_installed_chinese_font_reads_as_its_caption(tmp_path):
    if fonts.fonts_for([caption := "一只狗在跑"]).missing:
        pytest.skip("needs a Chinese font")
    plt.close(gallery(tmp_path, caption)[0])
    assert caption in PdfReader(tmp_path / "gallery.pdf").pages[0].extract_text().replace(" ", "")


def test_every_line_of_a_right_to_left_caption_is_set_from_the_right(installed, tmp_path):
    _, lines = gallery(tmp_path, "Model: " + "כלב רץ על הדשא " * 3 + "Volkswagen Transporter")
    assert len(lines) > 1
    assert {line.get_horizontalalignment() for line in lines} == {"right"}


def test_a_long_word_is_broken_and_a_long_caption_is_cut(installed, tmp_path):
    figure, lines = gallery(tmp_path, "W" * 300)
    assert len(lines) == 4
    assert lines[-1].get_text().endswith("…")
    assert all(line.get_window_extent().width < figure.bbox.width / 3 for line in lines)
