"""Which column of a table, or which key of a JSON entry, holds the photo and the caption. Names and values decide."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from caplib.data.own import fields as names
from caplib.data.own.annotation import is_blank
from caplib.data.own.cells import items_in
from caplib.data.own.fields import (
    ANSWER,
    SHOWN,
    Header,
    Key,
    Row,
    is_embedded_photo,
    is_instruction,
    is_photo_file,
    is_sentence,
    label,
    matching,
    named_keys,
    plain,
    why_not_captions,
)
from caplib.errors import CaplibError, Option, Part

SAMPLE = 50  # rows whose values are looked at
EXTRACT_PHOTOS = (
    "The photos are stored inside the file, and caplib reads photos only from files of their own. Save each as a JPEG "
    'or PNG file, and write its name in a field called "image".'
)


class FieldNotFoundError(CaplibError):
    """An option names a field that the file lacks."""


@dataclass(frozen=True)
class Fields:
    """What the user says of a file: the fields that they name, the language, and whether it holds results.

    For `scoring`, a file that holds both results and references need not name its photos.
    """

    photo: str | None = None
    caption: str | None = None
    lang: str = ""
    results: bool = False
    group: str | None = None
    scoring: bool = False

    def option(self, role: str, value: str | None = None, verb: str = "") -> Option:
        return Option(f"results-{role}-field" if self.results else f"{role}-field", value, verb)

    @property
    def named(self) -> dict[str, str]:
        return {role: name for role, name in (("photo", self.photo), ("caption", self.caption)) if name is not None}

    def refuse_any(self, source: object) -> None:
        """For a source whose captions stand under no names."""
        for role, name in self.named.items():
            raise FieldNotFoundError(
                f'{source} has no named fields, so no "{name}". Leave out ', self.option(role), "."
            )


@dataclass(frozen=True)
class Columns:
    """A photo has a name, an id, or both. With neither, each row is a photo. `folder` goes in front of the name.

    `photo_item` and `caption_item` pick one item of a list, counted from 1.
    """

    header: Header
    photo: Key | None
    id: Key | None
    captions: tuple[Key, ...]
    folder: Key | None = None
    group: Key | None = None
    photo_item: int | None = None
    caption_item: int | None = None


def find_columns(header: Header, rows: Sequence[Row], fields: Fields, where: str) -> Columns | None:
    """None unless these names are a header: they name a caption, and a photo where one is needed."""
    fields, items = _without_items(header, fields)
    group = group_key(header, fields)
    ungrouped = {key: name for key, name in header.items() if key != group}  # its name may be one such as "text"
    captions = caption_candidates(ungrouped, rows, fields)
    others = {key: name for key, name in ungrouped.items() if key not in captions}
    photos, ids = photo_candidates(others, rows, fields)
    if not captions and matching(others, "split|set|subset") and (matching(header, names.PHOTO) or ids):
        raise no_columns(header, rows, fields, where)  # or the splits would pass for captions
    if not captions or not (photos or ids or _holds_both_sides(others, rows, fields)):
        return None
    photo = one_photo(header, rows, photos, fields, where)
    if len(ids) > 1 and fields.photo is None:
        raise _rivals(header, ids, "photo", fields, where)
    if fields.caption is None and all("." in header[key] for key in captions):
        captions += [key for key in sentence_fields(others, rows) if "." not in header[key]]
    folders = [key for key in matching(others, "filepath|folder") if key != photo and _holds_folders(rows, key, photo)]
    return Columns(
        header,
        photo,
        ids[0] if len(ids) == 1 else None,
        _one_kind_of_caption(header, rows, captions, photo, fields, where),
        next(iter(folders), None),
        group,
        items.get("photo"),
        items.get("caption"),
    )


def required_columns(header: Header, rows: Sequence[Row], fields: Fields, where: str) -> Columns:
    """As `find_columns`, for names that are known to be a header, such as the keys of JSON entries."""
    if columns := find_columns(header, rows[:SAMPLE], fields, where):
        return columns
    raise no_columns(header, rows[:SAMPLE], fields, where)


def group_key(header: Header, fields: Fields) -> Key | None:
    return next(iter(named_keys(header, fields.group)), None) if fields.group else None


def no_columns(header: Header, rows: Sequence[Row], fields: Fields, where: str) -> CaplibError:
    """The error that lists what a file has, and the option that names what was not found."""
    fields, _ = _without_items(header, fields)
    labels = [label(header, key) for key, name in header.items() if name.strip()]
    found = ", ".join(labels[:30]) + (f" and {len(labels) - 30:,} more" if labels[30:] else "") or "nothing"
    for role, name in fields.named.items():
        if not named_keys(header, name):
            return FieldNotFoundError(f'{where}: no "{name}". Found {found}. Pass one with ', fields.option(role), ".")
    photo, caption = fields.option("photo"), fields.option("caption")
    has_photo, has_caption = any(photo_candidates(header, rows, fields)), caption_candidates(header, rows, fields)
    if has_caption and any(is_embedded_photo(value) for key in header for value in _values(rows[:1], key)):
        return CaplibError(f"{where}: no field names the photo. {EXTRACT_PHOTOS} Found {found}.")
    fault: list[Part]
    if not has_caption and (unfit := _unfit_caption(header, rows, fields)):
        fault = [f"{unfit}. Is it the right file? If so, name the captions with ", caption]
    elif has_photo and not has_caption:
        fault = ['no "caption", so caplib cannot tell which column holds captions. Name it with ', caption]
    elif has_caption and not has_photo:
        fault = ['no "image_id" or "image", so caplib cannot tell which column names the photo. Name it with ', photo]
    else:
        fault = [
            "cannot tell which column names the photo and which the caption. Name them with ",
            photo,
            " and ",
            caption,
        ]
    if not has_caption and (texts := sentence_fields(header, rows)):
        found += f", with sentences in {' and '.join(label(header, key) for key in texts[:5])}"
    return CaplibError(f"{where}: ", *fault, f". Found {found}.")


def caption_candidates(header: Header, rows: Sequence[Row], fields: Fields) -> list[Key]:
    """The fields with the likeliest names, of those whose values could be captions."""
    if fields.caption is not None:
        return named_keys(header, fields.caption)
    groups = [
        [key for key in keys if not _why_unfit(rows, key, fields)] for keys in _by_likelihood(header, rows, fields)
    ]
    # A field that never changes comes last, unless it holds results: a poor model may always say the same.
    varied = [] if fields.results else [[key for key in keys if not _is_constant(rows, key)] for keys in groups]
    return next(filter(None, varied + groups), [])


def sentence_fields(header: Header, rows: Sequence[Row]) -> list[Key]:
    """The fields whose values read like captions, whatever their names. A model's prompts do not."""
    found = []
    for key, name in header.items():
        values = _values(rows, key)
        sentences = [value for value in values if is_sentence(value) and not is_instruction(value)]
        if 2 * len(sentences) > len(values) and not _is_constant(rows, key) and not names.is_named(name, names.PROMPT):
            found.append(key)
    return found


