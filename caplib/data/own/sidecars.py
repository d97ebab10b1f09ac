"""A folder in which each photo's captions are in a text file of its name, one a line."""

import warnings
from collections import Counter
from pathlib import Path

from caplib import store
from caplib.data.own.annotation import Annotation, key_of, make_annotation
from caplib.errors import CaplibError, InputWarning, first_of
from caplib.images import SUFFIXES, find_files

SIDECARS = (".txt", ".caption")


def read_sidecars(folder: Path) -> list[Annotation]:
    """`dog.txt`, `dog.jpg.txt` or `dog.caption` belongs to `dog.jpg`. The photos may also be in another folder."""
    photos = [photo.relative_to(folder) for photo in find_files(folder, SUFFIXES)]
    stems = Counter(photo.with_suffix("") for photo in photos)
    # A stem that two photos share stays a stem, and is then reported as ambiguous.
    owners = {stem: stem for stem in stems} | {p.with_suffix(""): p for p in photos if stems[p.with_suffix("")] == 1}
    owners |= {photo: photo for photo in photos}
    annotations, strays, captioned = [], [], set()
    for file in find_files(folder, SIDECARS):
        name = file.relative_to(folder)
        if photos and name.with_suffix("") not in owners:
            strays.append(name)
            continue
        captioned.add(photo := owners.get(name.with_suffix(""), name.with_suffix("")))
        if "\0" in (text := store.read_text(file)):
            raise store.not_utf8(file)
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        unit = f"{key_of(name.as_posix())}, line"
        annotations += [
            make_annotation(folder, unit, number, photo.as_posix(), line) for number, line in lines or [(1, "")]
        ]
    if not annotations:
        raise CaplibError(
            f"{folder} is a folder, and no photo in it has a text file of its name, such as dog.txt for dog.jpg. "
            "Pass the captions file itself."
        )
    if strays:
        warnings.warn(f"{folder}: {first_of(strays)} belongs to no photo. Left out.", InputWarning, stacklevel=1)
    for number, photo in enumerate(photos, 1):
        if photo not in captioned and photo.with_suffix("") not in captioned:
            annotations.append(make_annotation(folder, "photo", number, photo.as_posix(), ""))
    return annotations
