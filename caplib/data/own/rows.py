"""From the rows of any format to annotations."""

from collections.abc import Iterable

from caplib.data.own.annotation import Annotation, Rejected, is_blank, make_annotation
from caplib.data.own.cells import captions_in
from caplib.data.own.columns import Columns, Fields, Row


class RejectedText(str):
    """A caption from a nested entry that carries a flag."""


def _is_true(flag: object) -> bool:
    return bool(flag) and str(flag).strip().lower() in ("true", "1", "1.0", "yes")


def annotations_of(
    rows: Iterable[tuple[int, Row]], columns: Columns, fields: Fields, source: object, unit: str
) -> list[Annotation]:
    """A row without any caption gives an empty one. A list that a photo's rows repeat counts once, as in TextCaps."""
    annotations, lists = [], set()
    for number, row in rows:
        photo, image_id, split = row.get(columns.photo), row.get(columns.id), row.get(columns.split)
        if columns.folder is not None and (folder := row.get(columns.folder)) and photo:
            photo = f"{str(folder).rstrip('/')}/{photo}"
        captions = []
        for key in columns.captions:
            if not is_blank(value := row.get(key)):
                captions += captions_in(value, f"{source}, {unit} {number}")
        if len(captions) > 1 and len(columns.captions) == 1 and not fields.results:
            if (listed := repr((photo, image_id, split, captions))) in lists:
                continue
            lists.add(listed)
        if not captions:  # a result must be there, though it may be empty
            captions = [row.get(columns.captions[0]) if fields.results else ""]
        rejected = bool(columns.flags) and any(_is_true(row.get(flag)) for flag in columns.flags)
        group = row.get(columns.group)
        for caption in captions:
            kind = Rejected if rejected or isinstance(caption, RejectedText) else Annotation
            text = "" if caption is None and not fields.results else caption
            annotations.append(make_annotation(source, unit, number, photo, text, image_id, split, kind, group))
    return annotations
