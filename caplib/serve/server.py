"""Listens on this computer only. Gradio's `launch` is not used, because it can also open a public tunnel."""

import logging
import socket
from collections.abc import Sequence
from contextlib import suppress

import uvicorn

from caplib.errors import CaplibError
from caplib.serve.guard import Guard
from caplib.serve.models import Model
from caplib.serve.page import gradio_app

_HOST, _USUAL_PORT = "127.0.0.1", 7860


def listen(port: int | None) -> socket.socket:
    """Without a port, it takes Gradio's usual one, or any free one if that is busy."""
    if port is None:
        with suppress(CaplibError):
            return listen(_USUAL_PORT)
    try:
        return socket.create_server((_HOST, port or 0))
    except OSError as error:
        raise CaplibError(
            f"Cannot listen on port {port}: another program is using it, or it is reserved. Choose another with "
            "--port, or leave out --port to get a free one."
        ) from error


def address(listener: socket.socket) -> str:
    return f"http://{_HOST}:{listener.getsockname()[1]}/"


def web_server(models: Sequence[Model]) -> uvicorn.Server:
    """Its `run([listener])` answers requests until Ctrl-C."""
    app = Guard(gradio_app(models))
    server = uvicorn.Server(uvicorn.Config(app, ws="none", log_level="warning", timeout_graceful_shutdown=1))
    # A request that Ctrl-C cuts off is no error.
    logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)
    return server
