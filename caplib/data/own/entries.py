"""Captions in JSON. Each layout comes down to a list of entries, which are then read as a table's rows are."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from caplib import store
from caplib.data.own import columns as naming
from caplib.data.own.annotation import SPLITS, Annotation, key_of, make_annotation
from caplib.data.own.columns import SAMPLE, Columns, Fields
from caplib.data.own.rows import RejectedText, annotations_of
from caplib.errors import CaplibError

_SHAPE = '{"file_name": "dog.jpg", "caption": "a dog"}'
_DEEPEST = 6  # Label Studio's captions lie four levels down
_NAME, _CAPTIONS, _GROUP = "\0name", "\0captions", "\0group"  # keys that no file has


def read_json(path: Path, fields: Fields) -> list[Annotation]:
    try:
        content = store.read_json(path, without="tokens")  # Karpathy's files give each caption again, word by word
    except CaplibError as error:
        if getattr(error.__cause__, "msg", "") != "Extra data":  # Hugging Face names its JSON lines .json
            raise
        return read_json_lines(path, store.read_text(path), fields)
    if isinstance(content, list):
        return read_entries(content, fields, path)
    if not isinstance(content, dict):
        raise CaplibError(f"{path} holds neither COCO's format nor a list of entries such as {_SHAPE}.")
    lists = {key: value for key, value in content.items() if isinstance(value, list) and _holds_entries(value)}
    if isinstance(content.get("annotations"), list):
        return _coco(path, content, fields)
    if lists and all(key.lower() in SPLITS for key in lists):
        return read_entries([{"split": key} | _entry(path, e) for key in lists for e in lists[key]], fields, path)
    if "images" in lists:
        return read_entries(lists["images"], fields, path, "image")
    if _is_by_column(content, fields):
        return read_entries(_transposed(path, content), fields, path)
    if len(lists) == 1 or (lists and len(lists) < sum(map(bool, content.values()))):
        return read_entries(_one_list(path, lists, fields), fields, path)
    _refuse_repeated_keys(path, content)
    return read_mapping(content, fields, path)


def read_json_lines(path: Path, text: str, fields: Fields) -> list[Annotation]:
    entries = {}
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                entries[number] = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise CaplibError(
                f"{path}, line {number}: not valid JSON. Each line must be like {_SHAPE}. If the file is cut off, "
                "save it again."
            ) from error
    return read_entries(list(entries.values()), fields, path, "line", list(entries))


def read_entries(
    entries: list[Any], fields: Fields, source: object, unit: str = "entry", numbers: Sequence[int] = ()
) -> list[Annotation]:
    if not entries:
        return []
    numbers = numbers or range(1, len(entries) + 1)
    header = _flatten_all(entries, source, unit, numbers)
    columns = _columns(header, entries, fields, f"{source}, {unit} {numbers[0]}")
    return annotations_of(zip(numbers, entries, strict=True), columns, fields, source, unit)


def read_mapping(mapping: Mapping[Any, Any], fields: Fields, source: object) -> list[Annotation]:
    """Each key is a photo. Its value is a caption, an entry, or a list of either."""
    rows, numbers = [], []
    for number, (key, value) in enumerate(mapping.items(), 1):
        several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
        items = list(value) if several else [value]
        name = key if type(key) in (int, float) else str(key)  # NumPy's numbers and paths are keys too
        for entry in items if _holds_entries(items) else [{_CAPTIONS: items if several else value}]:
            rows.append({**_entry(source, entry), _NAME: name})
            numbers.append(number)
    if all(_CAPTIONS in row for row in rows):
        fields.refuse_any(source)
        columns = Columns(_NAME, None, (_CAPTIONS,))
    else:
        header = _flatten_all(rows, source, "entry", numbers)
        del header[_NAME]
        # A key may only count the entries, as pandas writes them, so a photo that an entry names comes first.
        if not any(naming.photo_candidates({k: n for k, n in header.items() if n != "id"}, rows[:SAMPLE], fields)):
            header[_NAME] = "image"
        columns = _columns(header, rows, fields, str(source))
    return annotations_of(zip(numbers, rows, strict=True), columns, fields, source, "entry")


def _columns(header: dict[str, str], entries: list[Any], fields: Fields, where: str) -> Columns:
    if columns := naming.find_columns(header, entries[:SAMPLE], fields, where):
        return columns
    raise naming.no_columns(header, entries[:SAMPLE], fields, where)


def _coco(path: Path, content: dict[str, Any], fields: Fields) -> list[Annotation]:
    """Captions under "annotations", and their photos' names under "images". A photo without a caption comes last."""
    notes, images = content["annotations"], content.get("images") or []
    if not notes:
        return []
    header = _flatten_all(notes, path, "entry", range(1, len(notes) + 1))
    header.pop("id", None)  # the caption's own
    if fields.caption is None and "caption" in header and not fields.results:
        fields = replace(fields, caption=None if f"caption_{fields.lang}" in header else "caption")
    named_here = fields.photo is not None and (not images or bool(naming.named_keys(header, fields.photo)))
    names = {} if named_here else _coco_names(path, images, fields)
    columns = _columns(header, notes, fields if named_here else replace(fields, photo=None), f"{path}, entry 1")
    if not names or columns.id is None:
        return annotations_of(enumerate(notes, 1), columns, fields, path, "entry")
    captioned, groups = set(), {}
    if fields.group and columns.group is None:  # then it stands with the photo, and not with each caption
        key = naming.group_key({key: key for key in chain.from_iterable(images)}, fields)
        groups = {key_of(image.get("id", image.get("image_id"))): image.get(key) for image in images}
        columns = replace(columns, group=_GROUP)
    for note in notes:
        captioned.add(image_id := key_of(note.get(columns.id)))
        if groups:
            note[_GROUP] = groups.get(image_id)
        note[_NAME] = names.get(image_id) or note.get(columns.photo)
    annotations = annotations_of(enumerate(notes, 1), replace(columns, photo=_NAME, folder=None), fields, path, "entry")
    for number, (image_id, name) in enumerate(names.items(), 1):
        if image_id not in captioned and not fields.results:
            annotations.append(make_annotation(path, "image", number, name, "", image_id))
    return annotations


