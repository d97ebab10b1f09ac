"""Figures about single words, in any script: where each attends, and its nearest neighbours."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from caplib._arrays import Floats, Pixels
from caplib.images import Photo, load_photo
from caplib.plots import fonts
from caplib.plots.style import COLOURS, GREY, WIDTH, styled, subplots

__all__ = ["attention_maps", "neighbours", "one_word"]


@styled
def attention_maps(photos: Sequence[tuple[Photo, Sequence[str], Floats]], columns: int = 7) -> Figure:
    """For each (photo, words, weights (T, H, W)): the photo, then a panel a word, in the words' reading direction.

    A region is the darker the further its weight is below the word's largest. Give the photo as
    `Captioner.as_seen` does, since an encoder may crop it.

    >>> import numpy as np
    >>> from caplib.data.samples import sample_photos
    >>> figure = attention_maps([(sample_photos()["cat"], ["a", "cat"], np.ones((2, 4, 4)))], columns=3)
    >>> [axis.get_title() for axis in figure.axes]
    ['', 'a', 'cat']
    """
    heights = [-(-(len(words) + 1) // columns) for _, words, _ in photos]
    figure, axes = subplots(sum(heights), columns, sum(heights) * (WIDTH / columns + 0.2) + 0.2, squeeze=False)
    for axis in axes.flat:
        axis.set_axis_off()
    for number, (photo, words, weights) in enumerate(photos):
        block = axes[sum(heights[:number]) :][: heights[number]]
        first, *panels = (block[:, ::-1] if fonts.is_right_to_left("".join(words)) else block).flat
        first.imshow(pixels := load_photo(photo))
        for axis, word, weight in zip(panels, words, weights, strict=False):
            _veiled(axis, pixels, word, weight)
    return figure


@styled
def one_word(photo: Photo, word: str, weights: Floats) -> Figure:
    """One panel of `attention_maps`, beside its weights (H, W).

    >>> import numpy as np
    >>> from caplib.data.samples import sample_photos
    >>> one_word(sample_photos()["cat"], "cat", np.eye(4)).axes[0].get_title()
    'cat'
    """
    figure, (left, right) = subplots(1, 2)
    _veiled(left, load_photo(photo), word, weights)
    left.set_axis_off()
    figure.colorbar(right.imshow(weights, vmin=0, cmap="gray"), label="Weight")
    right.set(xlabel="Region's column", ylabel="Region's row", xticks=range(len(weights)), yticks=range(len(weights)))
    right.grid(False)
    return figure


def _veiled(axis: Any, pixels: Pixels, word: str, weights: Floats) -> None:
    edges = axis.imshow(pixels).get_extent()
    veil = [[(0, 0, 0, 0.85 * (1 - each / weights.max())) for each in row] for row in weights]
    axis.imshow(veil, extent=edges, interpolation="bilinear")
    axis.set_title(word, fontsize=9)


@styled
def neighbours(found: Mapping[str, Mapping[str, Sequence[str]]]) -> Figure:
    """For each kind of vector, its words and their nearest neighbours, which run from right to left.

    >>> neighbours({"word2vec": {"كلب": ["جرو", "قط"]}}).axes[0].get_title()
    'word2vec'
    """
    lines = max(map(len, found.values()))
    figure, axes = subplots(len(found), 1, len(found) * (0.2 * lines + 0.35) + 0.15, squeeze=False)
    for axis, (kind, words) in zip(axes[:, 0], found.items(), strict=True):
        axis.set(xlim=(1 + max(map(len, words.values())), 0), ylim=(lines - 0.5, -0.5), title=kind)
        axis.set_axis_off()
        axis.axvline(0.85, color=GREY, linewidth=0.6)
        for row, (word, near) in enumerate(words.items()):
            for column, text in enumerate((word, *near)):
                colour = "black" if column else COLOURS[0]
                axis.text(column, row + 0.2, text, ha="right", va="baseline", fontsize=9, color=colour)
    return figure
