"""What a column or a key holds, judged by its name and by its values.

Names are matched in lower case, without separators. Values may be file names, identifiers, sentences or instructions
to a model.
"""

import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from caplib.images import SUFFIXES
from caplib.text.languages import code_of
from caplib.text.unicode import is_unspaced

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
ANSWER, SHOWN = "assistant", "image"  # what a conversation's two fields are called, as in "messages.assistant"
TAG = r"(?:#[A-Za-z]+)?#\d+"  # a token file numbers a photo's captions: photo.jpg#0 or photo.jpg#enc#0
PHOTO_ENDING = rf"(?:{'|'.join(map(re.escape, SUFFIXES))})(?:{TAG})?"
_PHOTO_FILE = re.compile(rf"[^\t|]+{PHOTO_ENDING}|https?://\S+{PHOTO_ENDING}\?\S*", re.IGNORECASE)
EMBEDDED = "data:image/"  # how a photo begins that is stored in place of its name
_EMBEDDED_PHOTO = re.compile(EMBEDDED + r"|(?:/9j/|iVBORw0KGgo)[\w+/]{40}|b['\"]\\x|\{['\"]bytes['\"]: b")
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:e[-+]?\d+)?|true|false", re.IGNORECASE)
_IDENTIFIER = re.compile(r"(?=\D*\d)[!-~]+")
_WORD = re.compile(r"(?<!\S)[^\W\d_]\S*")
_INSTRUCTION = re.compile(
    r"(?!.*(?:assistant\W?[>:\n]|>model\n|\[/INST\]))"  # a whole conversation holds an answer too
    r"(?:<[^<>]*>|\s)*+(?:(?:please|briefly|can you|could you),? )*"
    r"(?:(?:describe|write|provide|give|generate|create|caption|summari[sz]e|explain|tell|render|share|relay|present"
    r"|offer|produce|compose|analy[sz]e) (?:an?|the|this|me|one|what|in|briefly)\b"
    r"|请|描述|.*[?？؟]\s*(?:<[^<>]*>\s*)*$)",
    re.IGNORECASE | re.DOTALL,
)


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


def single(value: Any) -> Any:
    """A list or a mapping of one item is that item, at any depth."""
    while isinstance(value, (list, dict)) and len(value) == 1:
        (value,) = value.values() if isinstance(value, dict) else value
    return value


def is_photo_file(value: object) -> bool:
    return isinstance(value, str) and bool(_PHOTO_FILE.fullmatch(value.strip()))


def is_embedded_photo(value: object) -> bool:
    """Whether it is a photo's own bytes, written as text."""
    return isinstance(value, str) and bool(_EMBEDDED_PHOTO.match(value))


def is_identifier(value: object) -> bool:
    """A number, or a code with a digit in it, such as "SCAN_0042"."""
    if isinstance(value, str):
        return bool(_NUMBER.fullmatch(value.strip()) or _IDENTIFIER.fullmatch(value.strip()))
    return isinstance(value, int | float)


def is_sentence(value: object) -> bool:
    """Three words or more. In a script without spaces, five characters or more."""
    if not isinstance(value, str) or is_photo_file(value):
        return False
    start = value[:200]
    return len(_WORD.findall(start)) >= 3 or sum(map(is_unspaced, start)) >= 5


def is_instruction(value: object) -> bool:
    """Whether it asks for something, as "Describe the photo." and "What is this?" do."""
    return isinstance(value, str) and bool(_INSTRUCTION.match(value))


def why_not_captions(values: Sequence[Any], *, results: bool = False) -> str | None:
    """What a field holds instead of captions, or None if these values could be captions.

    `results` that differ may each begin with the prompt, which a model has echoed.
    """
    if not values:
        return None
    if all(map(is_photo_file, values)):
        kind = "file names"
    elif all(map(is_identifier, values)):
        kind = "numbers or ids"
    elif all(map(is_instruction, values)) and not (results and len(set(values)) > 1):
        repeated = len(values) > 1 and len(set(values)) == 1
        kind = "the same sentence for every photo, a prompt" if repeated else "prompts or questions"
    else:
        return None
    return f'{kind} such as "{" ".join(str(values[0]).split()):.60}"'
