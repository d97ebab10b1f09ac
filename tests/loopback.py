"""A server on this machine, to which every address of every data set is turned."""

import hashlib
import io
import tarfile
import threading
import zipfile
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from caplib.data.fetch import job
from caplib.data.fetch.sources import DATASETS


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content, start = self.server.files.get(self.path[1:]), int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.asked.append(start)
        if content is None:
            return self.send_error(404)
        partial = "Range" in self.headers and self.server.resumes
        start = start if partial else 0
        if start >= len(content) > 0:
            return self.send_error(416)
        self.send_response(206 if partial else 200)
        self.send_header("Content-Length", len(content) - start)
        if partial:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        with suppress(ConnectionError):  # the client hangs up on an answer that it does not want
            self.wfile.write(content[start : self.server.drop_at])

    def log_message(self, *_):
        pass


@contextmanager
def serving(files, monkeypatch):
    """`files` are by the name in their address. A mirror's is "mirror/NAME"."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.asked, server.drop_at, server.resumes = files, [], None, True
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    site = f"http://127.0.0.1:{server.server_port}"

    def here(each):
        md5 = each.md5 and hashlib.md5(files[each.name]).hexdigest()
        mirrors = tuple(f"{site}/mirror/{each.name}" for _ in each.mirrors)
        return replace(each, url=f"{site}/{each.name}", megabytes=3, md5=md5, mirrors=mirrors)

    for name, dataset in DATASETS.items():
        monkeypatch.setitem(DATASETS, name, replace(dataset, downloads=tuple(map(here, dataset.downloads))))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(job, "RETRIES", 0)
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def cifar_archive(classes, copies=2):
    """Red pictures: `copies` of each class to train on, and one to test."""
    red = np.array([[0, label, *[255] * 1024, *[0] * 2048] for label in range(len(classes))], "uint8").tobytes()
    files = {"train.bin": red * copies, "test.bin": red, "fine_label_names.txt": "\n".join(classes).encode()}
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, data in files.items():
            (member := tarfile.TarInfo(f"cifar-100-binary/{name}")).size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()
