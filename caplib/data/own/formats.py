"""The one reader of users' captions, whether they are for training, references or results."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from caplib import store
from caplib.data import flickr8k
from caplib.data.own import entries, tables
from caplib.data.own.annotation import (
    MAX_CAPTION,
    Annotation,
    Reading,
    Rejected,
    announce,
    check_length,
    counted,
    make_annotation,
    split_named,
)
from caplib.data.own.columns import Fields
from caplib.data.own.sidecars import metadata_files, read_sidecars
from caplib.data.own.wrapping import unwrap_all
from caplib.errors import CaplibError, InputWarning, Option
from caplib.images import SUFFIXES

__all__ = ["read_captions"]

TOKEN_ORIGINS = {"Photo": "the name before the #", "Caption": "the rest of the line"}
_TOKEN_FILE = re.compile(r'\s*[^"\t\n]+#\d+[\t ]+[^"\s]')  # as published. Any other spelling of it is a table
_JSON = re.compile(r'\s*(\[\s*[{\[\]]|\{\s*["}])')
_XML = re.compile(r"\s*<(\?xml|!doctype|annotations?>)", re.IGNORECASE)
_AS_CSV = "Convert it to a CSV file with the columns image and caption"
_UNPACK = "Unpack it, and pass the captions file or the folder of photos and text files that it holds"
_OTHER_FORMATS = {
    (
        ".xls",
        ".ods",
        ".numbers",
    ): "a kind of spreadsheet that caplib does not read. Save it as xlsx, or as CSV in UTF-8",
    (".tar", ".tgz", ".tar.gz", ".zip", ".7z", ".rar"): f"an archive. {_UNPACK}",
    (".gz", ".bz2", ".xz", ".zst"): "compressed. Unpack it, and pass the file that it holds",
    (".arrow", ".feather"): "an Arrow table. Save it as JSON lines, as Hugging Face's `Dataset.to_json` does",
    (".pkl", ".pickle", ".pt", ".pth", ".npy", ".npz", ".h5", ".hdf5", ".mat"): f"a program's binary data. {_AS_CSV}",
    (".db", ".sqlite"): f"a database. {_AS_CSV}",
    (".pdf", ".doc", ".docx"): f"a document. {_AS_CSV}",
    SUFFIXES: "a photo. Pass the file or the folder that holds the captions",
}
_LABEL_STUDIO = re.compile(r"(?:^|.*/)(?:upload/\d+/[0-9a-f]{8}-|data/local-files/\?d=)")


def read_captions(
    path: str | Path, *, photo_field: str | None = None, caption_field: str | None = None, lang: str = "en"
) -> list[Annotation]:
    """Every caption of a file, in its order, empty ones too. docs/caption-files.md lists the formats.

    `photo_field` and `caption_field` name the columns or keys to read. `lang` chooses among a file's languages.
    What chat models and tokenizers put around a caption is removed, and captions that the file marks as rejected are
    left out.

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
    if not isinstance(source, str | Path):
        reading = unwrap_all(entries.read_mapping(source, fields, name), name, results=fields.results)
        return _within_the_limit(reading.annotations, fields, name)
    path = Path(source).expanduser()
    reading = unwrap_all(_read(path, fields), path, results=fields.results)
    reading = replace(
        reading, annotations=_without_upload_prefixes(_within_the_limit(reading.annotations, fields, path))
    )
    if not fields.results:
        reading = _with_splits_from_folders(reading)
    announce(path, reading)
    return reading.annotations


def check_varied(annotations: Sequence[Annotation], source: object) -> None:
    """Refuse references that say the same of every photo: they are a prompt, a placeholder or the wrong field."""
    captions = {each.caption for each in annotations if each.caption}
    if len(captions) == 1 and len(photos := {each.photo for each in annotations if each.caption}) > 2:
        raise CaplibError(
            f'{source}: all {len(photos):,} photos have the same sentence, "{captions.pop():.80}", so it describes '
            "none of them. Is it the right file? If so, name the captions with ",
            Option("caption-field"),
            ".",
        )


