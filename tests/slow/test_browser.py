"""A student's first minutes, in real JupyterLab. It needs Chromium on the path."""

import base64
import io
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import pytest
import requests
from PIL import Image

from caplib.course.lessons import find_lessons, lay_out
from caplib.data.samples import sample_photos
from caplib.workspace import Workspace

pytestmark = pytest.mark.slow
MINUTES = 3 * 60_000
MAGENTA = (255, 0, 255)
UPLOAD_ONLY = """
from caplib import plots
from caplib.data.samples import sample_photos
from caplib.plots.widgets import with_upload

with_upload(lambda photo: plots.captioned([("Yours", photo, [])]), sample_photos()["cat"])
"""
SAVED_FIGURE = """
from caplib import plots
from caplib.workspace import Workspace

workspace = Workspace(name="browser")
figure, axes = plots.subplots(height=1.5)
axes.plot([3, 2, 1.5])
workspace.show(figure, "loss")
plots.downloads(workspace.figures)
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Gives a function that opens a lesson in JupyterLab, runs all its cells, and gives the page."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    folder, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
    lay_out(folder)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(UPLOAD_ONLY)])
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "upload_only.ipynb")
    Image.new("RGB", (64, 48), MAGENTA).save(folder / "mine.png")
    notebook.cells[0].source = UPLOAD_ONLY.replace('sample_photos()["cat"]', '"mine.png"')
    nbformat.write(notebook, folder / "own_photo.ipynb")
    notebook.cells[0].source = SAVED_FIGURE
    nbformat.write(notebook, folder / "saved_figure.ipynb")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = folder / ".settings" / "@jupyterlab" / "notebook-extension" / "tracker.jupyterlab-settings"
    settings.parent.mkdir(parents=True)
    settings.write_text('{"windowingMode": "none"}')  # or cells out of sight are not in the page
    variables = {
        "JUPYTER_TOKEN": token,
        "JUPYTER_PREFER_ENV_PATH": "1",
        "JUPYTER_DATA_DIR": str(folder / ".data"),  # where it notes the notebooks that it trusts
        "JUPYTERLAB_SETTINGS_DIR": str(folder / ".settings"),
    }
    variables["JUPYTERLAB_WORKSPACES_DIR"] = str(folder / ".workspaces")
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    command += ["--ServerApp.port_retries=0", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    server = subprocess.Popen(command, cwd=folder, env=os.environ | variables)

    def run(lesson, run_cells=True):
        page = browser.new_page(viewport={"width": 1300, "height": 900})
        page.goto(f"http://127.0.0.1:{port}/lab/workspaces/{lesson[:2]}/tree/{lesson}.ipynb?token={token}")
        page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
        if not run_cells:
            return page
        choose(page, "Run", "Run All Cells")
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


def choose(page, menu, command):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.locator(".lm-Menu").get_by_text(command, exact=True).click()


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


def test_a_15_mb_photo_is_captioned_and_sampled_and_a_broken_one_is_named(lab, tmp_path):
    large = np.array(Image.open(sample_photos()["cat"]).convert("RGB").resize((2800, 1900)))
    Image.fromarray(large).save(tmp_path / "large.png", compress_level=0)
    assert (tmp_path / "large.png").stat().st_size > 15e6

    page = lab("00_caption_your_photo")
    changes_the_picture(page, lambda: upload(page, tmp_path / "large.png"), tmp_path / "upload.png")
    sampling = page.locator(".jp-CodeCell", has_text="temperature=")
    assert "cat" not in sampling.locator(".jp-OutputArea").inner_text()
    sampling.locator(".cm-content").press("Control+Enter")
    sampling.locator(".jp-OutputArea", has_text=" cat").wait_for(timeout=MINUTES)

    Path(tmp_path, "<b>notes.jpg").write_text("no photo")
    upload(page, tmp_path / "<b>notes.jpg")
    page.get_by_text("Cannot read the photo <b>notes.jpg").wait_for()
    changes_the_picture(page, lambda: upload(page, sample_photos()["rocket"]), tmp_path / "small.png")


def test_a_photo_given_by_its_path_is_shown_and_not_saved(lab):
    def has_magenta(png):
        return (np.array(Image.open(io.BytesIO(png)).convert("RGB")) == MAGENTA).all(axis=2).any()

    page = lab("own_photo")
    assert has_magenta(page.locator("img.widget-image").screenshot())
    with page.expect_response(lambda answer: answer.request.method == "PUT" and "/api/contents/" in answer.url) as put:
        choose(page, "File", "Save Notebook")
    (output,) = page.request.get(put.value.url).json()["content"]["cells"][0]["outputs"]
    assert not has_magenta(base64.b64decode(output["data"]["image/png"]))


def test_a_link_under_a_figure_downloads_its_file(lab, tmp_path):
    page = lab("saved_figure")
    for text, name in (("PNG", "loss.png"), ("PDF", "loss.pdf"), ("loss.pdf", "loss.pdf")):
        with page.expect_download() as download:
            page.get_by_role("link", name=text, exact=True).click()
        assert download.value.suggested_filename == name
        assert download.value.path().read_bytes() == (Workspace(name="browser").figures / name).read_bytes()
    page.screenshot(path=tmp_path / "links.png")


def test_a_copied_lessons_link_opens_the_manual(lab, tmp_path):
    lesson = next(lesson for lesson in find_lessons() if "](../docs/glossary.md" in lesson.path.read_text("utf-8"))
    page = lab(lesson.path.stem, run_cells=False)
    page.locator(".jp-RenderedMarkdown a[href*='docs/glossary.md']").first.click()
    page.get_by_role("tab", name="glossary.md").wait_for()
    page.screenshot(path=tmp_path / "manual.png")


def test_a_saved_widget_is_a_picture_once_its_kernel_has_gone(lab, tmp_path):
    page = lab("upload_only")
    page.locator("img.widget-image").wait_for()
    assert page.locator(".jp-OutputArea-child").count() == 1
    with page.expect_response(lambda answer: answer.request.method == "PUT" and "/api/contents/" in answer.url) as put:
        choose(page, "File", "Save Notebook")
    saved = page.request.get(put.value.url).text()
    assert "image/png" in saved and "widget-view" not in saved
    changes_the_picture(page, lambda: upload(page, sample_photos()["rocket"]), tmp_path / "saved.png")
    with page.expect_response(lambda answer: answer.request.method == "DELETE" and "/api/sessions/" in answer.url):
        choose(page, "Kernel", "Shut Down Kernel")
    page.reload()
    page.locator(".jp-RenderedImage img").wait_for()
    assert page.get_by_text("model not found").count() == 0
    page.screenshot(path=tmp_path / "reloaded.png")
