"""The photos that a model has seen, known by a perceptual hash that survives resizing and saving again.

A hash has 255 bits for the photo's coarse pattern of light and dark, and the mean colours of a 4 by 4 grid. No picture
can be recognised from it. In Flickr8k, resized copies differ in under 15 bits, and different photos in over 60.
"""

import base64
import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from caplib import store
from caplib.data.examples import Example
from caplib.errors import CaplibError
from caplib.images import load_photo
from caplib.util.arrays import Pixels
from caplib.util.progress import progress

SEEN = "training_photos.json"

_SIDE, _FREQUENCIES, _GRID = 64, 16, 4
_PATTERN_BYTES, _BYTES = _FREQUENCIES**2 // 8, _FREQUENCIES**2 // 8 + 3 * _GRID**2
# How far the hash of a copy may differ. A photo of one colour has no pattern to compare, and resizing does not change
# its colour.
_BITS, _COLOUR, _PLAIN_COLOUR = 32, 8, 2
_BLOCK = 64


@dataclass(frozen=True)
class SeenPhotos:
    """`hashes` has a row for each photo. `names` are the ids of photos whose hashes were not kept.

    These are the training photos. Those of the `validation` set chose the model's epoch and settings, so they may
    validate again but never test.
    """

    hashes: Pixels = field(default_factory=lambda: np.zeros((0, _BYTES), "uint8"))
    names: frozenset[str] = frozenset()
    validation: "SeenPhotos | None" = None

    @classmethod
    def of(cls, photos: Sequence[Path], validation: Sequence[Path] = ()) -> "SeenPhotos":
        return cls(_hashes(photos), validation=cls.of(validation) if validation else None)

    @classmethod
    def read(cls, path: Path) -> "SeenPhotos":
        try:
            return cls._from_json(store.read_manifest(path))
        except (KeyError, TypeError, ValueError) as error:
            raise CaplibError(f"{path} is damaged. Copy the model again.") from error

    @classmethod
    def _from_json(cls, saved: dict[str, Any]) -> "SeenPhotos":
        hashes = np.frombuffer(base64.b64decode(saved["hashes"]), "uint8").reshape(saved["photos"], _BYTES)
        validation = cls._from_json(saved["validation"]) if saved.get("validation") else None
        return cls(hashes, frozenset(saved["names"]), validation)

    def write(self, path: Path) -> None:
        store.write_manifest(path, **self.as_json())

    def as_json(self) -> dict[str, Any]:
        hashes = base64.b64encode(self.hashes.tobytes()).decode()
        return {
            "photos": len(self.hashes),
            "names": sorted(self.names),
            "hashes": hashes,
            "validation": self.validation,
        }

    def __or__(self, other: "SeenPhotos") -> "SeenPhotos":
        hashes = np.unique(np.vstack([self.hashes, other.hashes]), axis=0)
        validation = self.validation or other.validation
        if self.validation and other.validation:
            validation = self.validation | other.validation
        return SeenPhotos(hashes, self.names | other.names, validation)

    def barred_from(self, split: str) -> "SeenPhotos":
        """The photos that must not be in the "validation" or the "test" set."""
        if split == "test" and self.validation:
            return self | self.validation
        return self

    def includes(self, examples: Sequence[Example]) -> list[bool]:
        """For each example, whether its photo is one of the training photos, at any size."""
        named = [str(example.id) in self.names or example.photo.name in self.names for example in examples]
        if not len(self.hashes):
            return named
        copies = _has_copy(_hashes([example.photo for example in examples]), self.hashes)
        return [by_name or by_hash for by_name, by_hash in zip(named, copies, strict=True)]


def _has_copy(queries: Pixels, known: Pixels) -> list[bool]:
    signs, colours = _signs(known), known[:, _PATTERN_BYTES:].astype("int16")
    found = []
    for start in range(0, len(queries), _BLOCK):
        block = queries[start : start + _BLOCK]
        differing_bits = (signs.shape[1] - _signs(block) @ signs.T) / 2  # (block, known)
        for row, differing in zip(block, differing_bits, strict=True):
            allowed = _COLOUR if row[:_PATTERN_BYTES].any() else _PLAIN_COLOUR
            colour_gaps = np.abs(colours[differing <= _BITS] - row[_PATTERN_BYTES:]).max(axis=1)
            found.append(bool((colour_gaps <= allowed).any()))
    return found


def _signs(hashes: Pixels) -> NDArray[np.float32]:
    return np.unpackbits(hashes[:, :_PATTERN_BYTES], axis=1).astype("float32") * 2 - 1


def _hashes(photos: Sequence[Path]) -> Pixels:
    rows = []
    with ThreadPoolExecutor(4) as pool, progress("Hashing photos", len(photos), "photo") as bar:
        for row in pool.map(lambda photo: _hash(photo, store.digest(photo)), photos):
            rows.append(row)
            bar.update()
    return np.frombuffer(b"".join(rows), "uint8").reshape(len(photos), _BYTES)


@functools.cache
def _hash(photo: Path, _digest: str) -> bytes:
    from scipy.fft import dctn  # it loads slowly, and every command imports this module

    pixels = load_photo(photo, _SIDE).astype("float32")
    coefficients = dctn(pixels @ [0.299, 0.587, 0.114], norm="ortho")[:_FREQUENCIES, :_FREQUENCIES]
    coefficients[0, 0] = 0  # the mean brightness, which the colours hold
    pattern = np.packbits(coefficients > 1)  # not above 0, where the noise of a plain photo would decide
    colours = pixels.reshape(_GRID, _SIDE // _GRID, _GRID, _SIDE // _GRID, 3).mean(axis=(1, 3))
    return pattern.tobytes() + colours.round().astype("uint8").tobytes()
