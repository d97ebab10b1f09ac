"""Finding the photo that a caption file names."""

import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from caplib.errors import CaplibError
from caplib.images import find_photos

__all__: list[str] = []


class PhotoFolder:
    """A name fits a photo whose path below the folder ends as the name does, or with which the name ends."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise CaplibError(f"The photo folder {folder} does not exist or is not a folder. Check --images.")
        self.folder, self.photos = folder, find_photos(folder)
        self._exact = {unicodedata.normalize("NFC", p.relative_to(folder).as_posix()): p for p in self.photos}
        self._whole: dict[str, list[Path]] = defaultdict(list)
        self._ends: dict[str, list[Path]] = defaultdict(list)
        for name, photo in self._exact.items():
            self._whole[name.casefold()].append(photo)
            for end in _ends(name):
                self._ends[end].append(photo)
                self._ends[end.rpartition(".")[0]].append(photo)  # a name may lack its extension

    def matches(self, name: str) -> list[Path]:
        """The best fits. More than one means that the name is ambiguous."""
        if name in self._exact:
            return [self._exact[name]]
        ends = _ends(name)
        if found := self._whole.get(ends[0]) or self._ends.get(ends[0]):
            return found
        if ".." not in PurePosixPath(name).parts and len(name.encode()) < 255 and (self.folder / name).is_file():
            return [self.folder / name]  # of an extension that is no photo's, or named by its full path
        return next((self._whole[end] for end in ends[1:] if end in self._whole), [])


def _ends(name: str) -> list[str]:
    """Longest first: "a/b.jpg", then "b.jpg"."""
    parts = PurePosixPath(name.casefold()).parts
    return ["/".join(parts[start:]) for start in range(len(parts))] or [""]
