"""Captions in JSON. Each layout comes down to a list of entries, which are then read as a table's rows are."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from caplib import store
from caplib.data.own import columns as naming
from caplib.data.own import field_names as names
from caplib.data.own.annotation import split_named
from caplib.data.own.coco import read_coco
from caplib.data.own.columns import SAMPLE, Columns, Fields
from caplib.data.own.flattening import SHAPE, checked_entry, flatten, holds_entries
from caplib.data.own.reading import Reading
from caplib.data.own.rows import read_rows
from caplib.data.own.values import is_identifier, is_photo_file
from caplib.errors import CaplibError
from caplib.text.languages import code_of

_MOST_PARTS = 200  # splits or languages
_NAME, _CAPTIONS = "\0name", "\0captions"  # keys that no file has


def read_json(path: Path, fields: Fields) -> Reading:
    try:
        content = store.read_json(path, without="tokens")  # Karpathy's files give each caption again, word by word
    except CaplibError as error:
        if getattr(error.__cause__, "msg", "") != "Extra data":  # Hugging Face names its JSON lines .json
            raise
        return read_json_lines(path, store.read_text(path), fields)
    content = _without_envelope(content, fields)
    if isinstance(content, list):
        return read_entries(content, fields, path)
    if not isinstance(content, dict):
        raise CaplibError(f"{path} holds neither COCO's format nor a list of entries such as {SHAPE}.")
    lists = {key: value for key, value in content.items() if holds_entries(value)}
    if isinstance(content.get("annotations"), list):
        return read_coco(path, content, fields)
    if field := _field_of_parts(content, fields):
        return _read_parts(path, content, field, fields)
    if isinstance(content.get("columns"), list) and isinstance(content.get("data"), list):  # pandas's orient="split"
        rows = [row for row in content["data"] if isinstance(row, list)]
        return read_entries([dict(zip(map(str, content["columns"]), row, strict=False)) for row in rows], fields, path)
    if "images" in lists:
        return read_entries(lists["images"], fields, path, "image")
    if _is_by_column(content, fields):
        return read_entries(_transposed(path, content), fields, path)
    by_photo = any(map(is_photo_file, lists))
    if not by_photo and (len(lists) == 1 or (lists and len(lists) < sum(map(bool, content.values())))):
        return read_entries(_one_list(path, lists, fields), fields, path)
    _refuse_repeated_keys(path)
    return read_mapping(content, fields, path)


def read_json_lines(path: Path, text: str, fields: Fields) -> Reading:
    entries = {}
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                entries[number] = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise CaplibError(
                f"{path}, line {number}: not valid JSON. Each line must be like {SHAPE}. If the file is cut off, "
                "save it again."
            ) from error
    return read_entries(list(entries.values()), fields, path, "line", list(entries))


def read_entries(
    entries: list[Any], fields: Fields, source: object, unit: str = "entry", numbers: Sequence[int] = ()
) -> Reading:
    if not entries:
        return Reading([])
    if all(isinstance(entry, dict) and len(entry) == 1 and is_photo_file(*entry) for entry in entries):
        return _read_items([(photo, value, {}) for entry in entries for photo, value in entry.items()], fields, source)
    if all(isinstance(entry, list) and len(entry) == 2 and _names_a_photo(entry[0]) for entry in entries):
        return _read_items([(photo, captions, {}) for photo, captions in entries], fields, source)
    numbers = numbers or range(1, len(entries) + 1)
    header = flatten(entries, source, unit, numbers)
    columns = naming.required_columns(header, entries, fields, f"{source}, {unit} {numbers[0]}")
    return read_rows(zip(numbers, entries, strict=True), columns, fields, source, unit)


def read_mapping(mapping: Mapping[Any, Any], fields: Fields, source: object) -> Reading:
    """Each key is a photo. Its value is a caption, an entry, or a list of either."""
    return _read_items([(key, value, {}) for key, value in mapping.items()], fields, source)


def _read_items(items: Sequence[tuple[Any, Any, Mapping[str, str]]], fields: Fields, source: object) -> Reading:
    """Each item is a photo, its value as in `read_mapping`, and the fields that its part of the file gives it."""
    rows, numbers = [], []
    for number, (key, value, shared) in enumerate(items, 1):
        several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
        values = list(value) if several else [value]
        name = key if type(key) in (int, float) else str(key)  # NumPy's numbers and paths are keys too
        if holds_entries(values) and (len(checked_entry(source, values[0])) > 1 or values[1:] or fields.named):
            entries = [checked_entry(source, entry) for entry in values]
        else:
            entries = [{_CAPTIONS: values if several else value}]
        for entry in entries:
            rows.append({**shared, **entry, _NAME: name})
            numbers.append(number)
    if all(_CAPTIONS in row for row in rows):
        fields.refuse_any(source)
        header = {_NAME: "image", _CAPTIONS: "caption"} | {key: key for _, _, shared in items[:1] for key in shared}
        columns = Columns(header, _NAME, None, (_CAPTIONS,))
    else:
        header = flatten(rows, source, "entry", numbers)
        del header[_NAME]
        if _CAPTIONS in header:
            header[_CAPTIONS] = "caption"
        # A key may only count the entries, as pandas writes them, so a photo that an entry names comes first.
        named = {key: name for key, name in header.items() if not names.is_named(name, f"id|{names.REQUEST_ID}")}
        if not any(naming.photo_candidates(named, rows[:SAMPLE], fields)):
            header[_NAME] = "image"
        columns = naming.required_columns(header, rows, fields, str(source))
    reading = read_rows(zip(numbers, rows, strict=True), columns, fields, source, "entry")
    origins = dict(reading.origins)
    if columns.photo == _NAME:
        origins["Photo"] = "each key"
    if columns.captions == (_CAPTIONS,):
        origins["Caption"] = "its value"
    return replace(reading, origins=origins)


def _names_a_photo(value: object) -> bool:
    return is_photo_file(value) or is_identifier(value)


def _without_envelope(content: Any, fields: Fields) -> Any:
    """A mapping of one item is that item, as in {"data": {...}}, unless its key is a photo, a split or a language."""
    while isinstance(content, dict) and len(content) == 1:
        ((key, value),) = content.items()
        if not isinstance(value, dict) or _names_a_photo(key) or split_named(key) or code_of(key):
            break
        if _is_by_column(value, fields) and not any(isinstance(column, list | dict) for column in value.values()):
            break  # the one entry of a photo whose name has no extension
        content = value
    return content


def _split_of_part(key: str) -> str:
    return next(filter(None, map(split_named, names.words_of(key))), "")


def _parts(content: dict[str, Any], fields: Fields) -> dict[str, Any]:
    """The lists of captions in a file or, without any, its mappings."""
    lists = {key: value for key, value in content.items() if holds_entries(value)}
    if lists:
        return {key: some for key, some in lists.items() if _split_of_part(key) or _has_captions(some, fields)}
    return content if all(isinstance(value, dict) for value in content.values()) else {}


def _field_of_parts(content: dict[str, Any], fields: Fields) -> str | None:
    """Whether the keys of a file's parts give their "split" or "language", as in {"train": ..., "test": ...}."""
    if len(content) > _MOST_PARTS or any(map(is_photo_file, content)):
        return None
    parts = _parts(content, fields)
    if any(_split_of_part(key) and not re.search(r"_\d+$", key) for key in parts):  # "test_42" is a photo
        return "split"
    return "language" if parts and all(map(code_of, parts)) else None


