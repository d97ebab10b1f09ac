"""The command that shows models on a page in the browser."""

import argparse
import os
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from caplib.cli.parsing import command
from caplib.util import extras

_DEFAULT_MODELS = ("en-large", "en")  # the best captions, and a model that has attention maps
_LAST_PORT = 65535


def _serve(arguments: argparse.Namespace) -> None:
    extras.require("caplib serve", "serve")
    with tempfile.TemporaryDirectory(prefix="caplib-serve-") as scratch:
        _set_gradio_variables(scratch)
        _show(arguments.models or _DEFAULT_MODELS, arguments.port)


def _show(names: Sequence[str], port: int | None) -> None:
    from caplib.captioner import ConvertedCaptioner
    from caplib.data.samples import sample_photos
    from caplib.serve import models, views

    folders = models.find_models(names)  # a slip is refused before Gradio loads
    from caplib.serve.server import address, listen, web_server

    with listen(port) as listener:
        loaded = []
        for name, folder in folders.items():
            print(f"caplib: loading {name}.", file=sys.stderr)
            model = models.Model(name, folder, ConvertedCaptioner(folder))
            views.result(model, sample_photos()["cat"])  # warms it up before anyone is watching
            loaded.append(model)
        server = web_server(loaded)
        with suppress(KeyboardInterrupt):  # the usual way to end it
            print(f"The page is at {address(listener)} on this computer only. Press Ctrl-C to stop.", flush=True)
            if _person_at_desktop():  # some browsers do not return until they are closed
                threading.Thread(target=webbrowser.open, args=[address(listener)], daemon=True).start()
            server.run([listener])


def _set_gradio_variables(scratch: str) -> None:
    """Gradio and the hub's client read some when they are imported. Gradio makes only an empty folder in `scratch`."""
    for name in [name for name in os.environ if name.startswith("GRADIO_")]:
        del os.environ[name]
    os.environ.update(GRADIO_TEMP_DIR=scratch, GRADIO_ANALYTICS_ENABLED="False", HF_HUB_DISABLE_TELEMETRY="1")


def _person_at_desktop() -> bool:
    """Without a desktop, Python would start a text browser in the terminal."""
    has_desktop = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    return has_desktop and sys.stdin.isatty() and sys.stdout.isatty()


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > _LAST_PORT:
        raise argparse.ArgumentTypeError(f'"{text}" is not a port, which is a whole number from 0 to {_LAST_PORT}')
    return int(text)


def add_commands(commands: Any) -> None:
    serve = command(commands, _serve, "Open a page that captions your photos, and shows attention maps.")
    models = "en-large, en, ar, a trained model's folder, or its OWNER/NAME on the hub (default: en-large and en)"
    serve.add_argument("models", metavar="MODEL", nargs="*", help=models)
    port = "the page's port, or 0 for any free one (default 7860, or a free one if that is busy)"
    serve.add_argument("--port", metavar="N", type=_port, help=port)
