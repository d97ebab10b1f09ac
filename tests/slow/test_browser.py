"""A student's first minutes, in real JupyterLab. It needs Chromium on the path."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import requests

from caplib.course.lessons import lay_out
from caplib.data.samples import sample_photos

pytestmark = pytest.mark.slow
MINUTES = 3 * 60_000


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Gives a function that opens a lesson in JupyterLab, runs all its cells, and gives the page."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    folder, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
    lay_out(folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = folder / ".settings" / "@jupyterlab" / "notebook-extension" / "tracker.jupyterlab-settings"
    settings.parent.mkdir(parents=True)
    settings.write_text('{"windowingMode": "none"}')  # or cells out of sight are not in the page
    variables = {
        "JUPYTER_TOKEN": token,
        "JUPYTER_PREFER_ENV_PATH": "1",
        "JUPYTERLAB_SETTINGS_DIR": str(folder / ".settings"),
    }
    variables["JUPYTERLAB_WORKSPACES_DIR"] = str(folder / ".workspaces")
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    command += ["--ServerApp.port_retries=0", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    server = subprocess.Popen(command, cwd=folder, env=os.environ | variables)

    def run(lesson):
        page = browser.new_page(viewport={"width": 1300, "height": 900})
        page.goto(f"http://127.0.0.1:{port}/lab/workspaces/{lesson[:2]}/tree/{lesson}.ipynb?token={token}")
        page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
        page.locator(".jp-InputPrompt", has_text="*").first.wait_for()
        page.locator(".jp-InputPrompt", has_text="*").first.wait_for(state="detached", timeout=MINUTES)
        assert page.locator("[data-mime-type='application/vnd.jupyter.stderr']", has_text="Error").count() == 0
        return page

    try:
        for _ in range(120):
            try:
                requests.get(f"http://127.0.0.1:{port}/api", timeout=5)
                break
            except requests.ConnectionError:
                time.sleep(0.5)
        with playwright.sync_playwright() as driver:
            browser = driver.chromium.launch(executable_path=chromium, args=["--disable-quic"])
            yield run
    finally:
        server.terminate()
        server.wait()


def changes_the_picture(page, action, screenshot):
    from playwright.sync_api import expect

    picture = page.locator("img.widget-image")
    picture.scroll_into_view_if_needed()
    before = picture.get_attribute("src")
    action()
    expect(picture).not_to_have_attribute("src", before, timeout=MINUTES)
    page.screenshot(path=screenshot)


def upload(page, path):
    with page.expect_file_chooser() as chooser:
        page.locator("button.widget-upload").click()
    chooser.value.set_files(path)


def test_a_slider_redraws_the_edges_and_an_answer_stays_hidden_until_asked(lab, tmp_path):
    page = lab("10_classic_vision")
    changes_the_picture(page, lambda: page.locator(".noUi-handle").nth(1).press("PageUp"), tmp_path / "slider.png")
    answer = page.locator("details", has_text="def linked")
    assert not answer.locator("pre").is_visible()
    answer.locator("summary").click()
    assert answer.locator("pre").is_visible()
    page.screenshot(path=tmp_path / "answer.png")


def test_an_uploaded_photo_is_captioned_and_a_broken_one_is_named(lab, tmp_path):
    page = lab("00_caption_your_photo")
    changes_the_picture(page, lambda: upload(page, sample_photos()["cat"]), tmp_path / "upload.png")
    Path(tmp_path, "<b>notes.jpg").write_text("no photo")
    upload(page, tmp_path / "<b>notes.jpg")
    page.get_by_text("Cannot read the photo <b>notes.jpg").wait_for()