def _read_parts(path: Path, content: dict[str, Any], field: str, fields: Fields) -> Reading:
    entries, items = [], []
    for key, part in _parts(content, fields).items():
        shared = {field: (_split_of_part(key) or key) if field == "split" else key}
        if isinstance(part, dict):
            items += [(photo, value, shared) for photo, value in part.items()]
        else:
            entries += [shared | checked_entry(path, entry) for entry in part]
    return _read_items(items, fields, path) if items else read_entries(entries, fields, path)


def _has_captions(entries: list[Any], fields: Fields) -> bool:
    first = [dict(checked_entry("", entries[0]))]
    return bool(naming.caption_candidates(flatten(first, "", "entry", [1]), first, fields))


def _is_by_column(content: dict[str, Any], fields: Fields) -> bool:
    """Whether the keys are fields, as pandas writes a table, and not photos."""
    header = {key: key for key in islice(content, 200)}
    return bool(naming.caption_candidates(header, [], fields)) and not any(map(holds_entries, content.values()))


def _transposed(path: Path, content: dict[str, Any]) -> list[dict[str, Any]]:
    if not all(isinstance(column, list | dict) for column in content.values()):
        return [content]
    if len(set(map(len, content.values()))) > 1:
        raise CaplibError(f"{path}: the columns {', '.join(content):.200} differ in length. Give each a value a row.")
    entries: dict[Any, dict[str, Any]] = {}
    for key, column in content.items():
        for row, value in column.items() if isinstance(column, dict) else enumerate(column):
            entries.setdefault(row, {})[key] = value
    return list(entries.values())


def _one_list(path: Path, lists: dict[str, list[Any]], fields: Fields) -> list[Any]:
    """The list that holds captions, beside others such as "licenses"."""
    found = [key for key, some in lists.items() if _has_captions(some, fields)]
    if len(found := found or list(lists)) > 1:
        raise CaplibError(f"{path} has several lists that could hold the captions: {', '.join(found):.200}. Keep one.")
    return lists[found[0]]


def _refuse_repeated_keys(path: Path) -> None:
    """JSON's reader keeps only the last of equal keys."""

    def check(pairs: list[tuple[str, Any]]) -> None:
        for key, count in Counter(key for key, _ in pairs).most_common(1):
            if count > 1:
                raise CaplibError(f'{path}: "{key}" is there twice. Give each photo once.')

    json.loads(store.read_text(path), object_pairs_hook=check)
