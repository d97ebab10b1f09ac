"""Figures made of photos."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Wedge
from PIL.Image import Image

from caplib.images import load_photo, thumbnail
from caplib.plots import fonts
from caplib.plots.style import COLOURS, GREY, WIDTH, styled, subplots

__all__ = ["captioned", "keypoints", "matches", "panels"]

_PIXELS = 600  # at most, on a side of a photo: two inches in print
_POINTS = 6.5  # the size of the text under a photo


@styled
def panels(images: Mapping[str, Any], columns: int = 3) -> Figure:
    """Arrays side by side under their titles. `figure.axes` holds them in order, to draw on.

    >>> figure = panels({"dark": np.zeros((8, 8)), "diagonal": np.eye(8)}, columns=2)
    >>> [axis.get_title() for axis in figure.axes]
    ['dark', 'diagonal']
    """
    rows = math.ceil(len(images) / columns)
    shape = np.shape(next(iter(images.values())))
    figure, axes = subplots(rows, columns, rows * (WIDTH / columns * shape[0] / shape[1] + 0.25) + 0.1, squeeze=False)
    for axis in axes.flat:
        axis.set_axis_off()
    for axis, (title, image) in zip(axes.flat, images.items(), strict=False):
        axis.imshow(image, cmap="gray")
        axis.set_title(title)
    return figure


@styled
def keypoints(image: Any, found: Any, shown: int = 80) -> Figure:
    """All of `sift`'s keypoints, and beside them the largest with their sizes and angles.

    >>> from caplib import classic
    >>> from caplib.data.samples import sample_photos
    >>> image = classic.grey(load_photo(sample_photos()["cat"]))
    >>> len(keypoints(image, classic.sift(image), shown=5).axes[1].patches)
    5
    """
    figure = panels({f"{len(found.points)} keypoints": image, f"The {shown} largest": image}, columns=2)
    figure.axes[0].plot(*found.points.T, ".", color=COLOURS[1], markersize=2)
    for n in np.argsort(-found.sizes)[:shown]:
        radius, angle = found.sizes[n] / 2, found.angles[n]
        figure.axes[1].add_patch(Wedge(found.points[n], radius, angle, angle + 359.9, fill=False, color=COLOURS[1]))
    return figure


@styled
def matches(image: Any, found: Mapping[str, Any], shown: int = 30) -> Figure:
    """Each `match_under` result beside the original, with a sample of its matches: right solid, wrong dashed.

    >>> from caplib import classic
    >>> from caplib.data.samples import sample_photos
    >>> image = classic.grey(load_photo(sample_photos()["cat"]))
    >>> figure = matches(image, {"Turned": classic.match_under(image, angle=30)})
    >>> figure.axes[0].get_title().startswith("Turned: ")
    True
    """
    titles = {f"{label}: {m.correct.sum()} of {len(m.correct)} right": m for label, m in found.items()}
    figure = panels({title: np.hstack([image, m.moved]) for title, m in titles.items()}, columns=2)
    for axis, match in zip(figure.axes, found.values(), strict=False):
        lines = np.stack([match.before, match.after + np.array([image.shape[1], 0])], axis=1)
        sample = np.arange(len(lines)) % max(1, len(lines) // shown) == 0
        for kept, colour, dashes in ((match.correct, COLOURS[9], "-"), (~match.correct, COLOURS[1], "--")):
            axis.add_collection(
                LineCollection(list(lines[kept & sample]), colors=colour, linestyles=dashes, linewidths=0.6)
            )
    return figure


@styled
def captioned(photos: Sequence[tuple[str, str | Path, Sequence[str]]], columns: int = 3, height: float = 1.5) -> Figure:
    """A grid of (heading, photo file, lines of text to set under it), with photos up to `height` inches high.

    The text may be in any script.

    >>> from caplib.data.samples import sample_photos
    >>> figure = captioned([("cat", sample_photos()["cat"], ["Eine Katze schläft."])], columns=1)
    >>> figure.axes[1].texts[0].get_text()
    'Eine Katze schläft.'
    """
    rows = math.ceil(len(photos) / columns)
    found = fonts.fonts_for(line for _, _, lines in photos for line in lines)
    texts = [_wrapped(lines, WIDTH / columns - 0.2, found) for _, _, lines in photos]
    line_height = 0.135 if found.families else 0.115  # many scripts reach further above and below the line
    text_height = line_height * max(1, *map(len, texts)) + 0.05
    heights = [min(WIDTH / columns, height), text_height] * rows
    figure, axes = subplots(2 * rows, columns, sum(heights) + 0.3 * rows + 0.1, squeeze=False, height_ratios=heights)
    for axis in axes.flat:
        axis.set_axis_off()
    for place, ((heading, photo, _), text) in enumerate(zip(photos, texts, strict=True)):
        row, column = divmod(place, columns)
        axes[2 * row, column].imshow(in_its_shape(photo))
        axes[2 * row, column].set_title(heading, fontsize=7)
        for number, (line, right_to_left) in enumerate(text):
            x, edge = (0.98, "right") if right_to_left else (0.02, "left")
            y = 1 - line_height * (number + 0.6) / text_height
            axes[2 * row + 1, column].text(x, y, line, ha=edge, va="baseline", fontsize=_POINTS).set_in_layout(False)
    return figure


@styled
def side_by_side(photos: Sequence[tuple[str | Path, Mapping[str, str]]]) -> Figure:
    """A row for each (photo file, captions by their author): the photo, then each author's name and caption."""
    found = fonts.fonts_for(text for _, captions in photos for pair in captions.items() for text in pair)
    line_height, photo_width, name_width = 0.15 if found.families else 0.13, 1.2, 1.3  # inches
    text_width = WIDTH - photo_width - 0.2
    blocks = [
        [
            (_wrapped([name], name_width - 0.1, found), _wrapped([caption], text_width - name_width - 0.1, found))
            for name, caption in captions.items()
        ]
        for _, captions in photos
    ]
    heights = [max(photo_width, line_height * sum(max(map(len, pair)) for pair in block)) for block in blocks]
    ratios = {"height_ratios": heights, "width_ratios": [photo_width, text_width]}
    figure, axes = subplots(len(photos), 2, sum(heights) + 0.15 * len(photos), squeeze=False, **ratios)
    for (picture, words), (photo, _), block, height in zip(axes, photos, blocks, heights, strict=True):
        picture.imshow(in_its_shape(photo))
        picture.set_anchor("N")
        for axis in (picture, words):
            axis.set_axis_off()
        first_line = 0
        for names, lines in block:
            for column, left, colour in ((names, 0, GREY), (lines, name_width / text_width, "black")):
                for number, (line, right_to_left) in enumerate(column, first_line):
                    y = 1 - line_height * (number + 0.7) / height
                    x, edge = (1, "right") if right_to_left and left else (left, "left")
                    words.text(x, y, line, ha=edge, va="baseline", fontsize=_POINTS, color=colour).set_in_layout(False)
            first_line += max(len(names), len(lines))
    return figure


def in_its_shape(photo: Any) -> Any:
    """An image or an array is small enough to be in memory already."""
    return load_photo(photo, None) if isinstance(photo, np.ndarray | Image) else thumbnail(photo, _PIXELS)


def _wrapped(texts: Sequence[str], inches: float, found: fonts.Fonts) -> list[tuple[str, bool]]:
    """Each line, and whether the text that it is a part of runs from right to left."""
    lines = []
    for text in texts:
        right_to_left = fonts.is_right_to_left(text)
        for line in fonts.wrap(text, inches, _POINTS, found):
            lines.append((fonts.from_the_right(line) if right_to_left else line, right_to_left))
    return lines
