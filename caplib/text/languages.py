"""One record for each language: how its captions are split into words, compared, written and scored.

Every ISO 639-1 code has a record, made from Unicode's locale data. `_SPECIAL` holds the rules that this data lacks.
"""

import functools
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import regex
from babel import Locale, localedata
from babel.core import get_global
from fontTools.unicodedata import script_horizontal_direction

from caplib.errors import CaplibError, Option
from caplib.text import arabic, spelling, unicode
from caplib.text.english import ptb_tokens, thesis_words

__all__ = ["Language", "language"]


@dataclass(frozen=True)
class Cleaning:
    """One way from a caption to its words. `tokenizer` and `references` describe it in a score's protocol.

    Without a `split` of its own it uses the language's. If it `folds`, spellings that fold alike score alike.
    """

    tokenizer: str
    references: str
    folds: bool = False
    split: Callable[[str], list[str]] | None = None


@dataclass(frozen=True)
class Meteor:
    """How METEOR 1.5 is started, and how a score's protocol says so."""

    options: tuple[str, ...]
    description: str


def _stemmed(code: str) -> Meteor:
    """pycocoevalcap ships METEOR's stemmers and function words, but a table of paraphrases for English alone."""
    return Meteor(("-l", code, "-m", "exact stem"), "this language's stems and function words, without paraphrases")


_BY_WORD = Cleaning("unicode", "all words kept and case folded", folds=True)
_BY_CHARACTER = Cleaning("unicode-characters", "spaces and punctuation dropped", folds=True)


@dataclass(frozen=True, kw_only=True)
class Language:
    """All that caplib knows about a language. Get one from `language`.

    >>> french = language("fr")
    >>> words = french.split("L’homme mange un « Œuf ».")
    >>> words
    ["l'", 'homme', 'mange', 'un', 'œuf']
    >>> french.join(words)
    "l'homme mange un œuf"
    """

    code: str
    name: str
    scripts: tuple[str, ...]  # ISO 15924 codes, the usual script first
    separator: str = " "  # what is written between two words
    splitter: Callable[[str], list[str]] | None = None  # replaces Unicode's rules, `respellings` and `elisions`
    respellings: tuple[tuple[str, str], ...] = ()  # patterns and replacements that correct the text before it is split
    elisions: str = ""  # a pattern for the short words that end in an apostrophe, such as the l of l'homme
    folds: tuple[Callable[[str], str], ...] = (unicode.caseless,)
    cleanings: Mapping[str, Cleaning] = field(default_factory=lambda: {"standard": _BY_WORD}, hash=False)
    meteor: Meteor = Meteor(("-l", "other"), "language-neutral settings")
    in_protocol: bool = True  # whether a protocol names the language and METEOR's settings, or its tokenizer does
    common_words: str = ""  # nearly every caption has one of these, so they identify the language
    cannot_end: str = ""  # a caption that stops on one of these words is unfinished
    function_words: str = ""  # they name nothing in the photo. All other words are content words
    names_objects: bool = False  # whether caplib's lists of objects and genders are in this language
    labels: tuple[str, str] = ("Model", "Yours")  # of a generated caption and a reference, in a gallery

    @property
    def spaced(self) -> bool:
        """Whether its script shows where a word ends. If not, each character counts as a word."""
        return self.scripts[0] not in unicode.UNSPACED_SCRIPTS

    @property
    def right_to_left(self) -> bool:
        """Whether its usual script runs from right to left."""
        return script_horizontal_direction(self.scripts[0], "LTR") == "RTL"

    def split(self, caption: str) -> list[str]:
        """A caption's words, in lower case and as they are read."""
        if self.splitter:
            return self.splitter(caption)
        text = unicode.normalized(caption)
        for pattern, replacement in self.respellings:
            text = regex.sub(pattern, replacement, text)
        if not self.spaced:
            return unicode.characters(text)
        if not self.elisions:
            return unicode.words(text)
        parts = regex.split(rf"(?i)(?<![\w-])((?:{self.elisions})')(?=\s*\w)", text)  # text, elision, text, ...
        words = unicode.words(parts[0])
        for elision, following in zip(parts[1::2], parts[2::2], strict=True):
            words += [elision.lower(), *unicode.words(following)]
        return words

    def fold(self, word: str) -> str:
        """One form for all the spellings of a word. It is for comparing, not for reading."""
        for fold in self.folds:
            word = fold(word)
        return word

    def folded(self, words: Sequence[str]) -> list[str]:
        """The words as they are compared. In a language without spaces, no space can change them."""
        if not self.spaced:  # "iphone 12" and "iphone12" are one word
            runs = groupby(unicode.characters("".join(words)), unicode.is_unspaced)
            regrouped: list[str] = []
            for unspaced, run in runs:
                regrouped += run if unspaced else ["".join(run)]
            words = regrouped
        return [folded for word in words if (folded := self.fold(word))]

    def content_words(self, words: Sequence[str]) -> list[str]:
        """The folded words, less those such as "a" and "with". Where caplib has no list of these, all stay.

        >>> language("en").content_words(["a", "dog", "with", "a", "ball"])
        ['dog', 'ball']
        """
        return [word for word in self.folded(words) if word not in self._function_words]

    @functools.cached_property
    def _function_words(self) -> frozenset[str]:
        return frozenset(self.folded(self.function_words.split()))

    def join(self, words: Sequence[str]) -> str:
        """The caption that these words make."""
        return spelling.join(words, self.separator, bool(self.elisions), None if self.spaced else unicode.is_unspaced)

    def cleaning(self, name: str) -> Cleaning:
        """The cleaning of that name, if this language has it."""
        if name not in self.cleanings:
            owners = [language(code) for code, rules in _SPECIAL.items() if name in rules.get("cleanings", ())]
            if not owners:
                raise CaplibError(f'Unknown cleaning "{name}". Choose from: {", ".join(self.cleanings)}.')
            raise CaplibError(
                f"The {name} cleaning is for {owners[0].name}, and the language is set to {self.name}. ",
                Option("lang", owners[0].code, verb="Pass"),
                ", or use the standard cleaning.",
            )
        return self.cleanings[name]

    def protocol(self, cleaning: str) -> dict[str, str]:
        """What a score's protocol says about the treatment of the text."""
        chosen = self.cleaning(cleaning)
        named = {"lang": self.code, "meteor": self.meteor.description} if self.in_protocol else {}
        return {"tokenizer": chosen.tokenizer, "references": chosen.references, **named}