def _coco_names(path: Path, images: Any, fields: Fields) -> dict[str, Any]:
    if not isinstance(images, list):
        raise CaplibError(f'{path}: "images" must be a list of entries such as {{"id": 1, "file_name": "dog.jpg"}}.')
    header, where = _flatten_all(images, path, "image", range(1, len(images) + 1)), f"{path}, image 1"
    if fields.photo is None and "file_name" in header:
        photos: list[Any] = ["file_name"]
    elif not (photos := naming.photo_candidates(header, images[:SAMPLE], fields)[0]) and fields.photo is not None:
        raise naming.no_columns(header, images[:SAMPLE], replace(fields, caption=None), where)
    if fields.photo is None and len(photos) > 1 and "coco_url" in photos:
        photos = ["coco_url"]
    photo, names = naming.one_photo(header, images[:SAMPLE], photos, fields, where), dict[str, Any]()
    for number, image in enumerate(images, 1):
        if (image_id := image.get("id", image.get("image_id"))) is None:
            raise CaplibError(f'{path}, image {number}: no "id". Give it the image_id that its captions have.')
        if (first := names.setdefault(key_of(image_id), image.get(photo))) != image.get(photo):
            raise CaplibError(
                f'{path}, image {number}: "{first}" and "{image.get(photo)}" both have the id {image_id}. '
                "Give each photo its own."
            )
    return names


def _is_by_column(content: dict[str, Any], fields: Fields) -> bool:
    """Whether the keys are fields, as pandas writes a table, and not photos."""
    header = {key: key for key in islice(content, 200)}
    return bool(naming.caption_candidates(header, fields)) and not any(map(_holds_entries, content.values()))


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
    found = [key for key, some in lists.items() if naming.caption_candidates({k: k for k in some[0]}, fields)]
    if len(found := found or list(lists)) > 1:
        raise CaplibError(f"{path} has several lists that could hold the captions: {', '.join(found):.200}. Keep one.")
    return lists[found[0]]


def _refuse_repeated_keys(path: Path, content: dict[str, Any]) -> None:
    """JSON's reader keeps only the last of equal keys."""
    keys = json.loads(store.read_text(path), object_pairs_hook=lambda pairs: [key for key, _ in pairs])
    if len(keys) > len(content):
        raise CaplibError(f'{path}: "{Counter(keys).most_common(1)[0][0]}" is there twice. Give each photo once.')


def _holds_entries(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _entry(source: object, entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise CaplibError(f"{source}: found {entry!r:.60} among the entries. Each must be like {_SHAPE}.")
    return entry


def _flatten_all(entries: list[Any], source: object, unit: str, numbers: Sequence[int]) -> dict[str, str]:
    """Lift nested values to the top of each entry, under keys such as "en.caption". Gives all the entries' keys."""
    for number, entry in zip(numbers, entries, strict=True):
        if not isinstance(entry, dict):
            _entry(f"{source}, {unit} {number}", entry)
    for key in dict.fromkeys(chain.from_iterable(entries)):
        first = next((entry[key] for entry in entries if entry.get(key)), None)
        if isinstance(first, dict) or _holds_entries(first):
            for entry in entries:
                if not isinstance(entry.get(key), str):
                    _lift(entry.pop(key, None), key, entry)
    return {key: str(key) for key in dict.fromkeys(chain.from_iterable(entries))}


def _lift(value: Any, path: str, top: dict[str, Any], listed: bool = False, rejected: bool = False) -> None:
    if isinstance(value, dict) and path.count(".") < _DEEPEST:
        rejected = rejected or any(flag is True and naming.is_flag_name(key) for key, flag in value.items())
        for key, inner in value.items():
            _lift(inner, f"{path}.{key}", top, listed, rejected)
    elif isinstance(value, list):
        for item in value:
            if not isinstance(item, list):  # such as an outline's corners
                _lift(item, path, top, True, rejected)
    elif value is not None:
        value = RejectedText(value) if rejected and isinstance(value, str) else value
        if listed and isinstance(top.setdefault(path, []), list):
            top[path].append(value)
        else:
            top[path] = value
