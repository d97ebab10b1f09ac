"""The one style, and saving that gives the same bytes every time."""

import io
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.figure import Figure

from caplib import store

WIDTH = 5.8  # inches: the text of an A4 thesis
COLOURS = sns.color_palette("colorblind")
GREY = "#6b6b6b"
MARKERS = "osD^vP"
DASHES = ("-", "--", "-.", ":")

_DPI = 200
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
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a caption with $ in it is text
    "text.usetex": False,
}


def subplots(rows: int = 1, columns: int = 1, height: float = 2.6, **options: Any) -> tuple[Figure, Any]:
    """`plt.subplots` in caplib's style, which then stays matplotlib's style. `height` is in inches."""
    sns.set_theme(context="paper", style="whitegrid", palette="colorblind", rc=_SETTINGS)
    return plt.subplots(rows, columns, figsize=(WIDTH, height), layout="constrained", **options)


def stamp(figure: Figure, profile: str) -> None:
    """Mark a figure of the demo, so that it cannot pass for a result."""
    if profile == "demo":
        above = figure.get_suptitle()
        figure.suptitle(f"DEMO PROFILE: NOT A RESULT\n{above}".strip(), color=COLOURS[3], fontsize=7.5, weight="bold")


def footnote(figure: Figure, notes: Sequence[str]) -> None:
    """Set notes under a figure, which grows to hold them. They go wherever the figure is pasted."""
    text = textwrap.fill(" ".join(notes), 135)
    figure.set_figheight(figure.get_figheight() + 0.1 * (1 + text.count("\n")))
    figure.supxlabel(text, x=0.01, ha="left", fontsize=5.5, color=GREY)


def save(figure: Figure, *stems: Path) -> None:
    """Write each stem's .png and .pdf."""
    for kind, metadata in (("png", {"Software": None}), ("pdf", {"CreationDate": None})):
        content = io.BytesIO()
        figure.savefig(content, format=kind, dpi=_DPI, metadata=metadata)
        for stem in stems:
            store.write_bytes(stem.with_name(f"{stem.name}.{kind}"), content.getvalue())


def looks_saved(file: Path) -> bool:
    """Whether a file has the marks of `save`: matplotlib's own default is to name itself in a PNG, and date a PDF."""
    content = file.read_bytes()
    if file.suffix == ".pdf":
        return b"/Creator (Matplotlib" in content and b"/CreationDate" not in content
    dots_per_metre = round(_DPI / 0.0254).to_bytes(4)
    return content[37:49] == b"pHYs" + 2 * dots_per_metre  # straight after the header, where "Software" would be


def display(figure: Figure) -> None:
    from IPython import display as notebook

    notebook.display(figure)
    plt.close(figure)
