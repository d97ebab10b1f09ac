"""The one style, and saving that gives small files with the same bytes every time."""

import functools
import io
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
import typst
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatterMathtext, NullFormatter
from PIL import Image, ImageChops
from pypdf import PdfWriter

from caplib import store
from caplib.plots import fonts, shaping

__all__ = ["DASHES", "MARKERS", "subplots", "use_style"]

WIDTH = 5.8  # inches: the text of an A4 thesis
COLOURS = sns.color_palette("colorblind")
GREY = "#6b6b6b"
#: Marker shapes, one for each series, so that a figure can be read without its colours.
MARKERS = "osD^vP"
#: Line styles, one for each series.
DASHES = ("-", "--", "-.", ":")
VERBATIM = "verbatim"  # the id of an axis whose labels are data, and so are never translated

_Arguments = ParamSpec("_Arguments")
_DPI = 200
PRINT_DPI = 300  # of the photos in a PDF
_NOTE_LINE = 0.1  # inches
_TRUETYPE, _OUTLINES = 42, 3  # how a PDF holds its fonts
_SETTINGS = {
    "font.family": "DejaVu Sans",  # comes with matplotlib, and has Arabic
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.labelsize": 8,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "legend.fontsize": 7.5,
    "legend.title_fontsize": 7.5,
    "legend.frameon": False,
    "grid.color": "#e6e6e6",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.dpi": 130,
    "pdf.fonttype": _TRUETYPE,
    "text.parse_math": False,  # a caption with $ in it is text
    "text.usetex": False,
}
_THEME: dict[Any, Any] = {
    **sns.plotting_context("paper"),
    **sns.axes_style("whitegrid"),
    "axes.prop_cycle": plt.cycler(color=COLOURS),
    **_SETTINGS,
}
# Each of the 256 levels of a colour channel, rounded to the nearest of 64. None moves by more than 2.
_SIX_BITS = [round(round(level * 63 / 255) * 255 / 63) for level in range(256)]
_VISIBLE_ERROR = 4  # levels of a colour channel
_SHARE_OF_ERRORS = 0.03  # of the pixels. The smoothed edges of lines and letters are fewer than this
_JPEG = {"quality": 85, "subsampling": 0}


def use_style() -> None:
    """Make caplib's style that of every later figure. Lessons call this once; caplib's own figures do not need it.

    >>> with plt.rc_context():
    ...     use_style()
    ...     plt.rcParams["font.size"]
    8.0
    """
    plt.rcParams.update(_THEME)


@contextmanager
def _in_style(pdf_font_type: int = _TRUETYPE) -> Iterator[None]:
    """Unlike `plt.rc_context`, this keeps what a notebook's backend sets when the first figure loads it."""
    before = {key: plt.rcParams[key] for key in _THEME}
    use_style()
    plt.rcParams["pdf.fonttype"] = pdf_font_type
    try:
        yield
    finally:
        plt.rcParams.update(before)


class StyledFigure(Figure):
    """matplotlib reads some settings only as it draws or saves, which may be long after a figure was made."""

    pdf_font_type = _TRUETYPE

    def draw(self, renderer: Any) -> None:
        for axes in self.axes:
            for axis in (axes.xaxis, axes.yaxis):
                if isinstance(axis.get_major_formatter(), LogFormatterMathtext):  # whose dollar signs would be printed
                    axis.set_major_formatter("{x:,g}")
                    axis.set_minor_formatter(NullFormatter())
        with _in_style(self.pdf_font_type), shaping.shaped_text(renderer):
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _in_style(self.pdf_font_type):
            super().savefig(*arguments, **options)


