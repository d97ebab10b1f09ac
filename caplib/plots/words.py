"""Figures about single words, in any script: where each attends, and its nearest neighbours."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from caplib.images import Photo
from caplib.plots import fonts
from caplib.plots.pictures import in_its_shape
from caplib.plots.style import COLOURS, GREY, WIDTH, styled, subplots
from caplib.text.arabic import is_arabic
from caplib.text.glosses import UNKNOWN, gloss
from caplib.util.arrays import Floats, Pixels

__all__ = ["attention_maps", "neighbours", "one_word"]

_OVERLAY_OPACITY = 0.55  # of the white that lies over a region with no weight


@styled
def attention_maps(photos: Sequence[tuple[Photo, Sequence[str], Floats]], columns: int = 7) -> Figure:
    """For each (photo, words, weights (T, H, W)): the photo, then a panel a word, in the words' reading direction.

    A region with less weight is paler, and a line encloses the regions with over half of the word's largest
    weight. Arabic words get an English gloss. If the encoder crops, give the photo as `Captioner.as_seen` does.

    >>> import numpy as np
    >>> from caplib.data.samples import sample_photos
    >>> figure = attention_maps([(sample_photos()["cat"], ["a", "cat"], np.ones((2, 4, 4)))], columns=3)
    >>> [axis.get_title() for axis in figure.axes]
    ['', 'a', 'cat']
    """
    heights = [math.ceil((len(words) + 1) / columns) for _, words, _ in photos]
    figure, axes = subplots(sum(heights), columns, sum(heights) * (WIDTH / columns + 0.3) + 0.2, squeeze=False)
    for axis in axes.flat:
        axis.set_axis_off()
    for number, (photo, words, weights) in enumerate(photos):
        block = axes[sum(heights[:number]) :][: heights[number]]
        if fonts.is_right_to_left("".join(words)):
            block = block[:, ::-1]
        first, *panels = block.flat
        pixels = np.asarray(in_its_shape(photo))
        first.imshow(pixels)
        for axis, word, weight in zip(panels, words, weights, strict=False):
            _draw_attention(axis, pixels, word, weight)
    return figure


@styled
def one_word(photo: Photo, word: str, weights: Floats) -> Figure:
    """One panel of `attention_maps`, beside its weights (H, W). In both, a region with less weight is paler.

    >>> import numpy as np
    >>> from caplib.data.samples import sample_photos
    >>> one_word(sample_photos()["cat"], "cat", np.eye(4)).axes[0].get_title()
    'cat'
    """
    figure, (left, right) = subplots(1, 2)
    _draw_attention(left, np.asarray(in_its_shape(photo)), word, weights)
    left.set_axis_off()
    figure.colorbar(right.imshow(weights, vmin=0, cmap="Blues"), label="Weight")
    right.set(xlabel="Column", ylabel="Row", xticks=range(weights.shape[1]), yticks=range(weights.shape[0]))
    right.grid(False)
    return figure


def _draw_attention(axis: Any, pixels: Pixels, word: str, weights: Floats) -> None:
    edges = axis.imshow(pixels).get_extent()
    shares = np.asarray(Image.fromarray(np.float32(weights)).resize((64, 64), Image.Resampling.BILINEAR))
    shares = shares / shares.max()
    axis.imshow(np.dstack([np.ones((*shares.shape, 3)), _OVERLAY_OPACITY * (1 - shares)]), extent=edges)
    if shares.min() < 0.5:
        across, down = (np.linspace(0, side - 1, len(shares)) for side in pixels.shape[1::-1])
        axis.contour(across, down, shares, [0.5], colors=[COLOURS[0]], linewidths=1)
    axis.set_title(_glossed(word), fontsize=8)


def _glossed(word: str) -> str:
    if is_arabic(word) and gloss(word) != UNKNOWN:
        return f"{word}\n{gloss(word)}"
    return word


@styled
def neighbours(found: Mapping[str, Mapping[str, Sequence[str]]]) -> Figure:
    """For each kind of vector, its words and their nearest neighbours, which run from right to left, glossed.

    >>> neighbours({"word2vec": {"كلب": ["جرو", "قط"]}}).axes[0].get_title()
    'word2vec'
    """
    lines = max(map(len, found.values()))
    figure, axes = subplots(len(found), 1, len(found) * (0.36 * lines + 0.35) + 0.15, squeeze=False)
    for axis, (kind, words) in zip(axes[:, 0], found.items(), strict=True):
        axis.set(xlim=(1 + max(map(len, words.values())), 0), ylim=(lines - 0.5, -0.5), title=kind)
        axis.set_axis_off()
        axis.axvline(0.85, color=GREY, linewidth=0.6)
        for row, (word, near) in enumerate(words.items()):
            for column, text in enumerate((word, *near)):
                colour = "black" if column else COLOURS[0]
                axis.text(column, row, _glossed(text), ha="right", va="center", fontsize=8, color=colour)
    return figure
