"""The one rule by which Arabic captions become words."""

import re
import unicodedata
from collections.abc import Iterable

__all__ = ["arabic_words", "folded"]

_FOLDED = str.maketrans("أإآٱةى", "ااااهي")
_DIGITS = str.maketrans("٠١٢٣٤٥٦٧٨٩", "0123456789")
_TATWEEL = "\u0640"


def arabic_words(caption: str) -> list[str]:
    """Words as they are read: diacritics and tatweel dropped, split at all that is not a letter or digit.

    >>> arabic_words("كَلْبٌ يركـــض!") == ["كلب", "يركض"]
    True
    """
    text = unicodedata.normalize("NFKC", caption)  # joins a loose hamza to its letter and undoes presentation forms
    bare = "".join(c for c in text if c != _TATWEEL and unicodedata.category(c) not in ("Mn", "Cf"))
    return re.findall(r"[^\W_]+", bare.translate(_DIGITS).lower())


def folded(word: str) -> str:
    """One spelling for the letters that writers confuse, as in AraVec's keys. It is for look-up, not for reading.

    >>> folded("امرأة") == folded("امراه")
    True
    """
    return word.translate(_FOLDED)


def has_diacritics(caption: str) -> bool:
    return re.search("[\u064b-\u0652]", caption) is not None


def is_arabic(text: str) -> bool:
    return re.search("[\u0621-\u064a]", text) is not None


def mostly_arabic(texts: Iterable[str]) -> bool:
    arabic = [is_arabic(text) for text in texts]
    return 2 * sum(arabic) > len(arabic)
