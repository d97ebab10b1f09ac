"""The route by which Jupyter's server sends the files that runs have saved."""

from pathlib import Path

from jupyter_server.base.handlers import AuthenticatedFileHandler
from tornado.web import HTTPError


class SavedFileHandler(AuthenticatedFileHandler):
    """Sends a file of one folder to a user who is logged in. It is always an attachment, so no browser runs it."""

    def validate_absolute_path(self, root: str, absolute_path: str) -> str:
        checked = super().validate_absolute_path(root, absolute_path)
        if not Path(checked).resolve().is_relative_to(root):  # some releases of Tornado follow any symbolic link
            raise HTTPError(403)
        return checked

    def set_extra_headers(self, path: str) -> None:
        self.set_attachment_header(Path(path).name)
