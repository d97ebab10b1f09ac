"""A caption as a file gives it."""

import unicodedata
from dataclasses import dataclass

from caplib.errors import CaplibError

__all__: list[str] = []

MAX_CAPTION = 5_000  # characters; ROUGE-L's time grows with the square
_SPLITS = {"train": "train", "training": "train", "restval": "train", "test": "test", "testing": "test", "": ""}
_SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev"), "validation")


@dataclass(frozen=True, slots=True)
class Record:
    """`photo` is the file's name and `id` the photo's number; each stands in for the other where a file has one only.

    `number` counts in `unit`s, which are lines or a JSON file's entries. `split` is "" where the file gives none.
    """

    photo: str
    id: str
    caption: str
    split: str
    unit: str
    number: int

    @property
    def place(self) -> str:
        return f"{self.unit} {self.number}"


def key_of(image_id: object) -> str:
    """One spelling for an id, so that 42, 42.0 and "42" are the same photo."""
    if isinstance(image_id, float) and image_id.is_integer():
        image_id = int(image_id)
    return unicodedata.normalize("NFC", str(image_id).strip())


def record(
    source: object, unit: str, number: int, photo: object, caption: object, image_id: object = None, split: object = ""
) -> Record:
    where, given = f"{source}, {unit} {number}", [name for name in (photo, image_id) if name not in (None, "")]
    if not given or any(isinstance(name, bool) or not isinstance(name, str | int | float) for name in given):
        raise CaplibError(f"{where}: no photo is named. Write its file name there, or delete the {unit}.")
    if not isinstance(caption, str):
        raise CaplibError(
            f'{where}: the caption of "{given[0]}" is {caption!r:.60}. It must be text; write "" for none.'
        )
    if len(caption) > MAX_CAPTION:
        raise CaplibError(
            f'{where}: the caption of "{given[0]}" has {len(caption):,} characters, and the limit is {MAX_CAPTION:,}. '
            "Shorten it."
        )
    if (named := str(split or "").strip().lower()) not in _SPLITS:
        raise CaplibError(f'{where}: the split is "{named:.60}". Write train, val or test.')
    name, text = key_of(given[0]).replace("\\", "/"), unicodedata.normalize("NFC", " ".join(caption.split()))
    return Record(name, key_of(given[1]) if given[1:] else name, text, _SPLITS[named], unit, number)
