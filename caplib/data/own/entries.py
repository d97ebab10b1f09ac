"""Captions in JSON. Each layout comes down to a list of entries, which are then read as a table's rows are.

COCO's format keeps the photos and their captions in two lists.
"""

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
from caplib.data.own import fields as names
from caplib.data.own.annotation import Reading, key_of, make_annotation, split_named
from caplib.data.own.columns import SAMPLE, Columns, Fields
from caplib.data.own.fields import is_identifier, is_photo_file
from caplib.data.own.flattening import SHAPE, checked_entry, flatten, holds_entries
from caplib.data.own.rows import read_rows
from caplib.data.own.selection import find_selection
from caplib.errors import CaplibError
from caplib.text.languages import code_of

_MOST_PARTS = 200  # splits or languages
_NAME, _CAPTIONS = "\0name", "\0captions"  # keys that no file has
_NAME = "\0name"  # a key that no file has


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
        raise CaplibError(f"{path}: the columns {', '.join(content):.200} differ in length. Make them equally long.")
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


def read_coco(path: Path, content: dict[str, Any], fields: Fields) -> Reading:
    """Captions under "annotations", and their photos' names under "images". A photo without a caption comes last."""
    notes, images = content["annotations"], content.get("images") or []
    if not notes:
        return Reading([])
    header = flatten(notes, path, "entry", range(1, len(notes) + 1))
    header.pop("id", None)  # the caption's own
    if fields.caption is None and "caption" in header and not fields.results:  # COCO's own name has no rivals
        rivals = set(names.matching(header, names.CAPTION)) - {"caption", naming.group_key(header, fields)}
        header = {key: name for key, name in header.items() if key not in rivals}
    named_here = fields.photo is not None and (not images or bool(names.named_keys(header, fields.photo)))
    if named_here:
        images = []
    elif not isinstance(images, list):
        raise CaplibError(f'{path}: "images" must be a list of entries such as {{"id": 1, "file_name": "dog.jpg"}}.')
    image_header = flatten(images, path, "image", range(1, len(images) + 1))
    photo = None if named_here else _photo_key(path, image_header, images, fields)
    by_id = _images_by_id(path, images, photo)
    columns = naming.required_columns(
        header, notes, fields if named_here else replace(fields, photo=None), f"{path}, entry 1"
    )
    if not by_id or columns.id is None:
        return read_rows(enumerate(notes, 1), columns, fields, path, "entry")
    # A photo's split, language, rejection and group hold for each of its captions.
    group = naming.group_key(image_header, fields) if columns.group is None else None
    shared: dict[Any, str] = {
        key: f"images.{key}" for key in [*find_selection(image_header, images).keys, group] if key is not None
    }
    captioned = set()
    for note in notes:
        captioned.add(image_id := key_of(note.get(columns.id)))
        image = by_id.get(image_id, {})
        note[_NAME] = image.get(photo) or note.get(columns.photo)
        for key, name in shared.items():
            note[name] = image.get(key)
    header |= {name: name for name in shared.values()} | ({} if photo is None else {_NAME: f"images.{photo}"})
    columns = replace(columns, header=header, photo=_NAME, folder=None, group=shared.get(group) or columns.group)
    reading = read_rows(enumerate(notes, 1), columns, fields, path, "entry")
    for number, (image_id, image) in enumerate(by_id.items(), 1):
        if image_id not in captioned and not fields.results:
            reading.annotations.append(make_annotation(path, "image", number, image.get(photo), "", image_id))
    return reading


def _photo_key(path: Path, header: names.Header, images: list[Any], fields: Fields) -> names.Key | None:
    """The key of COCO's "images" that names the photo."""
    where = f"{path}, image 1"
    if fields.photo is None and "file_name" in header:
        return "file_name"
    photos = naming.photo_candidates(header, images[:SAMPLE], fields)[0]
    if not photos and fields.photo is not None:
        raise naming.no_columns(header, images[:SAMPLE], replace(fields, caption=None), where)
    if fields.photo is None and "coco_url" in photos:
        return "coco_url"
    return naming.one_photo(header, images[:SAMPLE], photos, fields, where)


def _images_by_id(path: Path, images: list[Any], photo: names.Key | None) -> dict[str, Any]:
    by_id: dict[str, Any] = {}
    for number, image in enumerate(images, 1):
        if (image_id := image.get("id", image.get("image_id"))) is None:
            raise CaplibError(f'{path}, image {number}: no "id". Give it the image_id that its captions have.')
        if (first := by_id.setdefault(key_of(image_id), image).get(photo)) != image.get(photo):
            raise CaplibError(
                f'{path}, image {number}: "{first}" and "{image.get(photo)}" both have the id {image_id}. '
                "Give each photo its own."
            )
    return by_id
