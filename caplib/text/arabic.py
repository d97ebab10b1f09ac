"""The one rule by which Arabic captions become words for scoring."""

import re
import unicodedata

__all__: list[str] = []

_FOLDED = str.maketrans("أإآٱةى٠١٢٣٤٥٦٧٨٩", "ااااهي0123456789")
_TATWEEL = "\u0640"


def arabic_tokens(caption: str) -> list[str]:
    """Drop diacritics and tatweel, fold letters as AraVec does, and split at all that is not a letter or digit."""
    text = unicodedata.normalize("NFKC", caption)  # joins a loose hamza to its letter and undoes presentation forms
    bare = "".join(c for c in text if c != _TATWEEL and unicodedata.category(c) not in ("Mn", "Cf"))
    return re.findall(r"[^\W_]+", bare.translate(_FOLDED).lower())
