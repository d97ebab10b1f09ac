"""Which column of a table, or which key of a JSON entry, holds what. Names decide first, and then values."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from caplib.data.own.annotation import SPLITS, is_blank
from caplib.data.own.cells import captions_in
from caplib.errors import CaplibError
from caplib.images import SUFFIXES

Key = int | str  # a column's place, or an entry's key. The keys of nested entries are joined by dots
Row = Mapping[Any, Any]
Header = Mapping[Any, str]

SAMPLE = 50  # rows whose values are looked at
TAG = r"(?:#[A-Za-z]+)?#\d+"  # a token file numbers a photo's captions: photo.jpg#0 or photo.jpg#enc#0
PHOTO_ENDING = rf"(?:{'|'.join(map(re.escape, SUFFIXES))})(?:{TAG})?"
_PHOTO_FILE = re.compile(rf"[^\t|]+{PHOTO_ENDING}", re.IGNORECASE)

# Names are matched in lower case, without spaces and separators.
_PHOTO = r"(image|img|photo|picture)(file)?(name|path)?s?|(file)?(name|path)|file|(اسم)?(ال)?(صورة|ملف)"
_ID = r"(image|img|photo|coco)(id|key)"
_CAPTION = r"(caption|comment|text|description|sentence|reference|raw|(?:ال)?(?:وصف|تعليق))(str|text)?s?#?\d*"
_PREDICTION = r"(pred|prediction|predicted|generated|hypothesis|candidate|output|response|answer)(caption|text)?s?"
_SPLIT = r"split|set|subset"
_FLAG = r"(is|was)?(rejected|precanned|cancelled)"


class FieldNotFoundError(CaplibError):
    """An option names a field that the file lacks."""


@dataclass(frozen=True)
class Fields:
    """What the user says of a file: the fields that they name, the language, and whether it holds results."""

    photo: str | None = None
    caption: str | None = None
    lang: str = "en"
    results: bool = False
    group: str | None = None

    def option(self, role: str) -> str:
        return f"--results-{role}-field" if self.results else f"--{role}-field"

    @property
    def named(self) -> dict[str, str]:
        return {role: name for role, name in (("photo", self.photo), ("caption", self.caption)) if name is not None}

    def refuse_any(self, source: object) -> None:
        """For a source whose captions stand under no names."""
        for role, name in self.named.items():
            raise FieldNotFoundError(f'{source} has no named fields, so no "{name}". Leave out {self.option(role)}.')


@dataclass(frozen=True)
class Columns:
    """A photo has a name, an id, or both. `folder` goes in front of the name, and a true flag rejects a row."""

    photo: Key | None
    id: Key | None
    captions: tuple[Key, ...]
    split: Key | None = None
    folder: Key | None = None
    flags: tuple[Key, ...] = ()
    group: Key | None = None


def is_photo_file(value: object) -> bool:
    return isinstance(value, str) and bool(_PHOTO_FILE.fullmatch(value.strip()))


def is_caption_name(name: str) -> bool:
    return bool(re.fullmatch(_CAPTION, _plain(name)))


def is_flag_name(name: str) -> bool:
    return bool(re.fullmatch(_FLAG, _plain(name)))


def find_columns(header: Header, rows: Sequence[Row], fields: Fields, where: str) -> Columns | None:
    """None unless these names are a header: they name both a photo and a caption."""
    group = group_key(header, fields)
    ungrouped = {key: name for key, name in header.items() if key != group}  # its name may be one such as "text"
    captions = caption_candidates(ungrouped, fields)
    others = {key: name for key, name in header.items() if key not in captions}
    photos, ids = photo_candidates({key: name for key, name in others.items() if key != group}, rows, fields)
    splits = [] if fields.results else _matching(others, _SPLIT)
    if group in splits and any(str(row.get(group, "")).strip().lower() not in SPLITS for row in rows):
        splits.remove(group)
    if not captions and splits and (_matching(header, _PHOTO) or ids):  # or the splits would pass for captions
        raise no_columns(header, rows, fields, where)
    if not captions or not (photos or ids):
        return None
    photo = one_photo(header, rows, photos, fields, where)
    if len(ids) > 1 and fields.photo is None:
        raise _rivals(header, ids, "photo", fields, where)
    folders = [key for key in _matching(others, "filepath|folder") if key != photo and _holds_folders(rows, key, photo)]
    return Columns(
        photo,
        ids[0] if len(ids) == 1 else None,
        _one_kind_of_caption(header, rows, captions, fields, where),
        next(iter(splits), None),
        next(iter(folders), None),
        () if fields.results else tuple(_matching(others, _FLAG)),
        group,
    )


def group_key(header: Header, fields: Fields) -> Key | None:
    return next(iter(named_keys(header, fields.group)), None) if fields.group else None


def no_columns(header: Header, rows: Sequence[Row], fields: Fields, where: str) -> CaplibError:
    """The error that lists what a file has, and the option that names what was not found."""
    names = [f'"{name.strip():.40}"' for name in header.values() if name.strip()]
    found = ", ".join(names[:30]) + (f" and {len(names) - 30:,} more" if names[30:] else "") or "nothing"
    for role, name in fields.named.items():
        if not named_keys(header, name):
            return FieldNotFoundError(f'{where}: no "{name}". Found {found}. Pass one with {fields.option(role)}.')
    photo, caption = fields.option("photo"), fields.option("caption")
    has_photo, has_caption = any(photo_candidates(header, rows, fields)), bool(caption_candidates(header, fields))
    if has_photo and not has_caption:
        fault = f'no "caption", so caplib cannot tell which column holds captions. Name it with {caption}'
    elif has_caption and not has_photo:
        fault = f'no "image_id" or "image", so caplib cannot tell which column names the photo. Name it with {photo}'
    else:
        fault = f"cannot tell which column names the photo and which the caption. Name them with {photo} and {caption}"
    return CaplibError(f"{where}: {fault}. Found {found}.")


def named_keys(header: Header, name: str) -> list[Key]:
    """The column of that name, or else the numbered ones, or else the captions that are nested under it."""
    return (
        [key for key, each in header.items() if each == name]
        or _matching(header, re.escape(_plain(name)))
        or _matching(header, re.escape(_plain(name)) + r"#?\d+")
        or [key for key, each in header.items() if each.endswith(f".{name}")]
        or [key for key, each in header.items() if each.startswith(f"{name}.") and is_caption_name(_leaf(each))]
    )


def caption_candidates(header: Header, fields: Fields) -> list[Key]:
    if fields.caption is not None:
        return named_keys(header, fields.caption)
    plain = _matching(header, _CAPTION)
    if fields.results:  # beside a prediction, a "caption" is often the true one, so the two are rivals
        usual = _matching(header, "caption") or [key for key in plain if "reference" not in header[key].lower()]
        return _matching(header, _PREDICTION) + usual
    in_language = [key for key, name in header.items() if _is_caption_in(name, fields.lang)]
    nested = [key for key, name in header.items() if "." in name and is_caption_name(_leaf(name))]
    return in_language or plain or [key for key in nested if not header[key].startswith(("predictions.", "drafts."))]


def photo_candidates(header: Header, rows: Sequence[Row], fields: Fields) -> tuple[list[Key], list[Key]]:
    """The columns that could name the photo, and those that could be its id."""
    ids = _matching(header, _ID)
    if {_plain(header[key]) for key in ids} == {"cocoid", "imgid"}:  # Karpathy's "imgid" only counts the photos
        ids = _matching(header, "cocoid")
    if fields.photo is not None:
        photos = named_keys(header, fields.photo)
        return photos, [key for key in ids if key not in photos and photos and not fields.results]
    files = [key for key in header if key not in ids and _holds_files(rows, key)]
    local = [key for key in files if not any("://" in str(row.get(key)) for row in rows)]
    named = _matching(header, _PHOTO)
    photos = [key for key in named if _plain(header[key]) != "name"]  # beside "image", a name is a title
    if fields.results:  # its other columns may name anything, such as the nearest training photo
        photos = [key for key in photos if key in files or not ids]
        return photos or ([] if ids else files), ids
    photos = [key for key in photos if key in files] or photos or [key for key in named if key in files] or local
    photos = photos or named
    if not photos and not ids:  # a bare "id" comes last, because it often counts rows or tasks
        ids = _matching(header, "key")
        return ([], ids) if ids else (files, [] if files else _matching(header, "id"))
    return photos, ids


def one_photo(header: Header, rows: Sequence[Row], photos: list[Key], fields: Fields, where: str) -> Key | None:
    """Of columns that name the same file, the one that gives most of its path."""
    if len(photos) < 2:
        return next(iter(photos), None)
    names = [{PurePosixPath(str(row.get(key)).replace("\\", "/")).name for key in photos} for row in rows]
    if not rows or any(len(some) > 1 for some in names):
        raise _rivals(header, photos, "photo", fields, where)
    return max(photos, key=lambda key: len(str(rows[0].get(key))))


def _one_kind_of_caption(
    header: Header, rows: Sequence[Row], captions: list[Key], fields: Fields, where: str
) -> tuple[Key, ...]:
    """Numbered columns are one kind. A column gives way to another that lists its captions too."""
    kinds = {re.sub(r"s?#?\d+$", "", _plain(header[key])) for key in captions}
    if len(kinds) == 1:
        return tuple(captions)
    for key in captions if rows and not fields.results else ():
        if all(_lists(row, key, other, where) for row in rows for other in captions):
            return (key,)
    raise _rivals(header, captions, "caption", fields, where)


def _lists(row: Row, whole: Key, part: Key, where: str) -> bool:
    listed = captions_in(row.get(whole), where)
    return all(caption in listed for caption in captions_in(row.get(part), where))


def _rivals(header: Header, keys: Iterable[Key], role: str, fields: Fields, where: str) -> CaplibError:
    rivals = " and ".join(f'"{header[key].strip()}"' for key in keys)
    return CaplibError(f"{where}: {rivals} could each be the {role}. Name the right one with {fields.option(role)}.")


def _holds_files(rows: Sequence[Row], key: Key | None) -> bool:
    files = [is_photo_file(row[key]) for row in rows if not is_blank(row.get(key))]
    return bool(files) and files[0] and 2 * sum(files) > len(files)


def _holds_folders(rows: Sequence[Row], key: Key, photo: Key | None) -> bool:
    bare_names = _holds_files(rows, photo) and not any("/" in str(row.get(photo)) for row in rows)
    return bare_names and not _holds_files(rows, key)


def _is_caption_in(name: str, lang: str) -> bool:
    """As in "caption_ar" and "ar.caption"."""
    parts = re.split(r"[\s_./()-]+", name.lower())
    return lang in parts and is_caption_name("".join(part for part in parts if part != lang))


def _matching(header: Header, pattern: str) -> list[Key]:
    return [key for key, name in header.items() if re.fullmatch(pattern, _plain(name))]


def _plain(name: str) -> str:
    return re.sub(r"[\s_./-]", "", unicodedata.normalize("NFC", name).casefold())


def _leaf(name: str) -> str:
    return name.rpartition(".")[2]