def _letters(written: str, folded: str, dropped: str = "") -> tuple[Callable[[str], str], ...]:
    """Unicode's caseless form, and then one letter for another."""
    table = str.maketrans(written, folded, dropped)
    return unicode.caseless, lambda word: word.translate(table)


def _tone_on_second_vowel(word: str) -> str:
    """Vietnamese writes the tone mark of oa, oe and uy on either vowel: "hòa" and "hoà" are one word."""
    letters = unicodedata.normalize("NFD", word)
    letters = regex.sub("(o(?=.[ae])|u(?=.y))([\u0300\u0301\u0303\u0309\u0323])(.)", r"\1\3\2", letters)
    return unicodedata.normalize("NFC", letters)


_DOTLESS_I = (("İ", "i"), ("I", "ı"))
_NO_HARAKAT = ("[\u064b-\u0652\u0640]", "")  # short vowels, and the tatweel that stretches a word
_NO_NIQQUD = (r"(?=\p{Hebrew})\p{Mn}", "")
_PERSIAN_LETTERS = (_NO_HARAKAT, ("[يى]", "ی"), ("ك", "ک"))  # an Arabic keyboard types the first of each

_SPECIAL: dict[str, dict[str, Any]] = {
    "en": {
        "scripts": ("Latn",),
        "splitter": ptb_tokens,
        "folds": (),
        "cleanings": {
            "standard": Cleaning("ptb", "all words kept"),
            "thesis": Cleaning("thesis", "one-letter words and numbers dropped", split=thesis_words),
        },
        "meteor": Meteor(("-l", "en", "-norm"), "English stems, synonyms and paraphrases"),
        "in_protocol": False,
        "common_words": "the of with and is are on at to his her their its for from by while",
        "cannot_end": "a an the with of in on and",
        "function_words": "'s a about above across against along an and another are around as at be behind being "
        "beside between by down each for from front has have he her him his in inside into is it its near next of off "
        "on one onto other out over she some that the their them there they this through to top towards under up while "
        "who with",
        "names_objects": True,
    },
    "ar": {
        "splitter": arabic.arabic_words,
        "folds": (arabic.folded,),
        "cleanings": {
            "standard": Cleaning("arabic", "diacritics dropped and letters folded", folds=True),
            "unfolded": Cleaning("arabic-unfolded", "diacritics dropped and letters as written"),
        },
        "in_protocol": False,
        "common_words": "في على من مع إلى عن أمام فوق بجانب عبر",
        "cannot_end": "في على من مع إلى و",
        "function_words": "في على من مع إلى و عن أمام فوق تحت خلف بجانب عبر بين بينما خلال بالقرب نحو",
        "labels": ("النموذج", "المرجع"),
    },
    "az": {"respellings": _DOTLESS_I},
    "bo": {"separator": "་"},
    "ca": {"elisions": "[dlmnst]", "common_words": "un una amb els les de del al per que dos dues"},
    "cs": {"meteor": Meteor(("-l", "cz", "-m", "exact"), "this language's function words, without paraphrases")},
    "da": {"meteor": _stemmed("da")},
    "de": {
        "meteor": _stemmed("de"),
        "common_words": "ein eine einem einen einer der das dem und mit auf im vor zwei über",
        "cannot_end": "eine einem einen einer der die das dem den und mit in im",
    },
    "dz": {"separator": "་"},
    "es": {
        "meteor": _stemmed("es"),
        "common_words": "un una unos unas el la los las de del en con y que por sobre",
        "cannot_end": "un una el la los las de del en con y a",
    },
    "fa": {
        "respellings": (
            *_PERSIAN_LETTERS,
            (r"(?<!\w)(ن?می) +(?=\w)", "\\1\u200c"),  # a space typed for the non-joiner, after a verb's prefix
            (r"(?<=\w) +(ها|های|هایی)(?!\w)", "\u200c\\1"),  # and before the plural's suffix
        ),
        "folds": _letters("أإةۀ", "ااهه", "\u0654"),
        "common_words": "یک در است از با را که روی به هستند",
        "cannot_end": "یک در از با که به و",
        "labels": ("مدل", "مرجع"),
    },
    "fi": {"meteor": _stemmed("fi")},
    "fr": {
        "elisions": "[cdjlmnst]|(?:jus|lors|puis|quoi)?qu",
        "folds": (unicode.caseless, lambda word: word.replace("œ", "oe")),
        "meteor": _stemmed("fr"),
        "common_words": "un une le la les des du de et dans sur avec en au deux",
        "cannot_end": "un une le la les des du de et dans sur avec à l' d'",
    },
    "he": {"respellings": (_NO_NIQQUD, ("׳", "'"), (r'(?<=\p{Hebrew})"(?=\p{Hebrew}\b)', "״"))},
    "hi": {"scripts": ("Deva",)},
    "hu": {"meteor": _stemmed("hu")},
    "hy": {"respellings": (("[՛՜՞]", ""),)},  # stress, exclamation and question marks stand inside a word
    "it": {
        "elisions": "[cdl]|un|(?:a|co|da|de|ne|su|que)ll|quest",
        "meteor": _stemmed("it"),
        "common_words": "un una uno il la le gli di con su che e sul sulla della",
    },
    "ja": {"scripts": ("Hani", "Hira", "Kana")},
    "ko": {"scripts": ("Hang",)},
    "nb": {"meteor": _stemmed("no")},
    "nl": {"meteor": _stemmed("nl"), "common_words": "een het de en met op van twee voor"},
    "no": {"meteor": _stemmed("no")},
    "pt": {"meteor": _stemmed("pt"), "common_words": "um uma o os de da em com e na que dois duas"},
    "ro": {"respellings": (("[şŞ]", "ș"), ("[ţŢ]", "ț")), "meteor": _stemmed("ro")},
    "ru": {"folds": _letters("ё", "е", "\u0301"), "meteor": _stemmed("ru")},
    "sh": {"scripts": ("Latn", "Cyrl")},
    "sv": {"meteor": _stemmed("se")},
    "tr": {"respellings": _DOTLESS_I, "meteor": _stemmed("tr"), "common_words": "bir ve ile iki içinde üzerinde"},
    "ur": {
        "respellings": _PERSIAN_LETTERS,
        "folds": _letters("هة", "ہۃ"),
        "common_words": "ایک ہے ہیں میں کے کی کا پر اور سے",
    },
    "vi": {"folds": (*_letters("ð", "đ"), _tone_on_second_vowel)},
    "zh": {"scripts": ("Hani", "Bopo")},
}


