"""From the rows of any format to annotations."""

from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any

from caplib.data.own import fields as names
from caplib.data.own.annotation import Annotation, Reading, Rejected, is_blank, make_annotation
from caplib.data.own.cells import captions_in, items_in
from caplib.data.own.columns import EXTRACT_PHOTOS, Columns, Fields
from caplib.data.own.fields import Key, Row, is_embedded_photo, label
from caplib.data.own.selection import Selection, find_selection, in_language
from caplib.errors import CaplibError


class MarkedText(str):
    """Text from a nested entry that is rejected, or that names its own language."""

    rejected: bool
    language: str


def read_rows(rows: Iterable[tuple[int, Row]], columns: Columns, fields: Fields, source: object, unit: str) -> Reading:
    """A row without any caption gives an empty one. A list that a photo's rows repeat counts once, as in TextCaps."""
    numbered = list(rows)
    selection = _selection([row for _, row in numbered], columns, fields)
    if selection.language is not None and _is_beside_captions(selection.language, columns):
        numbered = list(_one_row_a_caption(numbered, columns.captions[0], selection.language))
    total = len(numbered)
    if selection.language is not None:
        wanted = in_language(columns.header, [row for _, row in numbered], selection.language, fields.lang, source)
        numbered = list(compress(numbered, wanted))
    first = columns.captions[0]
    is_conversation = names.is_answer(first) or names.is_named(columns.header[first], names.CONVERSATION)
    annotations, lists = [], set()
    for number, row in numbered:
        where = f"{source}, {unit} {number}"
        photo, image_id = _photo(row, columns, fields, where), row.get(columns.id)
        if columns.photo is None and columns.id is None:
            photo = f"{unit} {number}"
        captions, split = _captions(row, columns, fields, where, is_conversation), selection.split_of(row)
        if len(captions) > 1 and len(columns.captions) == 1 and not fields.results:
            if (listed := repr((photo, image_id, split, captions))) in lists:
                continue
            lists.add(listed)
        rejected, group = selection.rejects(row), row.get(columns.group)
        for caption in captions:
            kind = Rejected if rejected or (isinstance(caption, MarkedText) and caption.rejected) else Annotation
            annotations.append(make_annotation(source, unit, number, photo, caption, image_id, split, kind, group))
    prompts: dict[int, str] = {}
    for key in names.matching(columns.header, names.PROMPT) if fields.results else ():
        prompts |= {number: row[key] for number, row in numbered if isinstance(row.get(key), str)}
    return Reading(annotations, _origins(columns, selection, unit), total - len(numbered), prompts)


def _selection(rows: list[Row], columns: Columns, fields: Fields) -> Selection:
    """Every result counts, whatever its split or its status, if it is in the right language."""
    used = (columns.photo, columns.id, columns.folder, *columns.captions)
    found = find_selection({key: name for key, name in columns.header.items() if key not in used}, rows)
    if fields.results:
        return Selection({}, {}, found.language)
    # A nested entry's rejection was applied to its own captions as they were lifted, and rejects no other's.
    rejections = {key: values for key, values in found.rejections.items() if not _is_beside_captions(key, columns)}
    splits = dict(found.splits)
    if columns.group in splits and not set(splits[columns.group].values()) <= {"train", "validation", "test"}:
        del splits[columns.group]
    return Selection(splits, rejections, found.language)


def _is_beside_captions(key: Key, columns: Columns) -> bool:
    parent, dot, _ = str(key).partition(".")
    return bool(dot) and str(columns.captions[0]).startswith(f"{parent}.")


def _one_row_a_caption(rows: Iterable[tuple[int, Row]], captions: Key, language: Key) -> Iterator[tuple[int, Row]]:
    """For a list of captions of which each names its own language."""
    for number, row in rows:
        for caption in items_in(row.get(captions)):
            own = caption.language if isinstance(caption, MarkedText) else ""
            yield number, {**row, captions: caption, language: own}


def _photo(row: Row, columns: Columns, fields: Fields, where: str) -> Any:
    if columns.photo is None:
        return None
    photos = items_in(row.get(columns.photo))
    if columns.photo_item is not None:
        photos = _item(photos, columns.photo_item, label(columns.header, columns.photo), where)
    if len(photos) > 1:
        raise CaplibError(
            f"{where}: {label(columns.header, columns.photo)} lists {len(photos):,} photos, and a caption describes "
            "one. To take the first, ",
            fields.option("photo", f"{columns.header[columns.photo]}.1", verb="pass"),
        )
    photo = next(iter(photos), None)
    if is_embedded_photo(photo):
        raise CaplibError(f"{where}: {label(columns.header, columns.photo)} is not a file name. {EXTRACT_PHOTOS}")
    if columns.folder is not None and (folder := row.get(columns.folder)) and photo:
        return f"{str(folder).rstrip('/')}/{photo}"
    return photo


def _captions(row: Row, columns: Columns, fields: Fields, where: str, is_conversation: bool) -> list[Any]:
    first, captions = columns.captions[0], []
    for key in columns.captions:
        if not is_blank(value := row.get(key)):
            captions += captions_in(value, where)
    if columns.caption_item is not None and captions:
        captions = _item(captions, columns.caption_item, label(columns.header, first), where)
    if len(captions) > 1 and is_conversation and fields.caption is None:
        raise CaplibError(
            f"{where}: the assistant gives {len(captions):,} answers, and caplib cannot tell which are captions. ",
            fields.option("caption", "assistant.1", verb="Pass"),
            " for the first, or ",
            fields.option("caption", "assistant"),
            " for all.",
        )
    if fields.results and not is_conversation:  # a result must be there, though it may be empty
        return captions or [row.get(first)]
    return ["" if caption is None else caption for caption in captions] or [""]


def _item(items: list[Any], number: int, name: str, where: str) -> list[Any]:
    if not 1 <= number <= len(items):
        raise CaplibError(f"{where}: {name} has no item {number}. It has {len(items):,}, and the first is number 1.")
    return [items[number - 1]]


def _origins(columns: Columns, selection: Selection, unit: str) -> dict[str, str]:
    parts: dict[str, tuple[list[Any], int | None]] = {
        "Photo": ([columns.folder, columns.photo], columns.photo_item),
        "Id": ([columns.id], None),
        "Caption": (list(columns.captions), columns.caption_item),
        "Split": (list(selection.splits), None),
        "Language": ([selection.language], None),
        "Rejection": (list(selection.rejections), None),
        "Group": ([columns.group], None),
    }
    origins = {"Photo": f"each {unit}"} if columns.photo is None and columns.id is None else {}
    if columns.photo is None and columns.id is not None:
        parts["Photo"] = parts.pop("Id")
    for part, (keys, item) in parts.items():
        if labels := [label(columns.header, key) for key in keys if key in columns.header]:
            origins[part] = ", ".join(labels) + ("" if item is None else f", item {item}")
    return origins