def styled(draw: Callable[_Arguments, Figure]) -> Callable[_Arguments, Figure]:
    """For a function that makes a figure: it draws in caplib's style, and its text gets fonts for any script."""

    @functools.wraps(draw)
    def in_style(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Figure:
        with _in_style():
            figure = draw(*arguments, **options)
            files = fonts.set_fonts(figure).files
        if isinstance(figure, StyledFigure) and any(file.suffix.lower() != ".ttf" for file in files):
            figure.pdf_font_type = _OUTLINES  # or matplotlib labels OpenType as TrueType, which is not valid PDF
        return figure

    return in_style


@_in_style()
def subplots(rows: int = 1, columns: int = 1, height: float = 2.6, **options: Any) -> tuple[Figure, Any]:
    """`plt.subplots` in caplib's style, as wide as a thesis's text. `height` is in inches.

    Lines and legends that you add take their sizes from matplotlib's settings, which `use_style` makes caplib's.

    >>> figure, (left, right) = subplots(1, 2, height=2)
    >>> figure.get_size_inches().tolist()
    [5.8, 2.0]
    """
    options = {"figsize": (WIDTH, height), "layout": "constrained", "FigureClass": StyledFigure, **options}
    return plt.subplots(rows, columns, **options)


@_in_style()
def stamp(figure: Figure, profile: str) -> None:
    """Label a figure of the demo, so that it cannot pass for a result."""
    if profile == "demo":
        above = figure.get_suptitle()
        figure.suptitle(f"DEMO PROFILE: NOT A RESULT\n{above}".strip(), color=COLOURS[3], fontsize=7.5, weight="bold")


@_in_style()
def footnote(figure: Figure, notes: Sequence[str]) -> None:
    """Set notes under a figure, which grows to hold them. They go wherever the figure is pasted."""
    text = textwrap.fill(" ".join(notes), 135, break_on_hyphens=False)
    figure.set_figheight(figure.get_figheight() + _NOTE_LINE * len(text.splitlines()))
    figure.supxlabel(text, x=0.01, ha="left", fontsize=5.5, color=GREY)


def remove_footnote(figure: Figure) -> None:
    if text := figure.get_supxlabel():
        figure.set_figheight(figure.get_figheight() - _NOTE_LINE * len(text.splitlines()))
        figure.supxlabel("")


@_in_style()
def save(figure: Figure, *stems: Path) -> None:
    """Write each stem's .png and .pdf."""
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=_DPI)
    figure.savefig(pdf, format="pdf", dpi=PRINT_DPI, metadata={"CreationDate": None})
    files = {"png": compress_png(png.getvalue(), _DPI), "pdf": compress_pdf(pdf.getvalue())}
    for stem in stems:
        for suffix, content in files.items():
            store.write_bytes(stem.with_name(f"{stem.name}.{suffix}"), content)


def copy_saved(source: Path, target: Path) -> None:
    """Copy a figure's .pdf and .png from one stem to another. Where only the PDF was kept, the PNG is made from it."""
    pdf, png = source.with_suffix(".pdf"), source.with_suffix(".png")
    store.write_bytes(target.with_suffix(".pdf"), pdf.read_bytes())
    store.write_bytes(target.with_suffix(".png"), png.read_bytes() if png.exists() else rasterized(pdf.read_bytes()))


def rasterized(pdf: bytes, dpi: int = _DPI) -> bytes:
    """A figure's PDF as a PNG."""
    page = b'#set page(width: auto, height: auto, margin: 0pt)\n#image("figure.pdf")'
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "figure.pdf").write_bytes(pdf)
        options: dict[str, Any] = {"root": folder, "ignore_system_fonts": True}
        png = typst.compile(page, format="png", ppi=dpi, **options)
    return compress_png(png, dpi)


def looks_saved(file: Path) -> bool:
    """Whether a file looks as `save` leaves it: matplotlib's own default is to name itself in a PNG, and date a PDF."""
    content = file.read_bytes()
    if file.suffix == ".pdf":
        return b"/Creator (Matplotlib" in content and b"/CreationDate" not in content
    dots_per_metre = round(_DPI / 0.0254).to_bytes(4)
    chunks = content[33:]  # after the header, where "Software" would be. A chunk starts with its length and its name
    if chunks[4:8] == b"PLTE":
        chunks = chunks[12 + int.from_bytes(chunks[:4]) :]
    return chunks[4:16] == b"pHYs" + 2 * dots_per_metre


def display(figure: Figure) -> None:
    from IPython import display as notebook

    notebook.display(figure)
    plt.close(figure)


def compress_png(png: bytes, dpi: int) -> bytes:
    """Charts and grey photos get a palette of 256 colours. Colour photos do not, since it would show as bands."""
    picture = Image.open(io.BytesIO(png)).convert("RGB").point(3 * _SIX_BITS)
    paletted = picture.quantize(256)
    errors = np.asarray(ImageChops.difference(picture, paletted.convert("RGB"))).max(axis=-1)
    if np.mean(errors > _VISIBLE_ERROR) < _SHARE_OF_ERRORS:
        picture = paletted
    content = io.BytesIO()
    picture.save(content, "png", dpi=(dpi, dpi))
    return content.getvalue()


def compress_pdf(pdf: bytes) -> bytes:
    """Store the photos in a figure as JPEG. Text, lines and pictures with sharp edges stay as they are."""
    document = PdfWriter(clone_from=io.BytesIO(pdf))
    photos = [each for each in document.pages[0].images if each.image and _is_photo(each.image)]
    if not photos:
        return pdf
    for photo in photos:
        assert photo.image is not None
        photo.replace(photo.image.convert("RGB"), **_JPEG)
    content = io.BytesIO()
    document.write(content)
    return content.getvalue()


def _is_photo(picture: Image.Image) -> bool:
    """Whether JPEG halves its size. That is true of photos, and not of edge maps or of grids of plain cells."""
    if picture.has_transparency_data:
        return False
    lossless, lossy = io.BytesIO(), io.BytesIO()
    picture.save(lossless, "png")
    picture.convert("RGB").save(lossy, "jpeg", **_JPEG)
    return 2 * lossy.tell() < lossless.tell()