def language(code: str) -> Language:
    """The record of the language with this ISO 639-1 code.

    >>> turkish = language("tr")
    >>> turkish.name, turkish.split("KIRMIZI bir İP")
    ('Turkish', ['kırmızı', 'bir', 'ip'])
    """
    if not isinstance(code, str) or code not in _names():
        raise CaplibError(
            f'Unknown language "{code}".{_hint(str(code))} Pass a two-letter ISO 639-1 code, such as en, ar, de or zh.'
        )
    return _language(code)


def language_of(protocol: Mapping[str, Any]) -> Language:
    """The language that a score was made in. A protocol that does not name it has that language's own tokenizer."""
    if "lang" in protocol:
        return language(protocol["lang"])
    for code, rules in _SPECIAL.items():
        if any(each.tokenizer == protocol["tokenizer"] for each in rules.get("cleanings", {}).values()):
            return language(code)
    raise CaplibError(f'These scores are from an unknown tokenizer, "{protocol["tokenizer"]}". Score them again.')


def with_common_words() -> list[Language]:
    """The languages that can be recognised by their common words."""
    return [language(code) for code, rules in _SPECIAL.items() if "common_words" in rules]


def likeliest_in(script: str) -> Language | None:
    """The language with the most writers of a script."""
    code = get_global("likely_subtags").get(f"und_{script}", "").partition("_")[0]
    return language(code) if code in _names() else None


