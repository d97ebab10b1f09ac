"""Figures that a student can move. Each is also a plain picture, for a reader who has no kernel."""

import base64
import html
import io
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets
import matplotlib.pyplot as plt
from IPython.display import display
from matplotlib.figure import Figure

from caplib.errors import CaplibError
from caplib.plots import style

__all__ = ["explore", "with_upload"]


def explore(draw: Callable[..., Figure], profile: str = "", **controls: ipywidgets.ValueWidget) -> None:
    """Show `draw(name=value, ...)` under its controls, and draw it again whenever one changes.

    >>> import numpy as np
    >>> from caplib.plots import panels
    >>> def diagonal(side):
    ...     return panels({"diagonal": np.eye(side)})
    >>> explore(diagonal, side=ipywidgets.IntSlider(4, min=2, max=8))  # doctest: +ELLIPSIS
    {...'A figure with controls'}
    """
    picture, message = ipywidgets.Image(format="png", layout={"width": "fit-content"}), ipywidgets.HTML()

    def redraw(_change: Any = None) -> None:
        try:
            figure = draw(**{name: control.value for name, control in controls.items()})
        except CaplibError as error:  # an error in a callback would only reach the log
            message.value = html.escape(str(error))
            return
        style.stamp(figure, profile)
        figure.savefig(content := io.BytesIO(), format="png")
        plt.close(figure)
        picture.value, message.value = content.getvalue(), ""

    for name, control in controls.items():
        control.description = control.description or name
        if control.has_trait("continuous_update"):
            control.continuous_update = False
        control.observe(redraw, "value")
    redraw()
    box = ipywidgets.VBox([*controls.values(), message, picture])
    still = {"image/png": base64.b64encode(picture.value).decode(), "text/plain": "A figure with controls"}
    view = {"version_major": 2, "version_minor": 0, "model_id": box.model_id}  # the same in ipywidgets 7 and 8
    display({"application/vnd.jupyter.widget-view+json": view} | still, raw=True)


def with_upload(draw: Callable[[Path], Figure], photo: str | Path) -> None:
    """Show `draw(photo)` under a button that takes another photo. That one is not kept.

    >>> from caplib.data.samples import sample_photos
    >>> from caplib.plots import captioned
    >>> with_upload(lambda photo: captioned([("Yours", photo, [])]), sample_photos()["cat"])  # doctest: +ELLIPSIS
    {...'A figure with controls'}
    """

    def uploaded(files: Any) -> Figure:
        if not files:
            return draw(Path(photo))
        name, content = _first_upload(files)
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "uploaded")).write_bytes(content)
            try:
                return draw(path)
            except CaplibError as error:
                raise CaplibError(str(error).replace(str(path), name)) from error

    explore(uploaded, files=ipywidgets.FileUpload(accept="image/*,.heic,.heif", description="Your photo"))


def _first_upload(files: Any) -> tuple[str, bytes]:
    """Its name and bytes. Colab's ipywidgets 7 gives a dictionary by name, and ipywidgets 8 a tuple."""
    if isinstance(files, dict):
        name = next(iter(files))
        return name, files[name]["content"]
    return files[0]["name"], files[0]["content"]
