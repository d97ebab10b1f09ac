"""A folder in which each photo's captions are in a text file of its name."""

import json
import re
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from caplib import store
from caplib.data.own.annotation import Reading, key_of, make_annotation
from caplib.data.own.columns import FieldNotFoundError, Fields
from caplib.data.own.entries import read_mapping
from caplib.data.own.wrapping import LIST_ITEM
from caplib.errors import CaplibError, InputWarning, Part, first_of
from caplib.images import SUFFIXES, find_files

_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")  # of Hugging Face's image folders
_TEXTS = (".txt", ".caption")
SIDECARS = (*_TEXTS, *_METADATA)  # every file beside the photos from which captions are read

_LAYOUTS = {"lines": "each line of its text file", "file": "its whole text file"}
_STRUCTURE = re.compile(rf"^(?:#+ |\*\*|```|{LIST_ITEM})|:[* \t]*$|</?think>", re.MULTILINE)
_SEVERAL_SENTENCES = re.compile(r"\w{3}[.!?] +[A-Z]|[。！？].")
_WRAPPED_LINE = re.compile(r"\A[A-Z].{50,}[\w,][ \t]*\n[a-z]")


def metadata_files(folder: Path) -> list[Path]:
    """The metadata files of a Hugging Face image folder. A folder whose photos have text files is not one."""
    files = [file for file in find_files(folder, _METADATA) if file.name in _METADATA]
    if not files:
        return []
    texts = {file.with_suffix("") for file in find_files(folder, _TEXTS)}
    has_texts = any(photo in texts or photo.with_suffix("") in texts for photo in find_files(folder, SUFFIXES))
    return [] if has_texts else files


def read_sidecars(folder: Path, fields: Fields) -> Reading:
    """`dog.txt`, `dog.jpg.txt` or `dog.caption` belongs to `dog.jpg`. The photos may also be in another folder."""
    photos = [photo.relative_to(folder) for photo in find_files(folder, SUFFIXES)]
    stems = Counter(photo.with_suffix("") for photo in photos)
    # A stem that two photos share stays a stem, and is then reported as ambiguous.
    owners = {stem: stem for stem in stems} | {p.with_suffix(""): p for p in photos if stems[p.with_suffix("")] == 1}
    owners |= {photo: photo for photo in photos}
    texts, strays = {}, []
    for file in find_files(folder, _TEXTS):
        name = file.relative_to(folder)
        if photos and name.with_suffix("") not in owners:
            strays.append(name)
        elif "\0" in (text := store.read_text(file)):
            raise store.not_utf8(file)
        else:
            texts[name] = text
    if not texts:
        fields.refuse_any(folder)
        raise CaplibError(
            f"{folder} is a folder with no metadata.jsonl, and no photo in it has a text file of its name, such as "
            "dog.txt for dog.jpg. Pass the captions file itself."
        )
    owner_of = {name: owners.get(name.with_suffix(""), name.with_suffix("")) for name in texts}
    if fields.caption not in _LAYOUTS and (entries := _json_entries(texts)):
        reading = read_mapping({owner_of[name].as_posix(): [entries[name]] for name in texts}, fields, folder)
    else:
        reading = _read_texts(folder, texts, owner_of, fields)
    if strays:
        warnings.warn(f"{folder}: {first_of(strays)} belongs to no photo. Left out.", InputWarning, stacklevel=1)
    captioned = set(owner_of.values())
    for number, photo in enumerate(photos, 1):
        if photo not in captioned and photo.with_suffix("") not in captioned:
            reading.annotations.append(make_annotation(folder, "photo", number, photo.as_posix(), ""))
    return reading


def _read_texts(folder: Path, texts: Mapping[Path, str], owner_of: Mapping[Path, Path], fields: Fields) -> Reading:
    replace(fields, caption=None).refuse_any(folder)
    layout, annotations = _layout(folder, texts, fields), []
    for name, text in texts.items():
        if layout == "file":
            lines = [(1, text)]
        else:
            lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
            if _is_list(text):
                lines = [(number, re.sub(f"^{LIST_ITEM}", "", line)) for number, line in lines]
        unit, photo = f"{key_of(name.as_posix())}, line", owner_of[name].as_posix()
        annotations += [make_annotation(folder, unit, number, photo, line) for number, line in lines or [(1, "")]]
    return Reading(annotations, {"Photo": "the name of its text file", "Caption": _LAYOUTS[layout]})


def _layout(folder: Path, texts: Mapping[Path, str], fields: Fields) -> str:
    """Whether each line is a caption, or each file is one long description. A result is always a whole file."""
    advice: list[Part] = [
        fields.option("caption", "lines", verb="Pass"),
        " if each line is a caption, or ",
        fields.option("caption", "file"),
        " if each file is one.",
    ]
    if fields.caption is not None:
        if fields.caption not in _LAYOUTS:
            raise FieldNotFoundError(f'{folder} holds text files, so no "{fields.caption}". ', *advice)
        return fields.caption
    if fields.results:
        return "file"
    long = [name for name, text in texts.items() if "\n" in text.strip()]
    descriptions = [name for name in long if _is_description(texts[name].strip())]
    if 10 * len(descriptions) > len(long):
        raise CaplibError(
            f"{folder}: {first_of(descriptions)} has headings, bullets or paragraphs, so it may be one long "
            "description and not one caption a line. ",
            *advice,
        )
    return "lines"


def _is_list(text: str) -> bool:
    return all(re.match(LIST_ITEM, line) for line in text.split("\n") if line.strip())


def _is_description(text: str) -> bool:
    """Headings, bullets below other text, paragraphs and sentences that go on in the next line are signs of one."""
    if _is_list(text):
        return False
    has_paragraphs = re.search(r"\n[ \t]*\n", text) and _SEVERAL_SENTENCES.search(text)
    return bool(_STRUCTURE.search(text) or has_paragraphs or (_WRAPPED_LINE.match(text) and text.endswith(".")))


def _json_entries(texts: Mapping[Path, str]) -> dict[Path, object]:
    """Each file's content, if every one is a JSON object."""
    if not all(text.lstrip().startswith("{") for text in texts.values()):
        return {}
    try:
        return {name: json.loads(text) for name, text in texts.items()}
    except (ValueError, RecursionError):
        return {}
