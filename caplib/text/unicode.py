"""Words, case and spelling by Unicode's character properties, for any language."""

import functools
import unicodedata

import regex

# The scripts that put no space between words.
UNSPACED_SCRIPTS = ("Hani", "Hira", "Kana", "Bopo", "Yiii", "Thai", "Laoo", "Khmr", "Mymr")

_JOINERS = "\u200c\u200d"  # the zero-width non-joiner and joiner, which are a part of Persian and Indic spelling
_OF_UNSPACED_SCRIPT = "[" + "".join(rf"\p{{sc={script}}}" for script in UNSPACED_SCRIPTS) + "ー]"
_UNSPACED = rf"[{_OF_UNSPACED_SCRIPT}&&[\p{{L}}\p{{Nl}}]]"
# Thai and Lao write some vowels as letters before or after their consonant. Burmese has signs that \X leaves out.
_CHARACTER = rf"\p{{Logical_Order_Exception}}?(?={_UNSPACED})\X[\p{{M}}ะาๅະາ]*"


def _word(letters: str) -> str:
    """A hyphen or an apostrophe stays inside a word, and a point, a comma or a colon inside a number."""
    run = rf"{letters}[{letters}\p{{M}}{_JOINERS}]*"
    return rf"{run}(?:(?:['·״-]|(?<=\d)[.,:٫](?=\d)){run})*"


_WORDS = regex.compile(_word(r"[\p{L}\p{N}]"), regex.V1)
_CHARACTERS = regex.compile(_CHARACTER + "|" + _word(rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"), regex.V1)
_STARTS_UNSPACED = regex.compile(_UNSPACED, regex.V1)
_INVISIBLE = regex.compile(rf"[\p{{Default_Ignorable_Code_Point}}--[\u200b{_JOINERS}]]", regex.V1)
_DISPLAY_FORMS = regex.compile("[\ufb00-\ufdff\ufe70-\uffef]+")  # ligatures, and joined, wide and narrow forms
_PLAIN = str.maketrans(dict.fromkeys("’‘ʼ´", "'") | dict.fromkeys("\u2010\u2011", "-") | {"\u200b": " "})
_DIGIT = regex.compile(r"\d")


def normalized(text: str) -> str:
    """The text as it reads, in one encoding, with one apostrophe and one hyphen and no invisible characters."""
    text = _INVISIBLE.sub("", unicodedata.normalize("NFC", text))
    text = _DISPLAY_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return unicodedata.normalize("NFC", text).translate(_PLAIN)


def words(text: str) -> list[str]:
    """The words in lower case, with their vowel signs and without punctuation."""
    return _WORDS.findall(text.lower())


def characters(text: str) -> list[str]:
    """Like `words`, but in a script without spaces each character, with its vowel signs, is a word."""
    return _CHARACTERS.findall(text.lower())


def is_unspaced(word: str) -> bool:
    return _STARTS_UNSPACED.match(word) is not None


@functools.lru_cache(maxsize=100_000)
def caseless(word: str) -> str:
    """Unicode's caseless form, with ASCII digits: "Straße" and "STRASSE" are both "strasse"."""
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", word).casefold())
    text = _DIGIT.sub(lambda found: str(unicodedata.decimal(found[0], found[0])), text)
    return "".join(character for character in text if character not in _JOINERS and not character.isspace())
