"""The cleaning of the people study, for English."""

import re
import unicodedata

# In order: the irregular ones first. A possessive 's is no contraction and only loses its apostrophe.
_CONTRACTIONS = [
    (re.compile(pattern), expansion)
    for pattern, expansion in (
        (r"\bcan't\b", "can not"),
        (r"\bwon't\b", "will not"),
        (r"\bshan't\b", "shall not"),
        (r"\bain't\b", "is not"),
        (r"\blet's\b", "let us"),
        (r"\b(he|she|it|that|there|here|what|who|where)'s\b", r"\1 is"),
        (r"n't\b", " not"),
        (r"'re\b", " are"),
        (r"'ve\b", " have"),
        (r"'ll\b", " will"),
        (r"'d\b", " would"),
        (r"'m\b", " am"),
    )
]


def thesis_words(caption: str) -> list[str]:
    """Lower case, contractions expanded; punctuation, numbers and one-letter words dropped."""
    text = unicodedata.normalize("NFC", caption).lower().replace("’", "'")
    if "'" in text:
        for pattern, expansion in _CONTRACTIONS:
            text = pattern.sub(expansion, text)
    words = re.sub(r"[^\w\s]|_", "", text).split()  # deleted, not spaced: "t-shirt" becomes "tshirt", as published
    return [word for word in words if len(word) > 1 and not word.isnumeric()]