def photo_candidates(header: Header, rows: Sequence[Row], fields: Fields) -> tuple[list[Key], list[Key]]:
    """The columns that could name the photo, and those that could be its id."""
    ids = matching(header, names.ID)
    if {plain(header[key]) for key in ids} == {"cocoid", "imgid"}:  # Karpathy's "imgid" only counts the photos
        ids = matching(header, "cocoid")
    if fields.photo is not None:
        photos = named_keys(header, fields.photo)
        return photos, [key for key in ids if key not in photos and photos and not fields.results]
    header = {key: name for key, name in header.items() if not any(map(is_embedded_photo, _values(rows[:1], key)))}
    files = [key for key in header if key not in ids and _holds_files(rows, key)]
    local = [key for key in files if not any("://" in str(row.get(key)) for row in rows)]
    named = matching(header, names.PHOTO)
    photos = [key for key in named if plain(header[key]) != "name"]  # beside "image", a name is a title
    requests = matching(header, names.REQUEST_ID)
    if fields.results:  # its other columns may name anything, such as the nearest training photo
        photos = [key for key in photos if key in files or not ids]
        if photos or ids:
            return photos, ids
        return [key for key in files if key in requests] or files or requests, []
    photos = [key for key in photos if key in files] or photos or [key for key in named if key in files] or local
    photos = photos or named
    if not photos and not ids:  # a bare "id" comes last, because it often counts rows or tasks
        if ids := matching(header, "key"):
            return [], ids
        return files, [] if files else requests or matching(header, "id")
    return photos, ids


def one_photo(header: Header, rows: Sequence[Row], photos: list[Key], fields: Fields, where: str) -> Key | None:
    """Of columns that name the same file, the one that gives most of its path."""
    if len(photos) < 2:
        return next(iter(photos), None)
    files = [{_file_names(row, key) for key in photos} for row in rows]
    if not rows or any(len(some) > 1 for some in files):
        raise _rivals(header, photos, "photo", fields, where)
    return max(photos, key=lambda key: len(str(_values(rows[:1], key))))


def _without_items(header: Header, fields: Fields) -> tuple[Fields, dict[str, int]]:
    """The fields as the header names them, and the item that an option such as "images.2" picks from a list."""
    items, named = {}, fields.named
    for role, name in fields.named.items():
        if named_keys(header, name):
            continue
        field, _, item = name.rpartition(".")
        # A path into a conversation, such as "messages.content", stands for the assistant's turns or for the photo.
        lifted = f"{name.partition('.')[0]}.{ANSWER if role == 'caption' else SHOWN}"
        if item.isdecimal() and field and named_keys(header, field):
            named[role], items[role] = field, int(item)
        elif lifted in header and f"{name.partition('.')[0]}.{ANSWER}" in header:
            named[role] = lifted
    return replace(fields, photo=named.get("photo"), caption=named.get("caption")), items


