"""Captions in JSON: COCO's format, Karpathy's, a plain list, and an entry a line."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from caplib import store
from caplib.data.own.columns import Columns, find_columns
from caplib.data.own.record import Record, key_of, record
from caplib.errors import CaplibError

__all__: list[str] = []

_SHAPE = '{"file_name": "dog.jpg", "caption": "a dog"}'


def read_json(path: Path) -> list[Record]:
    content = store.read_json(path, without="tokens")  # Karpathy's files give each caption again, word by word
    try:
        if isinstance(content, list):
            return [each for number, entry in enumerate(content, 1) for each in _entry(path, "entry", number, entry)]
        return list(_coco(path, content) if "annotations" in content else _karpathy(path, content))
    except (KeyError, TypeError, AttributeError) as error:
        lacks = f': an entry has no "{error.args[0]}"' if isinstance(error, KeyError) else ""
        raise CaplibError(
            f"{path} is in neither COCO's nor Karpathy's format{lacks}. Pass such a captions file, or a list of "
            f"entries such as {_SHAPE}."
        ) from error


def read_json_lines(path: Path, text: str) -> list[Record]:
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            records += _entry(path, "line", number, json.loads(line)) if line.strip() else []
        except (ValueError, RecursionError) as error:
            raise CaplibError(
                f"{path}, line {number}: not valid JSON. Each line must be like {_SHAPE}. If the file is cut off, "
                "save it again."
            ) from error
    return records


def _coco(path: Path, content: Any) -> Iterator[Record]:
    """A photo without any caption comes last, with an empty one."""
    names = {key_of(image["id"]): image.get("file_name") for image in content.get("images") or ()}
    for number, note in enumerate(content["annotations"], 1):
        yield record(path, "entry", number, names.get(key_of(note["image_id"])), note["caption"], note["image_id"])
    captioned = {key_of(note["image_id"]) for note in content["annotations"]}
    for number, (image_id, name) in enumerate(names.items(), 1):
        if image_id not in captioned:
            yield record(path, "image", number, name, "", image_id)


def _karpathy(path: Path, content: Any) -> Iterator[Record]:
    for number, image in enumerate(content["images"], 1):
        name = "/".join(filter(None, (image.get("filepath"), image["filename"])))
        for sentence in image["sentences"] or [{"raw": ""}]:
            yield record(path, "image", number, name, sentence["raw"], image.get("cocoid"), image.get("split"))


def _entry(path: Path, unit: str, number: int, entry: Any) -> list[Record]:
    """A caption may be a list of several."""
    columns = _columns(tuple(entry), str(path)) if isinstance(entry, dict) else None
    if columns is None:
        raise CaplibError(f"{path}, {unit} {number}: cannot tell the photo and the caption. It must be like {_SHAPE}.")
    values = list(entry.values())
    photo, image_id, split = (None if n is None else values[n] for n in (columns.photo, columns.id, columns.split))
    captions = [c for n in columns.captions for c in (values[n] if isinstance(values[n], list) else [values[n]])]
    given = [caption for caption in captions if caption not in (None, "")] or [""]
    return [record(path, unit, number, photo, caption, image_id, split) for caption in given]


@functools.lru_cache(maxsize=16)
def _columns(keys: tuple[str, ...], name: str) -> Columns | None:
    return find_columns(keys, name)
