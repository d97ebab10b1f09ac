"""Download links: the server's route, and what a kernel shows with it and without it."""

import os
import secrets
import socket
import subprocess
import sys
import time
from html.parser import HTMLParser
from types import SimpleNamespace

import pytest
import requests

from caplib import plots
from caplib.errors import CaplibError
from caplib.lab import server
from caplib.plots import links
from caplib.workspace import Workspace

ODD_NAME = "a&b #1 'صورة' 50%.txt"


@pytest.fixture(scope="module")
def jupyter(tmp_path_factory):
    """A real server on this computer, below /user/ann/. Its CAPLIB_HOME is hidden, as the default one is."""
    folder, token = tmp_path_factory.mktemp("server"), secrets.token_hex()
    (folder / "lessons").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    variables = {"JUPYTER_TOKEN": token, "JUPYTER_PREFER_ENV_PATH": "1", "JUPYTER_DATA_DIR": str(folder / "jupyter")}
    variables["CAPLIB_HOME"] = str(folder / ".caplib")
    command = [sys.executable, "-m", "jupyter_server", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    command += ["--ServerApp.port_retries=0", "--ServerApp.base_url=/user/ann/"]
    process = subprocess.Popen(command, cwd=folder / "lessons", env=os.environ | variables)
    site, session = f"http://127.0.0.1:{port}", requests.Session()
    session.trust_env = False  # no proxy

    def ask(path, method="GET", logged_in=True):
        headers = {"Authorization": f"token {token}"} if logged_in else {}
        session.cookies.clear()
        return session.request(method, site + path, headers=headers, allow_redirects=False, timeout=30)

    try:
        for _ in range(240):
            try:
                ask("/user/ann/api")
                break
            except requests.ConnectionError:
                time.sleep(0.5)
        (runs := folder / ".caplib" / "runs").mkdir(parents=True)  # the first run comes after the server's start
        (runs / "page.html").write_text("<p>results</p>")
        (runs.parent / "private.txt").write_text("private")
        yield SimpleNamespace(ask=ask, runs=runs, url="/user/ann/caplib/runs/")
    finally:
        process.terminate()
        process.wait()


class Anchors(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name == "href"]

    def handle_data(self, text):
        self.text += text


@pytest.fixture
def shown(jupyter, monkeypatch):
    """The links that a kernel of that server shows to a person."""
    outputs = []
    monkeypatch.setenv("CAPLIB_HOME", str(jupyter.runs.parent))
    monkeypatch.setenv(server.RUNS_URL, jupyter.url)
    monkeypatch.setenv(server.RUNS_FOLDER, str(jupyter.runs.resolve()))
    monkeypatch.setattr(links, "kernel_is_attended", lambda: True)
    monkeypatch.setattr(
        "IPython.display.display", lambda data, raw=False: raw and outputs.append(Anchors(data["text/html"]))
    )
    return outputs


def show_a_figure():
    workspace = Workspace()
    workspace.show(plots.subplots()[0], "loss.v2")
    return workspace.figures


def test_the_route_sends_attachments_to_a_logged_in_reader_and_changes_nothing(jupyter):
    page = jupyter.url + "page.html"
    answer = jupyter.ask(page)
    assert answer.text == "<p>results</p>" and answer.headers["Content-Disposition"].startswith("attachment")
    assert jupyter.ask(page, logged_in=False).headers["Location"].startswith("/user/ann/login")
    assert {jupyter.ask(page, method).status_code for method in ("PUT", "POST", "DELETE")} == {405}
    assert jupyter.ask("/caplib/runs/page.html").status_code == 404


def test_the_route_sends_nothing_from_outside_the_runs(jupyter):
    assert jupyter.ask(jupyter.url + "..%2Fprivate.txt").status_code == 403
    assert jupyter.ask(jupyter.url + (jupyter.runs.parent / "private.txt").as_posix()).status_code == 403
    assert jupyter.ask(jupyter.url).status_code == 403
    if sys.platform != "win32":
        (jupyter.runs / "link.txt").symlink_to(jupyter.runs.parent / "private.txt")
        assert jupyter.ask(jupyter.url + "link.txt").status_code == 403


def test_the_links_under_a_figure_give_its_two_files(jupyter, shown, capsys):
    figures = show_a_figure()
    (output,) = shown
    assert output.text == "Download: PNG, PDF" and capsys.readouterr().out == ""
    sent = [jupyter.ask(address).content for address in output.addresses]
    assert sent == [(figures / name).read_bytes() for name in ("loss.v2.png", "loss.v2.pdf")]


def test_a_folder_gives_a_link_to_each_file_and_names_stay_text(jupyter, shown):
    names = [ODD_NAME, "tables/scores.csv", *([] if sys.platform == "win32" else ['x"><img src=y>.txt'])]
    for name in [*names, ".caplib-files.json"]:
        (file := jupyter.runs / "study" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(name.encode())
    plots.downloads(jupyter.runs / "study")
    (output,) = shown
    assert output.tags == {"small", "a"} and output.text == f"Download: {', '.join(names)}"
    assert [jupyter.ask(address).content.decode() for address in output.addresses] == names


def test_a_person_gets_the_path_of_a_file_that_no_route_sends(jupyter, shown, monkeypatch, capsys):
    plots.downloads(outside := jupyter.runs.parent / "private.txt")
    assert capsys.readouterr().out == f"Saved at {outside}\n"
    monkeypatch.delenv(server.RUNS_URL)
    figures = show_a_figure()
    (line,) = capsys.readouterr().out.splitlines()
    assert str(figures / "loss.v2.png") in line and shown == []


@pytest.mark.parametrize("has_route", [True, False])
def test_a_batch_run_stores_neither_links_nor_paths(shown, monkeypatch, capsys, has_route):
    """A run that is started in JupyterLab's terminal knows the route too."""
    monkeypatch.setattr(links, "kernel_is_attended", lambda: False)
    if not has_route:
        monkeypatch.delenv(server.RUNS_URL)
    plots.downloads(show_a_figure())
    assert (shown, capsys.readouterr().out) == ([], "")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(CaplibError, match=r"nothing to download at .*report\.pdf"):
        plots.downloads(tmp_path / "report.pdf")
