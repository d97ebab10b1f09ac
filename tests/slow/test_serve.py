"""`caplib serve` in a process of its own, with Chromium. Both record and block whatever would leave this computer."""

import base64
import hashlib
import io
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pillow_heif
import psutil
import pytest
from PIL import Image

from caplib.data.samples import credit, sample_photos
from caplib.folders.model import pretrained_folder
from caplib.images import load_photo

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("gradio"), reason="needs the serve extra")]
HOSTILE = "<b>{{value}} ${1+1} @children <img src=x onerror=alert(1)>"
FUNCTIONS = "/gradio_api/component_server/"
JSON = {"Content-Type": "application/json"}
# The command, which prints a line for each thing that it must not do.
WATCHED = """
import os, sys, webbrowser

def watch(event, arguments):
    sends = event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname")
    if sends or (event == "socket.bind" and arguments[1][0] not in ("127.0.0.1", "::1")):
        print("FAULT", event, arguments, flush=True)
        raise OSError("blocked by the test")
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and is_serving:
        print("FAULT", event, arguments, flush=True)

is_serving = False
sys.addaudithook(watch)
webbrowser.open = lambda address: print("FAULT browser", flush=True)
from caplib import cli

def at_desktop(usual=cli.serve._person_at_desktop):
    global is_serving
    is_serving = True
    return usual()

cli.serve._person_at_desktop = at_desktop
{change}
sys.exit(cli.main())
"""
# Its first caption is a digest of the pixels, and its maps look at the left, then at the right.
FAKE = f"""
import hashlib
import numpy as np
from caplib.images import load_photo
from caplib.inference.captions import ScoredCaption
from caplib import captioner

class Fake:
    def __init__(self, folder):
        self.words = ["قطة", "تنام"] if folder.lang == "ar" else ["<b>left</b>", "right" * 20]

    def best_captions(self, photos, n):
        digest = hashlib.sha256(load_photo(photos[0])).hexdigest()
        return [[ScoredCaption(text, -1.5) for text in (digest, {HOSTILE!r}, " ".join(self.words))[:n]]]

    def attention(self, photo):
        return self.words, np.eye(2, dtype="float32")[:, None]

    def as_seen(self, photo):
        return load_photo(photo)

captioner.ConvertedCaptioner = Fake
"""


