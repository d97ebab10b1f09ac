"""Figures in one colour-blind-safe style, as wide as a thesis's text. Each function gives a matplotlib figure."""

from caplib.plots.links import downloads
from caplib.plots.pictures import captioned, panels
from caplib.plots.style import subplots, use_style

__all__ = ["captioned", "downloads", "panels", "subplots", "use_style"]
