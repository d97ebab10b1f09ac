"""The one reader of users' captions, whether they are for training, references or results."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from caplib import store
from caplib.data import flickr8k
from caplib.data.own import entries, spreadsheets, tables
from caplib.data.own.annotation import Annotation, Rejected, make_annotation
from caplib.data.own.columns import Fields
from caplib.data.own.sidecars import read_sidecars
from caplib.data.own.special_tokens import remove_special_tokens
from caplib.errors import CaplibError, InputWarning

__all__ = ["read_captions"]

_TOKEN_FILE = re.compile(r'\s*[^"\t\n]+#\d+[\t ]+[^"\s]')  # as published. Any other spelling of it is a table
_JSON = re.compile(r'\s*(\[\s*[{\]]|\{\s*["}])')
_LABEL_STUDIO = re.compile(r"(?:^|.*/)(?:upload/\d+/[0-9a-f]{8}-|data/local-files/\?d=)")


def read_captions(
    path: str | Path, *, photo_field: str | None = None, caption_field: str | None = None, lang: str = "en"
) -> list[Annotation]:
    """Every caption of a file, in its order, empty ones too. docs/caption-files.md lists the formats.

    `photo_field` and `caption_field` name the columns or keys to read. `lang` chooses among a file's languages.
    Special tokens such as `<start>` are removed, and captions that the file flags as rejected are left out.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (file := Path(folder, "captions.csv")).write_text("image,caption\\ndog.jpg,A dog.\\nbus.jpg,A bus.")
    ...     [(each.photo, each.caption) for each in read_captions(file)]
    [('dog.jpg', 'A dog.'), ('bus.jpg', 'A bus.')]
    """
    return accepted_annotations(path, Fields(photo_field, caption_field, lang))


def accepted_annotations(path: str | Path, fields: Fields) -> list[Annotation]:
    annotations = read_annotations(path, fields)
    if not annotations:
        raise CaplibError(f"{path} has no captions. Is it the right file?")
    if rejected := [each for each in annotations if isinstance(each, Rejected)]:
        note = f"{path}, {rejected[0].place}: flagged as rejected or canned. Such captions left out: {len(rejected):,}."
        warnings.warn(note, InputWarning, stacklevel=1)
    return [each for each in annotations if not isinstance(each, Rejected)]


def read_annotations(source: str | Path | Mapping[Any, Any], fields: Fields, name: str = "") -> list[Annotation]:
    """The captions of a file, a folder or a mapping, rejected ones too. `name` is what messages call a mapping."""
    if isinstance(source, str | Path):
        name = str(path := Path(source).expanduser())
        annotations = _without_upload_prefixes(_read(path, fields))
    else:
        annotations = entries.read_mapping(source, fields, name)
    return remove_special_tokens(annotations, name, keep_unknown=fields.results)


def _read(path: Path, fields: Fields) -> list[Annotation]:
    if path.is_dir():
        fields.refuse_any(path)
        return read_sidecars(path)
    if (suffix := path.suffix.lower()) in (".xls", ".ods", ".numbers"):
        raise CaplibError(f"{path}: caplib does not read {suffix} files. Save it as xlsx, or as CSV in UTF-8.")
    readers = {".json": entries.read_json, ".xlsx": spreadsheets.read_xlsx, ".parquet": spreadsheets.read_parquet}
    if suffix in readers:
        return readers[suffix](path, fields)
    if not (text := store.read_text(path)).strip():
        raise CaplibError(f"{path} is empty. Write or download it again.")
    if "\0" in text:  # UTF-16 without its byte-order mark
        raise store.not_utf8(path)
    if suffix in (".jsonl", ".ndjson") and not text.lstrip().startswith("["):
        return entries.read_json_lines(path, text, fields)
    if _JSON.match(text):
        return entries.read_json(path, fields)
    if _TOKEN_FILE.match(text) and suffix != ".csv":
        fields.refuse_any(path)
        return [
            make_annotation(path, "line", line, photo, caption)
            for line, photo, _, caption in flickr8k.token_lines(path)
        ]
    return tables.read_delimited(path, text, fields)


def _without_upload_prefixes(annotations: list[Annotation]) -> list[Annotation]:
    """Label Studio names dog.jpg "/data/upload/1/3fa9c001-dog.jpg". Two uploads of one name keep their prefixes."""
    names = {each.photo for each in annotations}
    short = {n: unquote(_LABEL_STUDIO.sub("", n)) for n in names if "/" in n and _LABEL_STUDIO.match(n)}
    if not short:
        return annotations
    uses = Counter(short.get(name, name) for name in names)
    short = {name: end for name, end in short.items() if uses[end] == 1}
    return [
        replace(each, photo=short.get(each.photo, each.photo), id=short.get(each.id, each.id)) for each in annotations
    ]
