"""Boxes, operators and wires, placed in inches from a figure's bottom left corner."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from matplotlib.patches import Circle, FancyArrowPatch, FancyBboxPatch, Patch
from matplotlib.path import Path

from caplib.plots.style import GREY, WIDTH, subplots

FILLS = {"Data": "white", "Fixed": "#e3e3e3", "Trained": "#a9d3ee", "Adapted": "#f6d29b"}
INK = "#333333"
ACCENT = "#c45500"  # the wire that a diagram is about

Point = tuple[float, float]
_RADIUS = 0.085


@dataclass(frozen=True)
class Shape:
    """Where something was drawn: its centre and its size."""

    x: float
    y: float
    width: float
    height: float

    @property
    def left(self) -> Point:
        return self.x - self.width / 2, self.y

    @property
    def right(self) -> Point:
        return self.x + self.width / 2, self.y

    @property
    def top(self) -> Point:
        return self.x, self.y + self.height / 2

    @property
    def bottom(self) -> Point:
        return self.x, self.y - self.height / 2


class Canvas:
    def __init__(self, height: float) -> None:
        self.figure, self.axis = subplots(height=height, layout="none")
        self.axis.set(position=(0, 0, 1, 1), xlim=(0, WIDTH), ylim=(0, height))
        self.axis.set_axis_off()

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        """Whatever stands between dollar signs is set as mathematics."""
        usual = {"ha": "center", "va": "center", "fontsize": 8, "color": "black", "parse_math": True, "zorder": 4}
        self.axis.text(x, y, text, **usual | style)

    def note(self, x: float, y: float, text: str, **style: Any) -> None:
        self.text(x, y, text, **{"fontsize": 7.5, "color": "#555555"} | style)

    def box(self, x: float, y: float, width: float, height: float, text: str, kind: str, **style: Any) -> Shape:
        self.text(x, y, text, **style)
        return self._rounded(Shape(x, y, width, height), 0.04, facecolor=FILLS[kind], edgecolor=INK, zorder=3)

    def frame(self, left: float, bottom: float, right: float, top: float) -> None:
        """A pale ground for the parts that belong together."""
        shape = Shape((left + right) / 2, (bottom + top) / 2, right - left, top - bottom)
        self._rounded(shape, 0.12, facecolor="#f7f7f7", edgecolor=GREY, linestyle="--", zorder=0)

    def operator(self, x: float, y: float, sign: str) -> Shape:
        self.axis.add_patch(Circle((x, y), _RADIUS, facecolor=FILLS["Fixed"], edgecolor=INK, linewidth=0.7, zorder=3))
        self.axis.plot(x, y, {"+": "+", "×": "x"}[sign], color="black", markersize=5, markeredgewidth=0.9, zorder=4)
        return Shape(x, y, 2 * _RADIUS, 2 * _RADIUS)

    def wire(self, *points: Point, accent: bool = False, head: bool = True) -> None:
        """A line through the points, with an arrow's head at the last."""
        style = {"color": ACCENT, "linewidth": 1.4} if accent else {"color": INK, "linewidth": 0.8}
        self.axis.plot(*zip(*(points[:-1] if head else points), strict=True), solid_joinstyle="miter", **style)
        if head:
            arrow = FancyArrowPatch(path=Path(points[-2:]), arrowstyle="-|>", mutation_scale=8, zorder=2)
            self.axis.add_patch(arrow).set(**style)

    def fork(self, x: float, y: float, *, accent: bool = False) -> Point:
        """A dot where a wire splits."""
        self.axis.plot(x, y, "o", color=ACCENT if accent else INK, markersize=3, markeredgewidth=0, zorder=3)
        return x, y

    def legend(self, meanings: Mapping[str, str]) -> None:
        """Say along the bottom what each kind of box means."""
        patches = [Patch(facecolor=FILLS[kind], edgecolor=INK, linewidth=0.7) for kind in meanings]
        self.figure.legend(patches, meanings.values(), loc="lower center", ncols=len(meanings), borderaxespad=0.1)

    def _rounded(self, shape: Shape, radius: float, **style: Any) -> Shape:
        corner, rounding = (shape.left[0], shape.bottom[1]), f"round,pad=0,rounding_size={radius}"
        self.axis.add_patch(FancyBboxPatch(corner, shape.width, shape.height, rounding, linewidth=0.7, **style))
        return shape
