"""Figures that a student can move. Each is also a plain picture, for a reader who has no kernel."""

import base64
import html
import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets
import matplotlib.pyplot as plt
from IPython.display import display
from matplotlib.figure import Figure

from caplib.data.samples import sample_photos
from caplib.errors import CaplibError
from caplib.lab import server
from caplib.plots import style
from caplib.util.alt_text import alt_text
from caplib.util.progress import kernel_is_attended

__all__ = ["explore", "with_upload"]

_USUAL_UPLOAD_LIMIT, _LARGEST_USUAL_PHOTO = 10 * 2**20, 100 * 2**20  # bytes
_WORKING = "<b>Working…</b> The picture will change when the result is ready."


def explore(draw: Callable[..., Figure], profile: str = "", **controls: ipywidgets.ValueWidget) -> None:
    """Show `draw(name=value, ...)` under its controls, and draw it again whenever one changes.

    A saved notebook holds the first picture. Running the cell again brings the controls back.

    >>> import numpy as np
    >>> from caplib.plots import panels
    >>> def diagonal(side):
    ...     return panels({"diagonal": np.eye(side)})
    >>> explore(diagonal, side=ipywidgets.IntSlider(4, min=2, max=8))  # doctest: +ELLIPSIS
    {...'A picture. diagonal.'}
    """
    _show(draw, profile, controls)


def with_upload(draw: Callable[[Path], Figure], photo: str | Path) -> os.PathLike[str]:
    """Show `draw(photo)` under a button that takes another photo.

    Gives a path that always leads to the photo on show, so that later cells can use it. An uploaded photo stays in a
    temporary folder until the kernel stops. A saved notebook holds the first figure, with a grey area in place of any
    photo that is not one of caplib's samples.

    >>> from caplib.data.samples import sample_photos
    >>> from caplib.plots import captioned
    >>> cat = sample_photos()["cat"]
    >>> shown = with_upload(lambda photo: captioned([("Yours", photo, [])]), cat)  # doctest: +ELLIPSIS
    {...'A picture. Yours.'}
    >>> Path(shown) == cat
    True
    """
    shown = _ShownPhoto(Path(photo))

    def uploaded(files: Any) -> Figure:
        if not files:
            return draw(shown.path)
        name, content = _first_upload(files)
        path = shown.keep(content)
        try:
            figure = draw(path)
        except CaplibError as error:
            parts = [part.replace(str(path), name) if isinstance(part, str) else part for part in error.args]
            raise CaplibError(*parts) from error
        shown.path = path
        return figure

    button = ipywidgets.FileUpload(accept="image/*,.heic,.heif", description="Your photo")
    _show(uploaded, "", {"files": button}, _upload_note(), private=shown.path not in sample_photos().values())
    return shown


class _ShownPhoto(os.PathLike[str]):
    def __init__(self, path: Path) -> None:
        self.path = path

    def keep(self, content: bytes) -> Path:
        """Write an upload to a file that lasts as long as this object."""
        folder = tempfile.mkdtemp(prefix="caplib-upload-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        (path := Path(folder, "uploaded")).write_bytes(content)
        return path

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    def _ipython_display_(self) -> None:
        """A cell that ends with `with_upload` has shown its figure already."""


def _show(
    draw: Callable[..., Figure], profile: str, controls: dict[str, Any], note: str = "", private: bool = False
) -> None:
    """With `private`, the photos in the first figure are for the screen alone."""

    def drawn() -> Figure:
        figure = draw(**{name: control.value for name, control in controls.items()})
        style.stamp(figure, profile)
        plt.close(figure)
        return figure

    def redraw(_change: Any) -> None:
        message.value = _WORKING
        try:
            picture.value, message.value = _png(drawn()), note
        except CaplibError as error:  # an error in a callback would only reach the log
            message.value = html.escape(error.in_notebook())
        except Exception as error:
            message.value = html.escape(f"{type(error).__name__}: {error}")
            raise

    figure = drawn()
    on_screen = saved = _png(figure)
    if private:
        _hide_photos(figure)
        saved = _png(figure)
    is_saved = kernel_is_attended() is False  # a program such as papermill saves every widget's content
    picture = ipywidgets.Image(value=saved if is_saved else on_screen, format="png", layout={"width": "fit-content"})
    message = ipywidgets.HTML(note, layout={"min_height": "2.2em"})  # so that a message does not move the picture
    for name, control in controls.items():
        control.description = control.description or name
        if control.has_trait("continuous_update"):
            control.continuous_update = False
        control.observe(redraw, "value")
    box = ipywidgets.VBox([*controls.values(), message, picture])
    for widget in (box, *box.children):
        widget.add_class(server.NOT_SAVED)
    view = {"version_major": 2, "version_minor": 0, "model_id": box.model_id}  # the same in ipywidgets 7 and 8
    bundle = {server.WIDGET: view, "image/png": base64.b64encode(saved).decode(), "text/plain": alt_text(figure)}
    display(bundle, raw=True, metadata={server.HAS_PICTURE: True})


def _png(figure: Figure) -> bytes:
    figure.savefig(content := io.BytesIO(), format="png")
    return content.getvalue()


def _hide_photos(figure: Figure) -> None:
    for axis in figure.axes:
        for image in axis.images:
            image.set_data([[(0.9, 0.9, 0.9)]])
        if axis.images:
            axis.text(0.5, 0.5, "The photo is not saved", ha="center", va="center", transform=axis.transAxes)


def _upload_note() -> str:
    """The kernel never hears of a photo that the server drops, so the warning has to come first."""
    limit = int(os.environ.get(server.UPLOAD_LIMIT, _USUAL_UPLOAD_LIMIT))
    if limit >= _LARGEST_USUAL_PHOTO:
        return ""
    return (
        f"This server may ignore a photo of over {limit // 2**20} MB. If the button then stops working, run this cell "
        "again and choose a smaller photo."
    )


def _first_upload(files: Any) -> tuple[str, bytes]:
    """Its name and bytes. Colab's ipywidgets 7 gives a dictionary by name, and ipywidgets 8 a tuple."""
    if isinstance(files, dict):
        name = next(iter(files))
        return name, files[name]["content"]
    return files[0]["name"], files[0]["content"]