def _read(path: Path, fields: Fields) -> Reading:
    if path.is_dir():
        metadata = metadata_files(path)
        return _read_image_folder(path, metadata, fields) if metadata else read_sidecars(path, fields)
    for endings, what in _OTHER_FORMATS.items():
        if path.name.lower().endswith(endings):
            raise CaplibError(f"{path} is {what}.")
    suffix = path.suffix.lower()
    readers = {".json": entries.read_json, ".xlsx": tables.read_xlsx, ".parquet": tables.read_parquet}
    if suffix in readers:
        return readers[suffix](path, fields)
    if not (text := store.read_text(path)).strip():
        raise CaplibError(f"{path} is empty. Write or download it again.")
    if "\0" in text:  # UTF-16 without its byte-order mark
        raise store.not_utf8(path)
    if suffix in (".jsonl", ".ndjson") and not text.lstrip().startswith("["):
        return entries.read_json_lines(path, text, fields)
    if _XML.match(text):
        raise CaplibError(f"{path} is XML, which caplib does not read. {_AS_CSV}, or export it as COCO's JSON.")
    if _JSON.match(text):
        return entries.read_json(path, fields)
    if _TOKEN_FILE.match(text) and suffix != ".csv":
        fields.refuse_any(path)
        lines = flickr8k.token_lines(path)
        annotations = [make_annotation(path, "line", line, photo, caption) for line, photo, _, caption in lines]
        return Reading(annotations, TOKEN_ORIGINS)
    return tables.read_delimited(path, text, fields)


def _read_image_folder(folder: Path, files: list[Path], fields: Fields) -> Reading:
    """Hugging Face's layout: each metadata file names the photos from its own folder."""
    annotations, origins, in_other_languages = [], dict[str, str](), 0
    for file in files:
        reading, name = _read(file, fields), file.relative_to(folder)
        origins |= reading.origins
        in_other_languages += reading.in_other_languages
        for each in reading.annotations:
            photo = (name.parent / each.photo).as_posix()
            image_id = photo if each.id == each.photo else each.id
            annotations.append(replace(each, photo=photo, id=image_id, unit=f"{name.as_posix()}, {each.unit}"))
    return Reading(annotations, origins, in_other_languages)


def _within_the_limit(annotations: list[Annotation], fields: Fields, source: object) -> list[Annotation]:
    """A model that is caught in a loop writes a very long result, and the others can still be scored."""
    long = [each for each in annotations if len(each.caption) > MAX_CAPTION]
    if not long:
        return annotations
    if not fields.results:
        check_length(source, long[0])
    note = f'{source}, {long[0].place}: the caption of "{long[0].photo}" has {len(long[0].caption):,} characters, so '
    note += f"only the first {MAX_CAPTION:,} are scored. Shortened in this way: {counted(len(long), 'caption')}."
    warnings.warn(note, InputWarning, stacklevel=1)
    return [replace(each, caption=each.caption[:MAX_CAPTION]) for each in annotations]


def _with_splits_from_folders(reading: Reading) -> Reading:
    """Where no field gives a split, folders such as train/ and test/ do, if they hold every photo.

    COCO's train2014/ and val2014/ do not count, since the usual splits mix their photos.
    """
    if any(each.split for each in reading.annotations):
        return reading
    splits = {}
    for photo in {each.photo for each in reading.annotations}:
        found = [split for folder in photo.split("/")[:-1] if folder.isalpha() and (split := split_named(folder))]
        if not found:
            return reading
        splits[photo] = found[0]
    if "train" not in splits.values() or len(set(splits.values())) < 2:
        return reading
    annotations = [replace(each, split=splits[each.photo]) for each in reading.annotations]
    return replace(reading, annotations=annotations, origins={**reading.origins, "Split": "the photos' folders"})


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
