"""An extension of Jupyter's server, for the lessons' widgets and download links.

Installing caplib copies jupyter.json among the environment's Jupyter settings, so that `jupyter lab` loads this.
"""

import os
import re
from typing import Any

from caplib import store

WIDGET = "application/vnd.jupyter.widget-view+json"
WIDGET_STATE = "application/vnd.jupyter.widget-state+json"
NOT_SAVED = "caplib-not-saved"  # a widget's CSS class: its state may hold a user's photo
HAS_PICTURE = "caplib_has_picture"  # in an output's metadata: the widget comes with a picture of itself
UPLOAD_LIMIT = "CAPLIB_UPLOAD_LIMIT"  # the variable by which the server tells its kernels that limit, in bytes
RUNS_URL, RUNS_FOLDER = "CAPLIB_RUNS_URL", "CAPLIB_RUNS_FOLDER"  # likewise: the address at which it sends that folder


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    # A widget sends a file as one message, and the server silently drops a message of over 10 MB. Allow what it allows
    # for any other upload, unless the user has chosen a limit.
    limit = server.web_app.settings.setdefault("websocket_max_message_size", server.max_body_size)
    os.environ[UPLOAD_LIMIT] = str(limit)
    server.contents_manager.register_pre_save_hook(save_widgets_as_pictures)
    _serve_runs(server)


def _serve_runs(server: Any) -> None:
    """Runs save their figures and reports outside the folder that JupyterLab shows, so those need their own route."""
    from caplib.lab.files import SavedFileHandler  # kernels import this module too, and need none of Jupyter's server

    url, folder = f"{server.base_url}caplib/runs/", str((store.home() / "runs").resolve())
    server.web_app.add_handlers(".*$", [(f"{re.escape(url)}(.*)", SavedFileHandler, {"path": folder})])
    os.environ[RUNS_URL], os.environ[RUNS_FOLDER] = url, folder


def save_widgets_as_pictures(model: dict[str, Any], **_: Any) -> None:
    """A saved widget outlives its kernel, and JupyterLab would then show "model not found" in place of its picture.

    JupyterLab can be set to save every widget's state too. That of ours is left out, since it may hold a user's photo.
    """
    if model.get("type") != "notebook":
        return
    notebook = model.get("content") or {}
    states = notebook.get("metadata", {}).get("widgets", {}).get(WIDGET_STATE, {}).get("state", {})
    for name, widget in list(states.items()):
        if NOT_SAVED in widget.get("state", {}).get("_dom_classes", ()):
            del states[name]
    for cell in notebook.get("cells", ()):
        for output in cell.get("outputs", ()):
            if output.get("metadata", {}).get(HAS_PICTURE):
                output["data"].pop(WIDGET, None)
