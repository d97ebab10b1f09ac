"""What the name of a column or a key says about it. Names are matched in lower case, without separators."""

import functools
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from caplib.data.own.conversations import ANSWER
from caplib.text.languages import code_of

Key = int | str  # a column's place, or an entry's key. The keys of nested entries are joined by dots
Row = Mapping[Any, Any]
Header = Mapping[Any, str]

PHOTO = r"(image|img|photo|picture)(file)?(name|path)?s?|(file)?(name|path)s?|file|(اسم)?(ال)?(صورة|ملف)"
ID = r"(image|img|photo|coco)(id|key)s?"
REQUEST_ID = r"key|(custom|record)id"  # what a batch of requests to a model calls each of them
CAPTION = r"(caption|comment|text|description|sentence|reference|raw|(?:ال)?(?:وصف|تعليق))(str|text)?s?#?\d*"
PREDICTION = (
    r"(model)?(pred|predict|prediction|predicted|generated|generation|hypothesis|candidate|output|response|answer"
    r"|completion)(caption|text)?s?"
)
TRUTH = r"(gt|groundtruth|label|target|ref)(caption|text)?s?"
PROMPT = r"(user|system|input|text)?(prompt|question|instruction|query|prefix|input|system|user)(text)?s?"
REPLY = r"output|response|answer|completion|suffix|assistant"  # beside a prompt, these hold what a model should say
LANGUAGE = r"(caption|text|target)?(lang|language|locale)(code|id|name)?"
CONVERSATION = r"conversations?|messages"


def plain(name: str) -> str:
    return re.sub(r"[\s_./<>?-]", "", unicodedata.normalize("NFC", name).casefold())


def words_of(name: str) -> list[str]:
    """The words of "data_split", "dataSplit" or "Data split"."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def leaf(name: str) -> str:
    return name.rpartition(".")[2]


@functools.lru_cache(maxsize=10_000)
def is_named(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, plain(name)))


def matching(header: Header, pattern: str) -> list[Key]:
    return [key for key, name in header.items() if is_named(name, pattern)]


def is_answer(key: Key) -> bool:
    """Whether it holds the assistant's turns of a conversation."""
    return str(key).endswith(f".{ANSWER}")


def is_caption_in(name: str, lang: str) -> bool:
    """As in "caption_ar", "ar.caption", "Arabic caption" and "ar"."""
    words = words_of(name)
    others = [word for word in words if code_of(word) != lang]
    return len(others) < len(words) and (
        is_named("".join(others), CAPTION) or all(is_named(word, CAPTION) for word in others)
    )


def named_keys(header: Header, name: str) -> list[Key]:
    """The field of that name, or else the numbered ones, the captions nested under it, or the column of that number."""
    nested = [key for key, each in header.items() if each.startswith(f"{name}.")]
    return (
        [key for key, each in header.items() if name in (each, key)]
        or matching(header, re.escape(plain(name)))
        or ([] if name.isdecimal() else matching(header, re.escape(plain(name)) + r"#?\d+"))
        or [key for key, each in header.items() if each.endswith(f".{name}")]
        or [key for key in nested if is_answer(key)]
        or [key for key in nested if is_named(leaf(header[key]), CAPTION)]
        or [key for key in header if isinstance(key, int) and str(key + 1) == name]
    )


def label(header: Header, key: Key) -> str:
    """A field as messages name it."""
    name = header[key].strip()
    if isinstance(key, int) and name in ("", str(key + 1)):
        return f"column {key + 1}"
    if isinstance(key, str) and key.startswith(f"{name}."):  # the only item of a mapping goes by the name of that
        name = key
    return f'"{name:.60}"'
