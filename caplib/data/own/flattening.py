"""Nested JSON entries as the rows of a table."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from caplib.data.own import conversations
from caplib.data.own import fields as names
from caplib.data.own.columns import SAMPLE
from caplib.data.own.fields import ANSWER, SHOWN
from caplib.data.own.rows import MarkedText
from caplib.data.own.selection import is_rejection
from caplib.errors import CaplibError

SHAPE = '{"file_name": "dog.jpg", "caption": "a dog"}'
_DEEPEST = 6  # Label Studio's captions lie four levels down
_KNOWN = "|".join((names.PHOTO, names.ID, names.CAPTION, names.PREDICTION))


class _Marks(NamedTuple):
    """What the lists and entries around a nested value say about it."""

    listed: bool = False
    rejected: bool = False
    language: str = ""


_UNMARKED = _Marks()


def holds_entries(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(_unnested(value[0]), dict)


def checked_entry(source: object, entry: Any) -> dict[str, Any]:
    if not isinstance(entry := _unnested(entry), dict):
        raise CaplibError(f"{source}: found {entry!r:.60} among the entries. Each must be like {SHAPE}.")
    return entry


def flatten(entries: list[Any], source: object, unit: str, numbers: Sequence[int]) -> dict[str, str]:
    """Lift nested values to the top of each entry, under keys such as "en.caption". Gives each key with its name."""
    for place, entry in enumerate(entries):
        if isinstance(entry, list) and conversations.turns_in(entry):
            entries[place] = {"messages": entry}
        elif not isinstance(entry, dict):
            entries[place] = checked_entry(f"{source}, {unit} {numbers[place]}", entry)
    parents = []
    for key in dict.fromkeys(chain.from_iterable(entries)):
        sample = list(islice((entry[key] for entry in entries if entry.get(key)), SAMPLE))
        if not any(isinstance(value, dict) or holds_entries(value) for value in sample[:1]):
            continue
        parents.append(key)
        is_conversation = any(map(conversations.turns_in, sample))
        for entry in entries:
            if is_conversation:
                _lift_conversation(key, entry)
            if not isinstance(entry.get(key), str):
                _lift(entry.pop(key, None), key, entry)
    header = {key: str(key) for key in dict.fromkeys(chain.from_iterable(entries))}
    for parent in parents:  # a mapping of one item is that item
        children = [key for key, name in header.items() if name.startswith(f"{parent}.")]
        if len(children) == 1 and names.is_named(str(parent), _KNOWN) and not names.is_answer(children[0]):
            header[children[0]] = str(parent)
    return header


def _unnested(value: Any) -> Any:
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value


def _lift_conversation(key: str, entry: dict[str, Any]) -> None:
    turns = conversations.turns_in(entry.get(key))
    entry[key] = conversations.without_turns(entry.get(key))
    entry[f"{key}.{ANSWER}"] = conversations.answers_in(turns)
    if photos := conversations.photos_in(turns):
        entry[f"{key}.{SHOWN}"] = photos


def _lift(value: Any, path: str, top: dict[str, Any], marks: _Marks = _UNMARKED) -> None:
    if isinstance(value, dict) and path.count(".") < _DEEPEST:
        if not conversations.is_reasoning(value):
            marks = _marks_of(value, marks)
            for key, inner in value.items():
                _lift(inner, f"{path}.{key}", top, marks)
    elif isinstance(value, list):
        marks = marks._replace(listed=True)
        for item in map(_unnested, value):
            if not isinstance(item, list):  # such as an outline's corners
                _lift(item, path, top, marks)
    elif value is not None:
        if isinstance(value, str) and (marks.rejected or marks.language):
            value = MarkedText(value)
            value.rejected, value.language = marks.rejected, marks.language
        if marks.listed and isinstance(top.setdefault(path, []), list):
            top[path].append(value)
        else:
            top[path] = value


def _marks_of(entry: dict[Any, Any], marks: _Marks) -> _Marks:
    for key, value in entry.items():
        if is_rejection(str(key), value):
            marks = marks._replace(rejected=True)
        elif isinstance(value, str) and names.is_named(str(key), names.LANGUAGE):
            marks = marks._replace(language=value)
    return marks
