"""Which column of a table, or which key of a JSON entry, holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from caplib.errors import CaplibError

__all__: list[str] = []

# Names are matched in lower case, without spaces, hyphens and underscores.
_PHOTO = r"(image|img|photo|picture)(file)?(name|path)?s?|(file)?(name|path)|file|(اسم)?(ال)?(صورة|ملف)"
_ID = r"(image|img|photo|coco)id"
_CAPTION = r"(caption|comment|text|description|sentence|reference|raw|(?:ال)?(?:وصف|تعليق))s?#?\d*"
_SPLIT = r"split|set|subset"


@dataclass(frozen=True)
class Columns:
    """Places in a row. A photo has a name, an id, or both."""

    photo: int | None
    id: int | None
    captions: tuple[int, ...]
    split: int | None = None


def find_columns(header: Sequence[str], where: str) -> Columns | None:
    """None unless these names are a header: they name both a photo and a caption."""
    names = [re.sub(r"[\s_-]", "", name.lower()) for name in header]

    def matching(pattern: str) -> list[int]:
        return [place for place, name in enumerate(names) if re.fullmatch(pattern, name)]

    photos, ids, captions = matching(_PHOTO), matching(_ID), matching(_CAPTION)
    photos = [place for place in photos if names[place] != "name"] or photos  # beside "image", a name is a title
    ids = ids or ([] if photos else matching("id"))
    if (photos or ids) and matching(_SPLIT) and not captions:  # or it would pass for a title, and splits for captions
        raise CaplibError(f'{where}: none of {", ".join(header)} holds captions. Name their column "caption".')
    if not captions or not (photos or ids):
        return None
    kinds = {re.sub(r"s?#?\d*$", "", names[place]) for place in captions}
    for role, places in (("the photo", photos), ("its id", ids), ("the caption", captions * (len(kinds) > 1))):
        if len(places) > 1:
            rivals = " and ".join(f'"{header[place]}"' for place in places)
            raise CaplibError(f"{where}: {rivals} could each be {role}. Rename or delete all but one of these columns.")
    photo, image_id, split = (next(iter(places), None) for places in (photos, ids, matching(_SPLIT)))
    return Columns(photo, image_id, tuple(captions), split)
