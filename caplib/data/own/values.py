"""What a field's values look like: file names, identifiers, sentences or instructions to a model."""

import re
from collections.abc import Sequence
from typing import Any

from caplib.images import SUFFIXES
from caplib.text.unicode import is_unspaced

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


def single(value: Any) -> Any:
    """A list or a mapping of one item is that item, at any depth."""
    while isinstance(value, list | dict) and len(value) == 1:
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
