"""What the source of the raters' page gives away. tests/slow/test_browse_page.py uses the page in a browser."""

import json
import re

import pytest
from PIL import Image

from caplib.browse import rating_page
from caplib.data import Example
from caplib.data.examples import references_of
from caplib.evaluation.results import load_system, write_result
from caplib.evaluation.scoring import evaluate


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """A test set, and two systems that write the same words for its first photo only."""
    folder = tmp_path_factory.mktemp("rating")
    Image.new("RGB", (8, 8), "teal").save(folder / "teal.png")
    test = [Example(f"holiday-{n}.png", folder / "teal.png", (f"a lighthouse on cliff {n}",)) for n in range(61)]
    for name, caption in (("proposed", "A  Tower , by the sea."), ("baseline", "a mast")):
        said = {example.id: caption for example in test} | {test[0].id: "a rock"}
        scores = evaluate(said, references_of(test), meteor=False)
        write_result(folder / name / "seed0", scores, {"title": f"Our {name} model"}, said, None)
    return test, (load_system(folder / "proposed"), load_system(folder / "baseline"))


def test_the_page_holds_no_name_score_or_reference_and_no_order_of_systems(scored):
    test, pair = scored
    page = rating_page(test, [pair])
    assert not re.search("proposed|baseline|holiday|teal|lighthouse|a rock|CIDEr|score", page)
    assert page == rating_page(test, [pair[::-1], pair]) and page.count('id="photo') == 60
    items = json.loads(re.search('id="content">(.*?)</script>', page)[1])["rate"]["items"]
    first_captions = [first[1] for _, _, first, _ in items]
    assert set(first_captions) == {"a tower, by the sea", "a mast"} and 20 <= first_captions.count("a mast") <= 40
    assert len({alias for _, _, *sides in items for alias, _ in sides}) == 120
