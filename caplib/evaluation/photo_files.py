"""Finding the photo of each caption that is scored."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

from caplib.data.own.photos import PhotoFolder
from caplib.errors import CaplibError, first_of


def photo_files(photos: Iterable[Sequence[str]], images: str | Path, source: str) -> list[Path]:
    """The file in `images` of each photo, by the first of its names that fits. A number may be COCO's id."""
    folder = PhotoFolder(Path(images).expanduser())
    files_of = functools.cache(folder.matches)
    names = [next(filter(files_of, some), some[0]) for some in photos]
    matches = {name: files_of(name) for name in names}
    if absent := [name for name, files in matches.items() if not files]:
        raise CaplibError(f"{source}: the photo {first_of(absent)} is not in {images}. Check --images.")
    for name, files in matches.items():
        if len(files) > 1:
            raise CaplibError(f'{source}: "{name}" could be {files[0]} or {files[1]}. Give its whole file name.')
    found = {name: file for name, (file,) in matches.items()}
    for name, other in folder.misled(found).items():
        raise CaplibError(f'{source}: "{name}" and "{other}" cannot both be in {images}. Name the folder above it.')
    return [found[name] for name in names]