@functools.cache
def _language(code: str) -> Language:
    rules = _SPECIAL.get(code, {})
    record = Language(code=code, name=_names()[code], scripts=_scripts(code))
    if record.scripts[0] == "Arab":
        record = replace(record, respellings=(_NO_HARAKAT,))
    record = replace(record, **rules)
    return record if record.spaced else replace(record, cleanings={"standard": _BY_CHARACTER})


@functools.cache
def _names() -> dict[str, str]:
    return {code: name for code, name in Locale("en").languages.items() if len(code) == 2}


def _scripts(code: str) -> tuple[str, ...]:
    likely = get_global("likely_subtags")
    tags = [likely.get(code, f"{code}_Latn"), *likely.values(), *sorted(localedata.locale_identifiers())]
    found = (tag.split("_")[1] for tag in tags if tag.startswith(f"{code}_"))
    return tuple(dict.fromkeys(script for script in found if len(script) == 4))


@functools.lru_cache(maxsize=1000)
def code_of(name: str) -> str | None:
    """The ISO 639-1 code of a language that is written as "de", "de-AT", "deu_Latn" or "German"."""
    start = name.strip().lower().replace("_", "-").partition("-")[0]
    alias = get_global("language_aliases").get(start, "").partition("_")[0]
    for code in (start, alias, _codes_by_name().get(start)):
        if code in _names():
            return code
    return None


@functools.cache
def _codes_by_name() -> dict[str, str]:
    return {name.lower(): code for code, name in _names().items()}


def _hint(given: str) -> str:
    """What was meant by a name ("German"), a longer code ("deu", "pt-BR") or a country's code ("jp")."""
    country = given.strip().replace("_", "-").partition("-")[0].upper()
    meant = code_of(given) or code_of(get_global("likely_subtags").get(f"und_{country}", ""))
    return f' Did you mean "{meant}", for {_names()[meant]}?' if meant else ""
