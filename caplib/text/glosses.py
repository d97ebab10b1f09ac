"""English word-by-word glosses of Arabic captions, for readers who know no Arabic.

arabic_glosses.csv is model-written. It holds the words that the Arabic captioner uses most, in their usual sense.
"""

import csv
from functools import cache
from importlib.resources import files

from caplib.text.arabic import arabic_words, folded

__all__ = ["gloss"]

UNKNOWN = "?"
# Arabic joins these to the next word. The longest come first.
_PREFIXES = {"وال": "and-the", "بال": "with-the", "لل": "to-the", "ال": "the", "و": "and", "ب": "with"}


def gloss(caption: str) -> str:
    """One English word or hyphenated phrase for each Arabic word, in the order of reading, or "?" if it is not listed.

    >>> gloss("كلب أبيض وأسود يركض على العشب")
    'dog white and-black runs on the-grass'
    """
    return " ".join(_gloss_of(folded(word)) for word in arabic_words(caption))


def _gloss_of(word: str) -> str:
    known = _glosses()
    if word in known:
        return known[word]
    for prefix, meaning in _PREFIXES.items():
        if word.startswith(prefix) and (stem := word.removeprefix(prefix)) in known:
            return f"{meaning}-{known[stem]}"
    return UNKNOWN


@cache
def _glosses() -> dict[str, str]:
    lines = (files(__package__) / "arabic_glosses.csv").read_text("utf-8").splitlines()
    return {folded(arabic): english for arabic, english in csv.reader(lines)}
