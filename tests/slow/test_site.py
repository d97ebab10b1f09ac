"""The site that `make site` builds, as files and in a browser. The browser needs Chromium on the path."""

import functools
import http.server
import re
import subprocess
import sys
import threading
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook

from caplib.course.lessons import find_lessons

pytestmark = pytest.mark.slow
PROJECT = Path(__file__).parents[2]
PHONE, TABLET, DESKTOP = 375, 900, 1400
FIRST = "notebooks/00_caption_your_photo"


def build(source, site):
    pytest.importorskip("myst_nb")
    subprocess.run([sys.executable, "-m", "sphinx", "-qW", "-c", PROJECT / "docs/site", source, site], check=True)
    return site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return build(PROJECT, tmp_path_factory.mktemp("built") / "site")


@pytest.fixture(scope="module")
def address(site):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def visit(browser, address):
    """Opens a page at a width. The test fails if a script does, or if a page asks for anything outside the site."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.route(
        re.compile(f"^(?!file:|blob:|{re.escape(address)})"),
        lambda route: (faults.append(route.request.url), route.abort()),
    )

    def go(name, width):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.goto(f"{address}{name}.html").ok
        return page

    yield go
    page.close()
    assert faults == []


def test_the_site_has_every_lesson_and_public_name_and_no_broken_link(site):
    front, reference = ((site / page).read_text("utf-8") for page in ("index.html", "docs/site/reference.html"))
    assert all(f"notebooks/{lesson.path.stem}.html" in front for lesson in find_lessons())
    names = (line.partition(":")[0] for line in (PROJECT / "tests/stored/interface.txt").read_text().splitlines())
    assert [name for name in names if name.startswith("caplib.") and f'id="{name}"' not in reference] == []
    assert "capsul" in (site / "searchindex.js").read_text("utf-8")


def test_every_picture_has_alt_text(site):
    pictures = [tag for page in site.rglob("*.html") for tag in re.findall("<img [^>]*>", page.read_text("utf-8"))]
    assert pictures
    assert [tag for tag in pictures if not re.search(r'alt="(?!\S*_images/|&lt;)[^"]', tag)] == []
    assert 'alt="A picture. Your photo: ' in (site / f"{FIRST}.html").read_text("utf-8")


def test_every_widget_is_said_to_be_a_still_picture(site):
    for lesson in find_lessons():
        text, page = lesson.path.read_text("utf-8"), (site / f"notebooks/{lesson.path.stem}.html").read_text("utf-8")
        assert page.count("This is a still picture") == text.count("explore(") + text.count("with_upload(")


def test_a_named_page_is_linked_and_a_linked_solution_is_not_copied(tmp_path):
    files = {
        "README.md": "# Front\n\n[One](notebooks/assignments/1.ipynb) [Notes](notebooks/assignments/notes.md#marks)",
        "CHANGELOG.md": "# Changes",
        "docs/data.md": "# Data\n\n[All](../notebooks/assignments/) [Helpers](../notebooks/assignments/helpers.py)",
        "docs/site/reference.md": "# Reference",
        "docs/install.md": "# Other\n\nSee `docs/data.md`, docs/data.md and `docs/absent.md`.",
        "notebooks/00_a.ipynb": nbformat.writes(new_notebook(cells=[new_markdown_cell("# A lesson")])),
    }
    files |= dict.fromkeys(
        (f"notebooks/assignments/{name}" for name in ("1.ipynb", "notes.md", "helpers.py")), "SECRET"
    )
    for name, text in files.items():
        (file := tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    site = build(tmp_path / "source", tmp_path / "site")
    assert [file for file in site.rglob("*") if file.is_file() and b"SECRET" in file.read_bytes()] == []
    (paragraph,) = re.findall("<p>See .*", (site / "docs/install.html").read_text("utf-8"))
    assert re.findall('href="(.*?)"', paragraph) == ["data.html", "data.html"]


@pytest.mark.parametrize("width", [PHONE, TABLET])
def test_the_menu_and_the_contents_open_on_a_narrow_screen(visit, width):
    page = visit(FIRST, width)
    page.locator(".secondary-toggle").click()
    page.locator("dialog[open]").get_by_role("link", name="Your photo").click()
    page.locator("dialog[open]").wait_for(state="detached")
    assert page.url.endswith("#your-photo")
    page.locator(".primary-toggle").click()
    page.locator("dialog[open]").get_by_role("link", name=re.compile("^20")).click()
    page.wait_for_url("**/20_data.html")


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_there_is_one_search_button(visit, width):
    page = visit(FIRST, width)
    page.locator(".search-button__button:visible").click()  # which fails if there are two
    page.keyboard.type("capsules\n")
    page.locator("#search-results a[href*='65_capsules']").first.wait_for()


@pytest.mark.parametrize("name", ["index", "genindex", "docs/site/reference", "docs/performance", FIRST])
def test_a_page_is_no_wider_than_a_phone(visit, name):
    assert visit(name, PHONE).evaluate("document.documentElement.scrollWidth") <= PHONE


@pytest.mark.parametrize("name", ["notebooks/55_comparing", "docs/architecture"])
def test_whatever_is_too_wide_shrinks_or_says_that_it_scrolls(visit, name):
    page = visit(name, PHONE)
    page.locator(".wide-hint").first.wait_for()
    clipped = page.locator("article *").evaluate_all(
        """all => all.filter(e => getComputedStyle(e).overflowX != 'visible' && e.scrollWidth > e.clientWidth + 1)
        .filter(e => e.checkVisibility()).map(e => [e.tagName, e.previousElementSibling?.className])"""
    )
    assert clipped and [tag for tag, above in clipped if tag == "math" or above != "wide-hint"] == []
    page.set_viewport_size({"width": 2 * DESKTOP, "height": 800})
    page.wait_for_function(f"document.querySelectorAll('.wide-hint').length < {len(clipped)}")


def test_wrapped_code_keeps_its_indentation_and_is_copied_unchanged(visit):
    name = "notebooks/29_whole_captioner"
    cells = nbformat.read(PROJECT / f"{name}.ipynb", as_version=4).cells
    source = next(cell.source for cell in cells if "class Attention" in cell.source)
    code = visit(name, PHONE).locator(".cell_input pre", has_text="class Attention")
    assert code.evaluate("pre => (getSelection().selectAllChildren(pre), getSelection().toString())").strip() == source
    first, *later = code.locator(".code-line", has_text="ops.softmax").evaluate(
        """line => [...line.children].filter(word => word.textContent.trim())
        .map(word => word.getBoundingClientRect()).map(box => [box.left, box.top])"""
    )
    wrapped = [left for left, top in later if top > first[1] + 5]
    assert wrapped and min(wrapped) > first[0]


def test_a_lesson_does_not_open_with_the_cell_for_colab(visit):
    page = visit(FIRST, DESKTOP)
    assert "%pip install" in page.locator("article").text_content()
    assert "%pip install" not in page.locator("article").inner_text()


def test_slides_on_an_upright_phone_are_readable_have_arrows_and_follow_a_turn(browser, address):
    page = browser.new_page(viewport={"width": PHONE, "height": 800}, is_mobile=True)  # which zooms out on a wide page
    page.goto(f"{address}notebooks/55_comparing.slides.html")
    text = page.locator(".ready section.present p").first
    assert text.evaluate("p => parseFloat(getComputedStyle(p).fontSize) * Reveal.getScale()") >= 16
    assert page.locator(".wide-hint").count() > page.locator(".wide-hint:last-child").count() == 0
    while not page.locator("section.present h2").count():
        page.get_by_role("button", name="next slide").click()
    heading = page.locator("section.present h2").inner_text()
    page.set_viewport_size({"width": 800, "height": PHONE})
    page.locator("body:not(.upright) .ready section.present h2", has_text=heading).wait_for()
    page.close()


@pytest.mark.parametrize("from_disk", [False, True])
def test_the_download_link_gives_the_notebook(visit, site, from_disk):
    page = visit(FIRST, PHONE)
    if from_disk:
        page.goto((site / f"{FIRST}.html").as_uri())
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the notebook").click()
    assert download.value.suggested_filename == f"{Path(FIRST).name}.ipynb"
    assert download.value.path().read_bytes() == (PROJECT / f"{FIRST}.ipynb").read_bytes()


def test_a_lesson_leads_to_its_slides_and_the_keys_turn_them(visit):
    page = visit(FIRST, DESKTOP)
    page.get_by_role("link", name="Show as slides").click()
    page.locator(".ready section.present h1").wait_for()
    assert "%pip install" not in page.content()
    page.keyboard.press("ArrowRight")
    page.locator("section.present h2", has_text="Six photos").wait_for()


@pytest.mark.parametrize("lesson", find_lessons(), ids=lambda lesson: lesson.number)
def test_the_slides_hold_every_heading_and_picture_and_fold_the_answers(visit, site, lesson):
    name = f"notebooks/{lesson.path.stem}"
    body = (site / f"{name}.html").read_text("utf-8").partition("<article")[2].partition("</article>")[0]
    page = visit(f"{name}.slides", DESKTOP)
    page.locator(".reveal.ready").wait_for()
    assert len(set(page.locator(".slides h2").all_text_contents())) == body.count("<h2>")
    assert page.locator(".slides img").count() == body.count("<img ")
    assert page.locator(".slides details:not([open])").count() == body.count("<details>")
