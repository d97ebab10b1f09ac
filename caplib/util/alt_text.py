"""A figure in words, for a reader who cannot see it. The words are the figure's own: titles, labels and captions."""

import re
import textwrap
from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.text import Text

_LONGEST = 1000  # characters
_MATH = re.compile(r"\$([^\d\s$][^$]*)\$")  # but not two prices
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")


def alt_text(figure: "Figure") -> str:
    """Such as "A chart. Training: loss against epoch. Legend: Model 1, Model 3." """
    panels = [axes for axes in figure.axes if axes.get_visible() and axes.get_label() != "<colorbar>"]
    legends = [*figure.legends, *filter(None, (axes.get_legend() for axes in panels))]
    series = ", ".join(dict.fromkeys(_words(text for legend in legends for text in legend.get_texts())))
    captions = {axes: _caption_under(axes, panels) for axes in panels}
    parts = [_kind(panels), figure.get_suptitle().replace("\n", ". ")]
    parts += [_panel(axes, captions[axes]) for axes in panels if axes not in captions.values()]
    parts.append(f"Legend: {series}" if series else "")
    sentences = (part if part.endswith((".", "?")) else f"{part}." for part, _ in groupby(parts) if part)
    text = _MATH.sub(lambda math: re.sub(r"\\,|[\\{}]", "", math[1]), " ".join(sentences))
    return textwrap.shorten(_DIRECTION_MARKS.sub("", text), _LONGEST, placeholder=" ...")


def _kind(panels: list["Axes"]) -> str:
    if charts := sum(map(_is_chart, panels)):
        return "A chart" if charts == 1 else f"{charts} charts"
    if pictures := sum(bool(axes.images) for axes in panels):
        return "A picture" if pictures == 1 else f"{pictures} pictures"
    return "A diagram"


def _is_chart(axes: "Axes") -> bool:
    return axes.axison and axes.has_data() and (len(axes.get_xticks()) > 0 or len(axes.get_yticks()) > 0)


def _caption_under(picture: "Axes", panels: list["Axes"]) -> "Axes | None":
    """The panel of nothing but text that lies under a picture, if there is one."""
    if picture.images and (top := picture.get_subplotspec()):
        for axes in panels:
            place = axes.get_subplotspec()
            if place and (place.colspan, place.rowspan.start) == (top.colspan, top.rowspan.stop):
                return axes if axes.texts and not axes.has_data() else None
    return None


def _panel(axes: "Axes", caption: "Axes | None") -> str:
    title = " ".join(filter(None, (axes.get_title(place) for place in ("left", "center", "right"))))
    if _is_chart(axes):
        content = " against ".join(filter(None, (axes.get_ylabel(), axes.get_xlabel())))
        ticks = _words([*axes.get_yticklabels(), *axes.get_xticklabels()])
        if names := [tick for tick in ticks if tick[0].isalpha()]:
            content = f"{content} ({', '.join(names)})".strip()
    elif caption:
        content = " ".join(_words(caption.texts))
    else:
        content = " / ".join(filter(None, (axes.get_ylabel(), axes.get_xlabel(), *_words(axes.texts))))
    return ": ".join(filter(None, (title, content)))


def _words(texts: Iterable["Text"]) -> list[str]:
    return [words for text in texts if text.get_visible() and (words := text.get_text().strip())]
