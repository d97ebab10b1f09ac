"""Finding the photo that a name stands for, in a folder or among the references."""

import functools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path, PurePosixPath

import numpy as np

from caplib.errors import CaplibError, Option
from caplib.images import SUFFIXES, find_files, load_photo

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # of the files that Label Studio stores
_COCO_NAME = re.compile(r"(?:.*\D)?(000\d{9})|coco[_-](\d+)")  # a shorter number, as in IMG_42.jpg, need not be an id


class Names:
    """A name fits a known path that ends as the name does, or with which the name ends. Letter case is ignored.

    Failing that, an id fits the path that has its number: see `number_of`.
    """

    def __init__(self, paths: Iterable[str]) -> None:
        self._exact = dict.fromkeys(paths)

    @functools.cached_property
    def _index(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        whole, ends = defaultdict(list), defaultdict(list)
        for path in self._exact:
            whole[path.casefold()].append(path)
            found = _ends(path)
            for end in {*found, *map(_stem, found), _UPLOAD_PREFIX.sub("", found[-1])}:
                ends[end].append(path)
        return whole, ends

    @functools.cached_property
    def _by_number(self) -> dict[str | None, list[str]]:
        paths = defaultdict(list)
        for path in self._exact:
            paths[number_of(_stem(_ends(path)[-1]))].append(path)
        return paths

    def within(self, name: str) -> list[str]:
        """The paths that the name is, or is the end of. It may lack the extension."""
        if name in self._exact:
            return [name]
        (whole, ends), key = self._index, _ends(name)[0]
        return whole.get(key) or ends.get(key) or []

    def matches(self, name: str) -> list[str]:
        """The best fits. More than one means that the name is ambiguous."""
        if found := self.within(name):
            return found
        whole, ends = self._index[0], _ends(name)
        for end in (*ends[1:], *map(_stem, ends)):
            if end in whole:
                return whole[end]
        if bare := [path for path in self._index[1].get(_stem(ends[0]), []) if not path.lower().endswith(SUFFIXES)]:
            return bare  # "photos/dog" for "dog.jpg"
        if (number := number_of(name)) is None:
            return []
        return [path for path in self._by_number.get(number, []) if _ends(path)[-1] != ends[-1]]  # not another folder's


def number_of(name: str) -> str | None:
    """The id that a name spells, such as "42" for "0042", "coco_42" and "val2014/COCO_val2014_000000000042.jpg"."""
    if not (name.isascii() and name.isdecimal()):
        if not (found := _COCO_NAME.fullmatch(_stem(_ends(name)[-1]))):
            return None
        name = found[1] or found[2]
    return name.lstrip("0") or "0"


class PhotoFolder:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise CaplibError(
                f"The photo folder {folder} does not exist or is not a folder. Check ", Option("images"), "."
            )
        self.folder, photos = folder, find_files(folder, SUFFIXES)
        self._files = {unicodedata.normalize("NFC", photo.relative_to(folder).as_posix()): photo for photo in photos}
        self._names = Names(self._files)

    def matches(self, name: str) -> list[Path]:
        """The best fits. More than one means that the name is ambiguous; a link and its target are one."""
        found = self._names.within(name)
        if not found and ".." not in PurePosixPath(name).parts and os.path.isfile(self.folder / name):  # noqa: PTH113
            return [self.folder / name]  # of an extension that is no photo's, or named by its full path
        files = [self._files[path] for path in found or self._names.matches(name)]
        if len(files) > 1:
            return list({file.resolve(): file for file in reversed(files)}.values())[::-1]
        if files and not found and (other := self._outside(name)) and not _same_picture(files[0], other):
            return [files[0], other]
        return files

    def misled(self, files: Mapping[str, Path]) -> dict[str, str]:
        """The names that reached another name's photo only because their folders were ignored, each with that name.

        "cats/0.jpg" and "dogs/0.jpg" cannot both be 0.jpg. The one that the photo's own path bears out keeps it.
        The other's folder is then known to be elsewhere, with all its photos.
        """
        by_file, rivals = defaultdict(list), {}
        for name, file in files.items():
            by_file[file].append(name)
        for file, names in by_file.items():
            for pair in combinations(names[:20], 2):
                for name, other in (pair, pair[::-1]) if not same_name(*pair) else ():
                    if not self._bears_out(file, name):
                        rivals[name] = other
            rivals |= {name: names[0] for name in names[20:] if not self._bears_out(file, name)}
        folders = {name.rpartition("/")[0]: other for name, other in rivals.items()}
        for name, file in files.items() if folders else ():
            if (folder := name.rpartition("/")[0]) in folders and not self._bears_out(file, name):
                rivals.setdefault(name, folders[folder])
        return rivals

    def _bears_out(self, file: Path, name: str) -> bool:
        """Whether the name is the end of the file's path, or at least names the folder that it is in."""
        folders = PurePosixPath(name.casefold()).parts[-2:-1]
        return not folders or folders[0] in (
            file.absolute().parent.name.casefold(),
            file.resolve().parent.name.casefold(),
        )

    def _outside(self, name: str) -> Path | None:
        """The file that the whole name stands for in a folder above this one."""
        above = Path(os.path.abspath(self.folder)).parents  # noqa: PTH100
        return next((place / name for place in above if os.path.isfile(place / name)), None)  # noqa: PTH113


def same_name(one: str, other: str) -> bool:
    """Whether two names can be spellings of one path, because one is the end of the other."""
    return bool(Names([one]).matches(other) or Names([other]).matches(one))


def _same_picture(one: Path, other: Path) -> bool:
    """True also for a smaller copy."""
    try:
        return one.samefile(other) or np.abs(load_photo(one, 16).astype(int) - load_photo(other, 16)).mean() < 4
    except CaplibError:
        return True  # only one can be used, and the one in the folder is checked later


def _ends(name: str) -> list[str]:
    """Longest first: "a/b.jpg", then "b.jpg"."""
    parts = PurePosixPath(name.casefold()).parts
    return ["/".join(parts[start:]) for start in range(len(parts))] or [""]


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if name.endswith(SUFFIXES) else name