def _by_likelihood(header: Header, rows: Sequence[Row], fields: Fields) -> list[list[Key]]:
    """The fields whose names say that they hold captions, in groups from the likeliest down."""
    usual = matching(header, names.CAPTION)
    answers = [key for key in header if names.is_answer(key)] + matching(header, names.CONVERSATION)
    leaves = {key: names.leaf(name) for key, name in header.items() if "." in name and not answers}
    predictions = matching(header, names.PREDICTION)
    in_language = [key for key, name in header.items() if names.is_caption_in(name, fields.lang or "en")]
    suffixed = [key for key, name in header.items() if re.fullmatch(r"[^.]+captions?", name.lower())]
    if fields.results:  # beside a prediction, a "caption" is often the true one, so the two are rivals
        usual = matching(header, "caption") or [key for key in usual if "reference" not in header[key].lower()]
        suffixed = [key for key in suffixed if not names.is_named(header[key], f"{names.TRUTH}|reference.*")]
        if matching(header, "predictions?"):  # then the "answer" is the true one
            predictions = [key for key in predictions if plain(header[key]) != "answer"]
        nested = matching(leaves, f"{names.PREDICTION}|caption|text")
        return [answers + predictions + usual, in_language if fields.lang else [], nested, suffixed]
    nested = [key for key in matching(leaves, names.CAPTION) if not header[key].startswith(("predictions.", "drafts."))]
    truths = sentence_fields({key: header[key] for key in matching(header, names.TRUTH)}, rows) if predictions else []
    replies = matching(header, names.REPLY) if matching(header, names.PROMPT) else []
    return [
        [key for key in in_language if len(names.words_of(header[key])) > 1],
        usual,
        sentence_fields({key: header[key] for key in in_language}, rows),
        answers,
        nested,
        truths,
        sentence_fields({key: header[key] for key in suffixed + replies if key not in predictions or replies}, rows),
    ]


def _why_unfit(rows: Sequence[Row], key: Key, fields: Fields) -> str | None:
    values = _values(rows, key)
    if names.is_answer(key) and not values:
        return "no answer from the assistant"
    return why_not_captions(values, results=fields.results)


def _unfit_caption(header: Header, rows: Sequence[Row], fields: Fields) -> str | None:
    """Why the field that is named like a caption was not read."""
    for keys in _by_likelihood(header, rows, fields):
        for key in keys:
            return f"{label(header, key)} holds {_why_unfit(rows, key, fields)}, where captions are wanted"
    return None


def _holds_both_sides(others: Header, rows: Sequence[Row], fields: Fields) -> bool:
    """Whether a row has sentences beside its caption, as one with a prediction and its reference has."""
    return fields.scoring and fields.photo is None and bool(sentence_fields(others, rows))


def _one_kind_of_caption(
    header: Header, rows: Sequence[Row], captions: list[Key], photo: Key | None, fields: Fields, where: str
) -> tuple[Key, ...]:
    """Numbered columns are one kind. A column gives way to another that lists its captions too.

    So does one that only repeats the photo's name.
    """

    def kinds(keys: list[Key]) -> int:
        return len({re.sub(r"s?#?\d+$", "", plain(header[key])) for key in keys})

    if kinds(captions) > 1 and not fields.results:
        stems = [PurePosixPath(str(name)).stem for name in _values(rows, photo)]
        captions = [key for key in captions if _values(rows, key) != stems] or captions
    if kinds(captions) == 1:
        return tuple(captions)
    if rows and all(_values(rows, key) == _values(rows, captions[0]) for key in captions):
        return (captions[0],)
    for key in captions if rows and not fields.results else ():
        if all(_lists(row, key, other) for row in rows for other in captions):
            return (key,)
    raise _rivals(header, captions, "caption", fields, where)


def _lists(row: Row, whole: Key, part: Key) -> bool:
    listed = _values([row], whole)
    return all(caption in listed for caption in _values([row], part))


def _rivals(header: Header, keys: Iterable[Key], role: str, fields: Fields, where: str) -> CaplibError:
    rivals = " and ".join(label(header, key) for key in keys)
    return CaplibError(
        f"{where}: {rivals} could each be the {role}. Name the right one with ", fields.option(role), "."
    )


def _values(rows: Sequence[Row], key: Key | None) -> list[Any]:
    """A field's values, with the items of its lists and without blanks."""
    return [item for row in rows for item in items_in(row.get(key)) if not is_blank(item)]


def _is_constant(rows: Sequence[Row], key: Key) -> bool:
    """Whether every row has the same value there, though their photos differ."""
    photos = {item for row in rows for item in map(str, row.values()) if is_photo_file(item)}
    one_photo_only = len({PurePosixPath(name).name for name in photos}) == 1
    return len(rows) > 1 and not one_photo_only and len({str(row.get(key)) for row in rows}) == 1


def _file_names(row: Row, key: Key) -> tuple[str, ...]:
    return tuple(PurePosixPath(str(name).replace("\\", "/")).name for name in _values([row], key))


def _holds_files(rows: Sequence[Row], key: Key | None) -> bool:
    files = [is_photo_file(value) for value in _values(rows, key)]
    return bool(files) and files[0] and 2 * sum(files) > len(files)


def _holds_folders(rows: Sequence[Row], key: Key, photo: Key | None) -> bool:
    bare_names = _holds_files(rows, photo) and not any("/" in str(row.get(photo)) for row in rows)
    return bare_names and not _holds_files(rows, key)
