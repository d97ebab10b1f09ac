"""Finding the photo of each caption that is scored."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from caplib.data.own.photos import PhotoFolder
from caplib.errors import CaplibError, first_of
from caplib.images import SUFFIXES, find_files


def photo_files(names: Sequence[str], images: str | Path, source: str) -> list[Path]:
    """The file in `images` for each name. A number also finds the file whose name ends in it, as COCO's do."""
    folder = PhotoFolder(Path(images).expanduser())
    matches = {name: folder.matches(name) for name in names}
    if numbers := [name for name, files in matches.items() if name.isdecimal() and not files]:
        numbered = _by_number(folder.folder)
        matches |= {name: numbered[name.lstrip("0")] for name in numbers}
    if absent := [name for name, files in matches.items() if not files]:
        raise CaplibError(f"{source}: the photo {first_of(absent)} is not in {images}. Check --images.")
    for name, files in matches.items():
        if len(files) > 1:
            raise CaplibError(f'{source}: "{name}" could be {files[0]} or {files[1]}. Give its whole file name.')
    found = {name: file for name, (file,) in matches.items()}
    for name, other in folder.misled(found).items():
        raise CaplibError(f'{source}: "{name}" and "{other}" cannot both be in {images}. Name the folder above it.')
    return [found[name] for name in names]


def _by_number(folder: Path) -> dict[str, list[Path]]:
    """COCO pads an id to twelve digits. A shorter number in a name, as in IMG_42.jpg, need not be an id."""
    numbered = defaultdict(list)
    for file in find_files(folder, SUFFIXES):
        if found := re.fullmatch(r"(?:.*\D)?(\d{12})", file.stem):
            numbered[found[1].lstrip("0")].append(file)
    return numbered
