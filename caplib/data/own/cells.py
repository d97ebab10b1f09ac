"""The captions in one cell: a single one, a list, or a list that pandas, NumPy or JSON has written out as text."""

import ast
import json
import re
import warnings
from typing import Any

from caplib.data.own.conversations import answers_in, turns_in
from caplib.errors import CaplibError

_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""", re.DOTALL)
_LIST = re.compile(
    rf"\[\s*+(?:(?:{_QUOTED.pattern}|None|null|nan)[\s,]*+)*+\]|\((?:(?:{_QUOTED.pattern}),\s*+)++(?:{_QUOTED.pattern})?\)",
    re.DOTALL,
)
_STRUCTURE = re.compile(r"""\[\s*[\[{]?\s*["'].*\]|\{\s*["'].*\}""", re.DOTALL)
_CAPTION_KEYS = ("caption", "raw", "text", "generated_text", "description", "captions")


def captions_in(value: Any, where: str) -> list[Any]:
    """What is neither text nor a list is handed on as it is, for `make_annotation` to refuse."""
    if isinstance(value, str):
        text = value.strip()
        if not text.startswith(("[", "(", "{")):
            return [value]
        if _LIST.fullmatch(text):  # NumPy writes no commas, and Python would then join the items into one
            return [_parsed(item, where) for item in _QUOTED.findall(text)]
        return captions_in(_parsed(text, where), where) if _STRUCTURE.fullmatch(text) else [value]
    if not isinstance(value, (list, dict)):
        return [value]
    if turns := turns_in(value):
        return list(answers_in(turns))
    if isinstance(value, list):
        return [caption for item in value for caption in captions_in(item, where)]
    if isinstance(value, dict) and len(keys := [key for key in _CAPTION_KEYS if key in value] or list(value)) == 1:
        return captions_in(value[keys[0]], where)
    return [value]


def items_in(value: Any) -> list[Any]:
    """As `captions_in`, for a cell of any field. Text that only looks like a list is one item."""
    try:
        return captions_in(value, "")
    except CaplibError:
        return [value]


def _parsed(text: str, where: str) -> Any:
    try:
        try:
            return json.loads(text)
        except ValueError:
            with warnings.catch_warnings(action="ignore"):  # about backslashes that escape nothing
                return ast.literal_eval(text.replace("\n", " "))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise CaplibError(
            f"{where}: {text!r:.60} looks like a list of captions, but cannot be read as one. Give each caption a "
            "row of its own."
        ) from error
