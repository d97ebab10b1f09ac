"""Diagrams of whole networks, labelled from an experiment's settings."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from caplib.encoders.families import TunedPart
from caplib.encoders.specs import encoder_spec, encoder_title
from caplib.plots.diagrams.canvas import FILLS, Canvas
from caplib.plots.style import GREY, WIDTH, styled, subplots

Boxes = dict[tuple[float, float], tuple[str, str]]  # text and kind, by column and row
_LEGEND = {"Data": "Data", "Fixed": "Frozen", "Trained": "Trained"}
_ROW = 0.76  # inches, for one system


@styled
def merge_model(settings: Mapping[str, Any]) -> Figure:
    """The merge decoder's layers, from an experiment's settings as its results keep them.

    >>> decoder = {"width": 128, "word_dropout": 0.5, "train_words": False}
    >>> figure = merge_model({"encoder": "vgg16", "decoder": decoder})
    >>> "LSTM 128" in [text.get_text() for text in figure.axes[0].texts]
    True
    """
    decoder, encoder = settings["decoder"], _short(encoder_title(settings["encoder"]))
    width = decoder["width"]
    photo: Boxes = {(0, 1): ("Photo", "Data"), (1, 1): (f"{encoder}\nfeatures", "Fixed")}
    photo[2, 1] = (f"Dense {width}\nReLU", "Trained")
    words: Boxes = {(0, 0): ("Words\nso far", "Data")}
    words[1, 0] = (
        f"Word vectors\ndropout {decoder['word_dropout']:g}",
        "Trained" if decoder["train_words"] else "Fixed",
    )
    words[2, 0] = (f"LSTM {width}", "Trained")
    merged: Boxes = {(3, 0.5): ("Add", "Fixed"), (4, 0.5): (f"Dense {width}\nReLU", "Trained")}
    merged[5, 0.5] = ("Softmax:\nnext word", "Trained")
    return _flow({**photo, **words, **merged}, [[*photo, *merged], [*words, (3, 0.5)]])


@styled
def encoders(settings: Mapping[str, Any], tuned_part: Mapping[str, Any] | None = None) -> Figure:
    """The plain and the fine-tuned encoder, from an experiment's settings as its results keep them.

    With the `tuned_part` of a result, it needs none of the encoder's files.

    >>> figure = encoders({"encoder": "resnet50", "finetune": {"width": 1024}})
    >>> figure.axes[0].texts[1].get_text().split()[0]
    'ResNet-50'
    """
    name, width = encoder_title(settings["encoder"]), settings["finetune"]["width"]
    parts = TunedPart(**tuned_part) if tuned_part else encoder_spec(settings["encoder"]).architecture.tuning
    last = textwrap.fill(parts.trained.capitalize() or "No further layers", 12)
    trunk: Boxes = {(0, 0.5): ("Photo", "Data"), (1, 0.5): (f"{_short(name)}\n{parts.frozen}", "Fixed")}
    plain: Boxes = {(2, 1): (last, "Fixed")}
    if parts.replaced:
        plain[3, 1] = (f"ImageNet's\n{parts.replaced}", "Fixed")
    plain[4, 1] = ("Plain\nfeatures", "Data")
    tuned: Boxes = {
        (2, 0): (last, "Trained" if parts.trained else "Fixed"),
        (3, 0): (f"2 new layers\n{width:,} wide", "Trained"),
    }
    tuned |= {(4, 0): ("Fine-tuned\nfeatures", "Data"), (5, 0): ("Softmax:\n5 classes", "Trained")}
    return _flow({**trunk, **plain, **tuned}, [[*trunk, *plain], [(1, 0.5), *tuned]])


@styled
def systems(parts: Mapping[str, Sequence[tuple[str, str]]], meanings: Mapping[str, str]) -> Figure:
    """A row for each system, from the photo through its parts to the caption.

    A part is its name and its kind of box. `meanings` says in the legend what each kind stands for.

    >>> figure = systems({"Mine": [("ResNet-50", "Fixed"), ("LSTM", "Trained")]}, {"Fixed": "Frozen"})
    >>> [text.get_text() for text in figure.axes[0].texts]
    ['Mine', 'Photo', 'ResNet-50', 'LSTM', 'Caption']
    """
    canvas = Canvas(_ROW * len(parts) + 0.3)
    for row, (title, own) in enumerate(parts.items()):
        y = _ROW * (len(parts) - row) - 0.18
        name = textwrap.shorten(title, 95, placeholder="…") if " " in title[:95] else title[:95]
        canvas.text(0.05, y + 0.35, name, ha="left", fontsize=7.5, weight="bold", parse_math=False)
        width = (WIDTH - 1.6) / len(own)
        boxes = [canvas.box(0.38, y, 0.66, 0.44, "Photo", "Data", fontsize=7)]
        for place, (text, kind) in enumerate(own):
            lines = textwrap.fill(text, int(17 * (width - 0.2)), max_lines=3, placeholder="…", break_long_words=False)
            x = 0.8 + (place + 0.5) * width
            boxes.append(canvas.box(x, y, width - 0.18, 0.44, lines, kind, fontsize=7, parse_math=False))
        boxes.append(canvas.box(WIDTH - 0.38, y, 0.66, 0.44, "Caption", "Data", fontsize=7))
        for before, after in pairwise(boxes):
            canvas.wire(before.right, after.left)
    used = {kind for own in parts.values() for _, kind in own}
    canvas.legend({kind: meaning for kind, meaning in meanings.items() if kind in used})
    return canvas.figure


def _short(encoder: str) -> str:
    """A hub model's name without its owner, in lines that fit a box."""
    return textwrap.fill(encoder.rpartition("/")[2], 14, max_lines=2, placeholder="…")


def _flow(boxes: Boxes, paths: list[list[Any]]) -> Figure:
    figure, axis = subplots(height=1.75)
    axis.set(xlim=(-0.5, 5.5), ylim=(-0.42, 1.42))
    axis.set_axis_off()
    drawn = {}
    for (x, y), (text, kind) in boxes.items():
        box = FancyBboxPatch((x - 0.39, y - 0.31), 0.78, 0.62, "round,pad=0.02", facecolor=FILLS[kind], edgecolor=GREY)
        drawn[kind] = axis.add_patch(box)
        axis.text(x, y, text, ha="center", va="center", fontsize=7)
    arrow = {"arrowstyle": "-|>", "color": GREY, "shrinkA": 0, "shrinkB": 0, "mutation_scale": 8}
    for path in paths:
        for (x0, y0), (x1, y1) in pairwise(path):
            axis.annotate("", (x1 - 0.41, y1 + 0.3 * (y0 - y1)), (x0 + 0.41, y0 + 0.3 * (y1 - y0)), arrowprops=arrow)
    figure.legend([drawn[kind] for kind in _LEGEND], _LEGEND.values(), loc="outside lower center", ncols=3)
    return figure
