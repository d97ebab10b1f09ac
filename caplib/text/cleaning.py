"""From a caption to its words, for training and for scoring alike."""

import re
import unicodedata

from caplib.config import CLEANINGS
from caplib.errors import CaplibError, unknown
from caplib.text.arabic import arabic_words, folded
from caplib.text.ptb import ptb_tokens

__all__: list[str] = []

LANGUAGES = ("en", "ar")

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


def clean(caption: str, cleaning: str = "standard", lang: str = "en") -> list[str]:
    """A caption's words.

    "standard" keeps every word: Penn Treebank tokens in English, folded words in Arabic. "thesis" is the cleaning
    of the people study, for English. "unfolded" leaves Arabic letters as they were written.
    """
    if lang not in LANGUAGES:
        raise unknown("language", lang, LANGUAGES)
    if cleaning not in CLEANINGS:
        raise unknown("cleaning", cleaning, CLEANINGS)
    if cleaning == "standard":
        return ptb_tokens(caption) if lang == "en" else [folded(word) for word in arabic_words(caption)]
    if cleaning == "unfolded":
        if lang != "ar":
            raise CaplibError("The unfolded cleaning is for Arabic. Pass --lang ar, or use the standard cleaning.")
        return arabic_words(caption)
    if lang != "en":
        raise CaplibError("The thesis's cleaning is for English. Use the standard cleaning for Arabic.")
    return thesis_words(caption)


def readable(caption: str, cleaning: str, lang: str) -> list[str]:
    """The words that a model learns to write. Arabic keeps its spelling, and `Vocabulary` folds it for look-up."""
    return clean(caption, "unfolded" if (cleaning, lang) == ("standard", "ar") else cleaning, lang)


def thesis_words(caption: str) -> list[str]:
    """Lower case, contractions expanded; punctuation, numbers and one-letter words dropped."""
    text = unicodedata.normalize("NFC", caption).lower().replace("’", "'")
    if "'" in text:
        for pattern, expansion in _CONTRACTIONS:
            text = pattern.sub(expansion, text)
    words = re.sub(r"[^\w\s]|_", "", text).split()  # deleted, not spaced: "t-shirt" becomes "tshirt", as published
    return [word for word in words if len(word) > 1 and not word.isnumeric()]
