"""The Gradio app.

Gradio's own components for images and files save each upload in a cache on disk. This page is therefore a custom HTML
component: the browser holds the photo, and sends it with each call to one of the component's server functions.
"""

import base64
import io
import threading
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any

import gradio as gr
from fastapi import FastAPI

from caplib.data.samples import sample_photos
from caplib.errors import CaplibError
from caplib.images import Photo
from caplib.serve import views
from caplib.serve.models import Model

_FILES = files("caplib.serve")
_ONE_PHOTO_AT_A_TIME = threading.Lock()  # Gradio answers in threads, and several tabs may ask at once


def gradio_app(models: Sequence[Model]) -> FastAPI:
    """It has all of Gradio's routes, so serve it only behind `Guard`."""

    def preview(request: dict[str, Any]) -> dict[str, str]:
        return _answer(views.preview, request)

    def caption(request: dict[str, Any]) -> dict[str, str]:
        return _answer(lambda photo: views.result(models[request["model"]], photo), request)

    with gr.Blocks(title="Image captioning", analytics_enabled=False, fill_width=True) as blocks:
        script = (_FILES / "page.js").read_text("utf-8")
        gr.HTML(views.layout(models), js_on_load=script, server_functions=[preview, caption], apply_default_css=False)

    # FastAPI has OpenTelemetry built in, and Gradio's default fonts may come from Google.
    no_telemetry: Any = {"auto_configure": False, "tracing": False, "metrics": False, "logs": False}
    theme = gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"])
    return gr.mount_gradio_app(
        FastAPI(telemetry=no_telemetry),
        blocks,
        path="/",
        app_kwargs={"telemetry": no_telemetry},
        theme=theme,
        css=(_FILES / "page.css").read_text("utf-8"),
        footer_links=[],
        run_history=False,
        ssr_mode=False,
        mcp_server=False,
    )


def _answer(view: Callable[[Photo], str], request: dict[str, Any]) -> dict[str, str]:
    try:
        with _ONE_PHOTO_AT_A_TIME:
            return {"value": view(_photo_in(request))}
    except CaplibError as error:
        return {"error": str(error)}


def _photo_in(request: dict[str, Any]) -> Photo:
    """A sample's name, or a file's content. A request can name neither a path nor an address."""
    if "sample" in request:
        return sample_photos()[request["sample"]]
    photo = io.BytesIO(base64.b64decode(request["content"]))
    photo.name = f'"{request["name"]}"'  # only for messages
    return photo
