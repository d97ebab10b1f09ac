"""Diagrams of whole networks, labelled from an experiment's settings."""

import textwrap
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from caplib.encoders.families import TunedPart
from caplib.encoders.specs import encoder_spec, encoder_title
from caplib.plots.diagrams.canvas import FILLS
from caplib.plots.style import GREY, styled, subplots

Boxes = dict[tuple[float, float], tuple[str, str]]  # text and kind, by column and row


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
    figure.legend([drawn[kind] for kind in FILLS], list(FILLS), loc="outside lower center", ncols=3)
    return figure
