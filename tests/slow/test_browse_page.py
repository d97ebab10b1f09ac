"""browse.html and rate.html, opened from disk in Chromium, which must be on the path. The test makes the ratings."""

from types import SimpleNamespace

import pytest
from made_up_study import PLACES, caption, lay_out

from caplib import store
from caplib.browse import browse_page, rating_page
from caplib.data import Example
from caplib.data.examples import references_of
from caplib.evaluation.ratings import preferences, read_choices
from caplib.evaluation.results import load_system, write_result
from caplib.evaluation.scoring import evaluate

pytestmark = pytest.mark.slow
HOSTILE = '</script><img src=x onerror="document.title=1"> <!-- $title'
TITLES = {"good": "Système <b>good</b>", "poor": "The poor one"}
WORDS = {0: "A man waves.", 1: "a woman waves at many", 2: "一只小狗在跑", 3: "काम", 4: "कम"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The two pages, and their two systems. The poor one is right on every fourth photo."""
    folder = lay_out(tmp_path_factory.mktemp("page"))
    photos = [folder / "images" / f"{n}.png" for n in range(48)]
    test = [Example(f"={n}.png", photos[n], (caption(n), HOSTILE, WORDS.get(n, "nothing"))) for n in range(48)]
    captions = {
        "good": {e.id: e.captions[0] for e in test},
        "poor": {e.id: f"Café <b>$x</script> {n}" if n % 4 else e.captions[0] for n, e in enumerate(test)},
    }
    captions["good"]["=5.png"], captions["poor"]["=5.png"] = "a forest", f"Café {caption(5)}"
    for name, said in captions.items():
        scores = evaluate(said, references_of(test), meteor=False)
        write_result(folder / name / "seed0", scores, {"title": TITLES[name]}, said, None)
    pair = tuple(load_system(folder / name) for name in captions)
    groups = {e.id: PLACES[n % 3] for n, e in enumerate(test)}
    store.write_text(folder / "browse.html", browse_page(HOSTILE, test, pair, groups=groups))
    store.write_text(folder / "rate.html", rating_page(test, [pair]))
    return SimpleNamespace(folder=folder, test=test, pair=pair)


@pytest.fixture
def open_page(browser, made):
    """Opens a file in a new tab of a phone-sized browser. It must raise no error, and ask for nothing but itself."""
    context, faults = browser.new_context(viewport={"width": 360, "height": 740}), []
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("console", lambda message: faults.append(message.text))
    context.on("request", lambda request: request.url.startswith(made.folder.as_uri()) or faults.append(request.url))

    def opened(name, script=""):
        page = context.new_page()
        page.add_init_script(script)
        page.goto((made.folder / name).as_uri())
        return page

    yield opened
    context.close()
    assert faults == []


def shown(page):
    return [int(name[1:-4]) for name in page.locator("article h2 > bdi:first-child").all_inner_texts()]


def test_text_stays_text_and_fits_a_phone(open_page):
    page = open_page("browse.html")
    assert page.title() == HOSTILE and page.locator("b, img[src=x]").count() == 0
    assert page.get_by_text(HOSTILE, exact=True).count() == 31  # the heading, and a reference of each photo
    page.wait_for_function("() => [...document.querySelectorAll('article img')].every(i => i.naturalWidth == 64)")
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360


def test_sorting_filtering_and_pages(open_page):
    page = open_page("browse.html")
    page.get_by_role("button", name="Next").press("Enter")
    assert shown(page) == list(range(30, 48))
    page.get_by_label("Sort by").select_option("poor")
    page.get_by_label("Minus").select_option("good")
    page.get_by_label("Order").select_option(label="Highest first")
    assert shown(page)[:13] == [5, *range(0, 48, 4)]
    assert f"“{TITLES['poor']}” minus that of “{TITLES['good']}”" in page.locator("#selection").inner_text()
    page.get_by_label("Group").select_option(label="forest")
    assert sorted(shown(page)) == list(range(2, 48, 3))
    page.get_by_label("Order").select_option(label="Largest difference")
    assert 5 in shown(page)[:12] and shown(page)[12:] == [8, 20, 32, 44]


def test_search_finds_whole_words(open_page):
    page = open_page("browse.html")
    found = {"man": [0], "MAN*": [0, 1], "*man waves": [0, 1], '"waves at"': [1], "狗": [2], "कम": [4], "4.png": [4]}
    for words, photos in (found | {"cafe narrow, beach": [1, 13, 25, 37], "(\\ [": []}).items():
        page.get_by_label("Search").fill(words)
        assert shown(page) == photos, words


def test_back_and_reload_return_to_the_same_list_and_controls(open_page, made):
    page = open_page("browse.html")
    page.get_by_label("Group").select_option(label="beach")
    page.get_by_label("Sort by").select_option("poor")
    page.get_by_label("Order").select_option(label="Highest first")
    before = shown(page)
    page.goto((made.folder / "rate.html").as_uri())
    for action in (page.go_back, page.reload):
        action()
        assert shown(page) == before and len(before) == 16
        assert page.locator("#group :checked").inner_text() == "beach" and page.input_value("#order") == "highest"


def sign_in(page, name="Ann"):
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")
    return page


def rate(page, times=1):
    """Chooses the good system's caption with the keyboard, and gives the keys."""
    keys = []
    for _ in range(times):
        page.wait_for_function("() => !document.querySelector('#choices').disabled")
        keys.append("2" if "café" in page.locator("#left").inner_text() else "1")
        page.keyboard.press(keys[-1])
    return keys


def saved(page, made, file):
    """The photos that the saved file gives to the good system, to the poor one, and to neither."""
    with page.expect_download() as download:
        page.get_by_role("button", name="Save as CSV").click()
    download.value.save_as(file)
    (found,) = preferences({"good against poor": made.pair}, read_choices([file]))
    return found["a"], found["b"], found["ties"]


def test_a_whole_rating_survives_a_reload_names_no_system_and_is_read_back(open_page, made, tmp_path):
    page = sign_in(open_page("rate.html"), '=Zoë, "1"')
    page.get_by_role("button", name="Neither").click()
    keys = rate(page, 9)
    page.get_by_role("button", name="Undo").dblclick()
    page.reload()
    page.get_by_role("button", name="Start").click()
    assert "9 of 36" in page.locator("#progress").inner_text() and page.locator("b").count() == 0
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
    keys += rate(page, 27)
    assert 9 <= keys.count("1") <= 27 and "Thank you" in page.locator("#progress").inner_text()
    file = tmp_path / "ratings.csv"
    assert saved(page, made, file) == (35, 0, 1)
    text = store.read_text(file) + page.evaluate("() => JSON.stringify(localStorage)")
    assert '\n"=' not in text and "good" not in text and "poor" not in text


def test_held_and_stray_keys_and_a_double_click_rate_nothing_more(open_page):
    page = sign_in(open_page("rate.html"))
    ready = "() => !document.querySelector('#choices').disabled"
    for done, key in enumerate(("Enter", "1"), 1):
        page.wait_for_function(ready)
        page.locator("#left").focus()
        for _ in range(3):
            page.keyboard.down(key)
            page.wait_for_function(ready)
        page.keyboard.up(key)
        assert f"{done} of 36" in page.locator("#progress").inner_text()
    page.locator("#right").dblclick()
    page.wait_for_function(ready)
    for key in ("Space", "Enter", "Numpad2"):  # without Num Lock, that key is an arrow
        page.keyboard.press(key)
    assert "3 of 36" in page.locator("#progress").inner_text()
    page.evaluate("() => ['left', 'left', 'tie'].forEach((id) => document.getElementById(id).click())")
    assert "4 of 36" in page.locator("#progress").inner_text()
    page.locator("#undo").focus()
    for _ in range(3):
        page.keyboard.down("Enter")
    assert "3 of 36" in page.locator("#progress").inner_text()


def test_an_older_tab_saves_what_was_rated_in_another(open_page, made, tmp_path):
    older, newer = sign_in(open_page("rate.html")), sign_in(open_page("rate.html"), " ANN")
    rate(newer, 3)
    older.locator("#progress", has_text="3 of 36").wait_for()
    assert saved(older, made, tmp_path / "ratings.csv") == (3, 0, 0)
    assert "0 of 36" in sign_in(open_page("rate.html"), "Ben").locator("#progress").inner_text()


def test_progress_survives_a_page_that_is_made_again_for_other_questions(open_page, made, tmp_path):
    narrow = tuple(system.on([example.id for example in made.test[:12]]) for system in made.pair)
    store.write_text(made.folder / "again.html", rating_page(made.test, [narrow]))
    rate(page := sign_in(open_page("again.html")), 4)
    store.write_text(made.folder / "again.html", rating_page(made.test, [made.pair[::-1]]))
    page.reload()
    assert "4 of 36" in sign_in(page).locator("#progress").inner_text()
    assert saved(page, made, tmp_path / "ratings.csv") == (4, 0, 0)


def test_without_storage_the_page_says_so_and_keeps_each_raters_choices(open_page, made, tmp_path):
    page = sign_in(open_page("rate.html", "Storage.prototype.setItem = () => { throw new Error('full'); }"))
    rate(page, 2)
    for name in ("Ben", "Ann"):
        page.get_by_role("button", name="Change rater").click()
        sign_in(page, name)
    assert page.get_by_role("alert").is_visible() and saved(page, made, tmp_path / "ratings.csv") == (2, 0, 0)


def test_with_pairs_the_page_of_captions_has_a_blind_mode(open_page, made, tmp_path):
    store.write_text(made.folder / "both.html", browse_page("Both", made.test, made.pair, [made.pair]))
    page = open_page("both.html")
    assert not page.get_by_label("Your name").is_visible()
    page.get_by_role("link", name="Rate blind").click()
    rate(sign_in(page), 2)
    assert TITLES["poor"] not in page.locator("body").inner_text()
    page.wait_for_function("() => !document.querySelector('#choices').disabled")
    page.go_back()
    page.get_by_label("Search").press("1")
    page.go_forward()
    assert saved(page, made, tmp_path / "ratings.csv") == (2, 0, 0)
