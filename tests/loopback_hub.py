"""A server on this computer that answers as the Hugging Face hub does."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from huggingface_hub import constants


class Hub(BaseHTTPRequestHandler):
    """Serves OWNER/NAME/COMMIT/FILE from a folder. `main` is a model's last commit."""

    def do_HEAD(self):
        if "/resolve/" not in self.path:  # the client also asks the hub's API about other things than files
            self.send_error(404)
            return b""
        self.server.asked.append(self.path)
        owner, name, _, revision, file = (self.path.strip("/").split("/", 4) + [""] * 4)[:5]
        commits = sorted((self.server.folder / owner / name).glob("*" if revision == "main" else revision))
        found = commits and (commits[-1] / file).is_file()
        content = (commits[-1] / file).read_bytes() if found else b""
        self.send_response(200 if found else 404 if commits else 401)
        if commits:
            self.send_header("X-Repo-Commit", commits[-1].name)
        if not found:
            self.send_header("X-Error-Code", "EntryNotFound" if commits else "RepoNotFound")
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@contextmanager
def serving(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Hub)
    server.folder, server.asked = tmp_path / "hub", []
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