@contextmanager
def serving(folder, models, change=FAKE):
    """It runs in `folder`, under variables that ask for all that it must not do. `decoy` accepts no connection."""
    (folder / "private.txt").write_text("private")
    (folder / "temporary").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as decoy, (folder / "errors.txt").open("w") as errors:
        decoy_address = f"http://127.0.0.1:{decoy.getsockname()[1]}"
        switches = ("SHARE", "MCP_SERVER", "SSR_MODE", "ANALYTICS_ENABLED", "VIBE_MODE", "RUN_HISTORY", "DEBUG")
        variables = {f"GRADIO_{name}": "True" for name in switches} | {
            "GRADIO_SERVER_NAME": "0.0.0.0",
            "GRADIO_ALLOWED_PATHS": str(folder),
            "GRADIO_ROOT_PATH": decoy_address,
            "FASTAPI_OTEL_AUTO_CONFIGURE": "true",
            "OTEL_EXPORTER_OTLP_ENDPOINT": decoy_address,
            "BROWSER": "true",
            "TMPDIR": str(folder / "temporary"),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        command = [sys.executable, "-c", WATCHED.replace("{change}", change), "serve", *models, "--port", "0"]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": errors}
        with subprocess.Popen(command, cwd=folder, env=os.environ | variables, text=True, **pipes) as process:
            try:
                line = process.stdout.readline()
                found = re.match(r"The page is at (http://127\.0\.0\.1:(\d+)/)", line)
                assert found, line + (folder / "errors.txt").read_text()
                yield SimpleNamespace(
                    process=process, address=found[1], port=int(found[2]), folder=folder, decoy=decoy_address
                )
                process.terminate()
                assert (process.wait(60), process.stdout.read()) == (0, "")
            finally:
                process.kill()
    if change == FAKE:
        lines = (folder / "errors.txt").read_text().splitlines()
        assert [line for line in lines if not line.startswith("caplib: loading")] == []
        assert list((folder / "temporary").iterdir()) == []


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    shutil.copytree(pretrained_folder("en"), folder / HOSTILE)
    with serving(folder, ["en-large", HOSTILE, "ar"]) as running:
        yield running


@pytest.fixture(scope="module")
def chromium(launch_chromium):
    """With a made-up camera, and no way to look up a host."""
    flags = [
        "--use-fake-device-for-media-stream",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    return launch_chromium(*flags)


@contextmanager
def opened(chromium, address, width=360, height=740):
    """The page must raise no error and ask no other host. Chromium logs an error for what the page's policy blocks."""
    faults = []
    with chromium.new_context(viewport={"width": width, "height": height}) as context:
        context.set_default_timeout(120_000)
        context.route(lambda url: not url.startswith(address), lambda r: (faults.append(r.request.url), r.abort()))
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("console", lambda said: said.type == "error" and faults.append((said.text, said.location["url"])))
        page = context.new_page()
        page.goto(address)
        page.wait_for_function("() => document.querySelector('#upload')?.onclick")
        yield page
    assert faults == []


@pytest.fixture
def page(chromium, server):
    with opened(chromium, server.address) as page:
        yield page


def upload(page, file):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload a photo").click()
    chooser.value.set_files(file)


def captions(page):
    page.locator("article:last-child .caption").wait_for()
    return page.locator(".caption").all_inner_texts()


def digest(photo):
    return hashlib.sha256(load_photo(photo)).hexdigest()


def pixels(image):
    return load_photo(io.BytesIO(base64.b64decode(image.get_attribute("src").split(",")[1])), None)


def ask(server, path, method="GET", body=None, headers=None):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return SimpleNamespace(status=response.status, headers=response.headers, content=response.read())


def test_a_sample_gets_every_models_captions_as_text_on_a_phone(page):
    page.get_by_role("button", name="coffee").click()
    assert captions(page) == [digest(sample_photos()["coffee"])] * 3
    assert credit("coffee") in page.locator("#source").inner_text()
    assert page.locator("article bdi").all_inner_texts() == ["en-large", HOSTILE, "ar"]
    assert page.locator(".alternative").first.inner_text() == HOSTILE and page.locator("b, img[src=x]").count() == 0
    widths = "() => [...document.querySelectorAll('html, #caplib *')].map(e => e.getBoundingClientRect().right)"
    assert max(page.evaluate(widths)) <= 360 and page.evaluate("() => document.documentElement.scrollWidth") <= 360


def test_each_word_has_its_map_in_reading_order(page):
    page.get_by_role("button", name="cat").click()
    captions(page)
    large, english, arabic = page.locator("article").all()
    assert "has no attention maps" in large.inner_text() and large.locator("figure").count() == 0
    left, right = (pixels(image) for image in english.locator("figure img").all())
    assert left[:, :50].mean() > 3 * right[:, :50].mean() and right[:, -50:].mean() > 3 * left[:, -50:].mean()
    for article, sign in ((english, 1), (arabic, -1)):
        first, second = (figure.bounding_box()["x"] for figure in article.locator("figure").all())
        assert np.sign(second - first) == sign
    assert arabic.locator(".caption").evaluate("e => getComputedStyle(e).direction") == "rtl"


def test_uploads_are_read_as_the_command_reads_them(page, tmp_path):
    cat, sideways = Image.open(sample_photos()["cat"]), Image.Exif()
    sideways[0x0112] = 6
    cat.resize((4000, 3000)).save(tmp_path / "sideways.jpg", exif=sideways, quality=98)
    pillow_heif.from_pillow(cat).save(tmp_path / "قطة.heic")
    Image.fromarray(np.asarray(cat.convert("L")).astype("uint16") * 16).save(tmp_path / "deep.png")
    for name, is_tall in (("sideways.jpg", True), ("قطة.heic", False), ("deep.png", False)):
        upload(page, tmp_path / name)
        page.locator("#source", has_text=name).wait_for()
        assert captions(page) == [digest(tmp_path / name)] * 3
        height, width, _ = pixels(page.locator("#photo")).shape
        assert (height > width) == is_tall


def test_a_photo_may_be_dropped_or_pasted(page):
    give = """([kind, bytes]) => {
        const data = new DataTransfer();
        data.items.add(new File([Uint8Array.from(bytes)], kind));
        const events = {drop: DragEvent, paste: ClipboardEvent};
        document.dispatchEvent(new events[kind](kind, {dataTransfer: data, clipboardData: data}));
    }"""
    for kind, colour in (("drop", "red"), ("paste", "blue")):
        Image.new("RGB", (8, 8), colour).save(file := io.BytesIO(), "PNG")
        page.evaluate(give, [kind, list(file.getvalue())])
        assert captions(page) == [digest(file)] * 3


def test_a_file_at_the_limit_is_taken(server):
    """Without the browser, since Playwright takes over a minute to copy requests of this size."""
    rocket = sample_photos()["rocket"]
    (component,) = json.loads(ask(server, "/config").content)["components"]
    content = base64.b64encode(rocket.read_bytes().ljust(100_000_000, b"\0")).decode()
    data = {"name": "padded.jpg", "content": content, "model": 0}
    call = {"component_id": component["id"], "fn_name": "caption", "session_hash": "test", "data": data}
    assert digest(rocket).encode() in ask(server, FUNCTIONS, "POST", json.dumps(call), JSON).content


def test_a_bad_file_gets_a_message_in_place_of_the_last_captions(page, tmp_path):
    page.get_by_role("button", name="cat").click()
    captions(page)
    (tmp_path / "<b>notes.jpg").write_text("not a photo")
    (tmp_path / "empty.png").touch()
    (tmp_path / "cut.png").write_bytes(sample_photos()["cat"].read_bytes()[:50_000])
    with (tmp_path / "huge.jpg").open("wb") as huge:
        huge.truncate(100_000_001)
    causes = {"<b>notes.jpg": "no known image format", "empty.png": "is empty", "cut.png": "truncated"}
    for name, cause in (causes | {"huge.jpg": "the limit is 100 MB"}).items():
        upload(page, tmp_path / name)
        assert cause in page.locator("#problem", has_text=name).inner_text()
        assert page.locator(".caption, .waiting, b").count() == 0 and not page.locator("#photo").is_visible()


def test_the_camera_takes_a_photo_and_is_then_turned_off(page):
    page.get_by_role("button", name="Use the camera").click()
    assert "The camera did not start" in page.locator("#problem", has_text="camera").inner_text()
    page.context.grant_permissions(["camera"])
    page.get_by_role("button", name="Use the camera").click()
    page.locator("#camera").wait_for()
    track = page.evaluate_handle("() => document.querySelector('#camera').srcObject.getTracks()[0]")
    page.get_by_role("button", name="Take the photo").click()
    assert len(captions(page)) == 3 and track.evaluate("track => track.readyState") == "ended"
    red, green, blue = np.median(pixels(page.locator("#photo")), axis=(0, 1))
    assert green > 100 > red + blue  # Chromium's made-up camera sees green


def test_a_late_answer_about_an_earlier_photo_is_dropped(page):
    held = []
    page.route(f"**{FUNCTIONS}", lambda route: held.append(route), times=1)
    page.get_by_role("button", name="cat").click()
    page.get_by_role("button", name="rocket").click()
    captions(page)
    with page.expect_request_finished():
        held[0].continue_()
    page.wait_for_timeout(500)
    assert captions(page) == [digest(sample_photos()["rocket"])] * 3


def test_it_listens_on_this_computer_only_and_starts_no_other_program(server):
    process = psutil.Process(server.process.pid)
    listening = [tuple(each.laddr) for each in process.net_connections() if each.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", server.port)] and process.children() == []


def test_other_hosts_and_sites_are_refused_but_may_link_to_the_page(server):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    for headers in ({"Host": "localhost:9000"}, link):
        response = ask(server, "/", headers=headers)
        assert response.status == 200 and "default-src 'self'" in response.headers["Content-Security-Policy"]
    others = [{"Host": "localhost.example"}, {"Origin": server.decoy}, {"Origin": "null"}]
    for headers in (*others, {"Sec-Fetch-Site": "same-site"}, link | {"Sec-Fetch-Dest": "iframe"}):
        assert ask(server, "/", headers=headers).status == 403
        assert ask(server, FUNCTIONS, "POST", "{}", JSON | headers).status == 403


def test_it_serves_no_file_fetches_no_address_and_takes_no_other_upload(server):
    private = server.folder / "private.txt"
    files = ["/private.txt", f"/gradio_api/file={private}", f"/static/{private}", f"/assets/{'../' * 20}{private}"]
    for path in (*files, f"/gradio_api/file={server.decoy}", f"/gradio_api/proxy={server.decoy}"):
        assert ask(server, path).status in (403, 404), path
    form = '--x\r\nContent-Disposition: form-data; name="files"; filename="a.jpg"\r\n\r\nphoto\r\n--x--\r\n'
    for path, status in (("/gradio_api/upload", 404), (FUNCTIONS, 415)):
        assert ask(server, path, "POST", form, {"Content-Type": "multipart/form-data; boundary=x"}).status == status
    assert ask(server, FUNCTIONS, "POST", None, JSON | {"Content-Length": str(134_000_000)}).status == 413
    assert ask(server, FUNCTIONS, "POST", None, JSON | {"Transfer-Encoding": "chunked"}).status == 411


def test_ctrl_c_ends_it_quietly_during_an_upload_and_the_page_says_so(chromium, tmp_path):
    with serving(tmp_path, []) as server, chromium.new_page() as page:
        page.goto(server.address)
        page.locator("article").first.wait_for()
        assert page.locator("article bdi").all_inner_texts() == ["en-large", "en"]
        with closing(HTTPConnection("127.0.0.1", server.port)) as unfinished:
            unfinished.request("POST", FUNCTIONS, b" " * 3_000_000, JSON | {"Content-Length": "9000000"})
            server.process.send_signal(signal.SIGINT)
            server.process.wait(60)
        page.get_by_role("button", name="cat").click()
        page.locator("#problem", has_text="caplib did not answer").wait_for()


def test_a_busy_port_is_refused_only_if_it_was_asked_for(refused, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    from caplib.serve import server

    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        assert f"Cannot listen on port {port}" in refused("serve", "en", "--port", port)
        monkeypatch.setattr(server, "_USUAL_PORT", port)
        with server.listen(None) as listener:
            assert listener.getsockname()[1] != port


def test_real_models_give_the_captions_of_the_command(chromium, caplib, tmp_path, monkeypatch):
    photo = sample_photos()["astronaut"]
    expected = [caplib("caption", photo, "--model", name)[1].split("\t")[1].strip() for name in ("en", "ar")]
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with serving(tmp_path, ["en", "ar"], change="") as server, opened(chromium, server.address) as page:
        upload(page, photo)
        assert captions(page) == expected
        words = [" ".join(article.locator("figcaption").all_inner_texts()) for article in page.locator("article").all()]
        assert words == expected and page.locator(".alternative").count() == 4
