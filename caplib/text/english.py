"""The two tokenizers for English: the Penn Treebank's, and the simpler cleaning of the people study.

The first gives the tokens of COCO's official evaluation without Java: in lower case, and without punctuation. Like
Stanford's tokenizer it is a longest-match lexer. It has the rules that captions need, and docs/scoring.md gives its
measured agreement with the Java one.
"""

import functools
import re
import unicodedata
from itertools import chain

_LETTER = r"(?:[^\W\d_]|[\u0300-\u036f\u064b-\u065f])"
_ALNUM = rf"(?:{_LETTER}|\d)"
_CLITIC = r"'(?:[msd]|re|ve|ll)"
_PART = rf"(?:[dol]'{_ALNUM})?{_ALNUM}+"
_ABBREVIATIONS = (
    "mr|mrs|ms|drs?|profs?|sens?|reps?|lt|col|gen|govs?|adm|rev|maj|sgt|cpl|pvt|mt|capt|ste?|ave|pres|lieut|hon|ft|"
    "jr|sr|bros|blvd|rd|esq|inc|cos?|corp|ltd|plc|rt|dept|assn|univ|intl|bldg|tel|est|ext|sq|etc|al|seq|vs|cf|"
    "jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec|mon|tues?|wed|thu|thurs|fri|ala|ariz|calif|colo|conn|fla|mich|va"
)
_ABBREVIATION = re.compile(rf"(?:[a-z](?:\.[a-z])*|{_ABBREVIATIONS})\.", re.IGNORECASE)
# A rule's token is its group 1 where it has one. What follows the group counts towards the longest match.
_RULES = [
    re.compile(rule, re.IGNORECASE)
    for rule in (
        r"(can)not|(gon|wan)na|(got)ta|(lem|gim)me",
        rf"({_LETTER}{_ALNUM}*(?:[.!?]{_LETTER}{_ALNUM}*)*){_CLITIC}",
        r"([a-z]*[a-mo-z])n't",
        rf"{_LETTER}{_ALNUM}*(?:[.!?]{_LETTER}{_ALNUM}*)*",
        rf"(?:{_CLITIC}|n't)(?![a-z])",
        r"'n'|'n$|'em|'till?|'cause|'[2-9]0s|'\d\d$|[ldj]'|y'(?=[a-z])|ol'|dunkin'|somethin'|c'mon|li'l",
        rf"(?-i:[A-HJ-XZn])'{_LETTER}{{2,}}|{_LETTER}+[aeiouy]'(?-i:[aeiouA-Z]){_LETTER}*",
        r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
        rf"{_PART}(?:[-_\u2010\u2011]{_PART})*",
        r"[a-z0-9][a-z0-9.,]*(?:-[a-z0-9]+)+",
        r"[a-z0-9]+(?:-[a-z]+){0,2}(?:/[a-z0-9]+(?:-[a-z]+){0,2}){1,2}",
        r"(?-i:[A-Z]+(?:[+&][A-Z]+)+|[A-Z]*\$)",
        _ABBREVIATION.pattern,
        rf"({_ALNUM}+\.)[,;:]",
        r"-[lr][rsc]b-|</?[a-z][a-z0-9_:.-]*/?>",
        rf"[#@]{_LETTER}{_ALNUM}*",
        r"[<>]?[:;=][-o*']?(?-i:[()DPdpO\\{@|\[\]])(?![a-z])",
        r"https?://[^\s\"<>|()]*[^\s\"<>|.!?(){},-]|[a-z0-9][\w.+-]*@(?:[\w-]+\.)*[\w-]+",
        r"[?!]+|\.{3,}|-{2,4}|-{5,}|\*+|_+|#+|@+|<<|>>",
        r".",
    )
]
_PLAIN = str.maketrans(
    {"’": "'", "‘": "`", "“": '"', "”": '"', "«": '"', "»": '"', "…": "...", "–": "--", "—": "--", "\u00ad": ""}
)
# The official script drops "-LRB-" after it has made it "-lrb-", so brackets stay as words.
_RENAMED = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-", "£": "#", "€": "$"}
_RENAMED |= {"¢": "cents", "¼": "1/4", "½": "1/2", "¾": "3/4"}
_DROPPED = re.compile(r"""['"`?!,:;]|\.+|-{1,4}""")
# An initial keeps its full stop, unless a word that opens sentences follows.
_LAST_INITIAL = re.compile(r"\.(?<=\s[A-Za-z]\.)(?=\s+(?:An?|The|There|This|That|These|He|She|It|They|In|At)\s)")
_SPLIT_WORDS = {"cannot", "gonna", "wanna", "gotta", "lemme", "gimme"}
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


def ptb_tokens(caption: str) -> list[str]:
    """Penn Treebank tokens, in lower case and without punctuation."""
    text = unicodedata.normalize("NFC", caption).replace("&amp;", "&").replace("&quot;", '"').replace("&apos;", "'")
    text = _LAST_INITIAL.sub("", text)
    if not text.isascii():
        text = text.translate(_PLAIN)
    return list(chain.from_iterable(map(_lex, text.split())))


@functools.lru_cache(maxsize=100_000)
def _lex(chunk: str) -> tuple[str, ...]:
    """The tokens of a run of characters that holds no space."""
    word = chunk
    if chunk.endswith((".", ",")) and chunk.isascii() and not _ABBREVIATION.fullmatch(chunk):
        word = chunk[:-1]
    if word.isalpha() and word.lower() not in _SPLIT_WORDS:  # most chunks, which need none of the rules
        return (word.lower(),)
    tokens, position = [], 0
    while position < len(chunk):
        matches = filter(None, (rule.match(chunk, position) for rule in _RULES))
        longest = max(matches, key=lambda match: match.end())
        token = longest.group(longest.lastindex or 0)
        position += len(token)
        if not _DROPPED.fullmatch(token) and not _untokenizable(token):
            tokens.append("".join(_RENAMED.get(c, c) for c in token.lower()))
    return tuple(tokens)


def _untokenizable(token: str) -> bool:
    """Emoji beyond the basic plane and invisible characters, which Stanford's tokenizer deletes."""
    return len(token) == 1 and (ord(token) > 0xFFFF or token == "\ufe0f" or unicodedata.category(token)[0] == "C")


def thesis_words(caption: str) -> list[str]:
    """Lower case, contractions expanded; punctuation, numbers and one-letter words dropped."""
    text = unicodedata.normalize("NFC", caption).lower().replace("’", "'")
    if "'" in text:
        for pattern, expansion in _CONTRACTIONS:
            text = pattern.sub(expansion, text)
    words = re.sub(r"[^\w\s]|_", "", text).split()  # deleted, not spaced: "t-shirt" becomes "tshirt", as published
    return [word for word in words if len(word) > 1 and not word.isnumeric()]
