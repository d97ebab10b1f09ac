"""browse.html, opened from disk in a real browser. It needs Chromium on the path. The ratings are made by the test."""

import pytest
from made_up_study import PLACES, caption, lay_out

from caplib import store
from caplib.browse import browse_page
from caplib.data import Example
from caplib.data.examples import references_of
from caplib.evaluation.ratings import preferences, read_choices
from caplib.evaluation.results import load_system, write_result
from caplib.evaluation.scoring import evaluate

pytestmark = pytest.mark.slow
HOSTILE = '</script><img src=x onerror="document.title=1"> <!-- $title'
TITLES = {"good": "Système <b>good</b>", "poor": "The poor one"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The page, and its two systems. The poor one is right on every fourth photo."""
    folder = lay_out(tmp_path_factory.mktemp("page"))
    test = [Example(f"={n}.png", folder / "images" / f"{n}.png", (caption(n), HOSTILE)) for n in range(48)]
    captions = {
        "good": {e.id: e.captions[0] for e in test},
        "poor": {e.id: f"Café {HOSTILE}" if n % 4 else e.captions[0] for n, e in enumerate(test)},
    }
    for name, said in captions.items():
        scores = evaluate(said, references_of(test), meteor=False)
        write_result(folder / name / "seed0", scores, {"title": TITLES[name]}, said, None)
    pair = tuple(load_system(folder / name) for name in captions)
    groups = {e.id: PLACES[n % 3] for n, e in enumerate(test)}
    store.write_text(folder / "browse.html", browse_page(HOSTILE, test, pair, [pair], groups))
    return (folder / "browse.html").as_uri(), pair


@pytest.fixture
def page(browser, made):
    """It must raise no error, and ask for nothing but itself."""
    page, faults = browser.new_page(viewport={"width": 360, "height": 740}), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(made[0]) or faults.append(request.url))
    page.goto(made[0])
    yield page
    assert faults == []


def shown(page):
    return [int(name[1:-4]) for name in page.locator("article h2 > bdi:first-child").all_inner_texts()]


def test_text_stays_text_and_fits_a_phone(page):
    assert page.title() == HOSTILE and page.locator("b, img[src=x]").count() == 0
    assert page.get_by_text(HOSTILE, exact=True).count() == 31  # the heading, and a reference of each photo
    page.wait_for_function("() => [...document.querySelectorAll('article img')].every(i => i.naturalWidth == 64)")
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360


def test_sorting_filtering_searching_and_pages(page):
    page.get_by_role("button", name="Next").press("Enter")
    assert shown(page) == list(range(30, 48))
    page.get_by_label("Sort by").select_option(label=TITLES["poor"])
    page.get_by_label("Minus").select_option(label=TITLES["good"])
    page.get_by_label("Order").select_option(label="Highest first")
    assert set(shown(page)[:12]) == set(range(0, 48, 4))
    page.get_by_label("Group").select_option(label="beach")
    assert sorted(shown(page)) == list(range(1, 48, 3))
    page.get_by_label("Search").fill("CAFE narrow")
    assert sorted(shown(page)) == [1, 13, 25, 37]


def test_blind_rating_hides_names_survives_a_reload_and_is_read_back(page, made, tmp_path):
    page.get_by_role("link", name="Rate blind").click()
    page.get_by_label("Your name").fill('=Zoë, "1"')
    page.keyboard.press("Enter")
    sides = []
    for number in range(36):
        assert not any(title in page.locator("body").inner_text() for title in TITLES.values())
        sides.append("2" if "café" in page.locator("#left").inner_text() else "1")
        page.keyboard.press("3" if number == 5 else sides[-1])
        if number == 9:
            page.get_by_role("button", name="Undo").click()
            page.reload()
            assert "9 of 36" in page.locator("#progress").inner_text()
            page.keyboard.press(sides[-1])
    assert 9 <= sides.count("1") <= 27 and "Thank you" in page.locator("#progress").inner_text()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as CSV").click()
    download.value.save_as(file := tmp_path / "ratings.csv")
    assert ',"=' not in store.read_text(file) and '\n"=' not in store.read_text(file)
    (found,) = preferences({"good against poor": made[1]}, read_choices([file]))
    assert [found[key] for key in ("a", "b", "ties", "same_captions")] == [35, 0, 1, 12]
