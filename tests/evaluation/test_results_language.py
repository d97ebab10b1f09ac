"""A results file in several languages gives the results in the language that is scored."""

import pytest

from caplib.evaluation import score

KNOWN = {"a.jpg": ["Eine Eule sitzt im Stall."], "b.jpg": ["Rauch steigt aus dem Kamin."]}
SAID = {"a.jpg": "eine Eule im Stall", "b.jpg": "Rauch aus dem Kamin"}


@pytest.mark.parametrize(
    "rows",
    [
        [{"image": p, "lang": lang, "caption": c} for p in SAID for lang, c in (("en", "a view"), ("de", SAID[p]))],
        [{"image": p, "caption_en": "a view", "caption_de": c} for p, c in SAID.items()],
    ],
)
def test_lang_chooses_among_the_results(json_file, rows):
    found = score(json_file("said.json", rows), KNOWN, lang="de", meteor=False)
    assert found == score(SAID, KNOWN, lang="de", meteor=False)
