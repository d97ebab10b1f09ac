"""The Arabic text that word2vec trains on when it stands in for AraVec."""

import gzip
from pathlib import Path

from caplib import store
from caplib.data import arabic
from caplib.errors import CaplibError

_TRAINING_PHOTOS, _CAPTIONS = "Flickr_8k.trainImages.txt", arabic.FILES


def from_file(path: Path) -> list[str]:
    """The lines of a gzipped file."""
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") as lines:
            return list(lines)
    except (OSError, EOFError, UnicodeDecodeError) as error:
        raise CaplibError(f"Cannot train on {path} ({error}). Wanted sentences in UTF-8, gzipped.") from error


def has_training_captions(folder: Path) -> bool:
    return all((folder / name).is_file() for name in (_TRAINING_PHOTOS, *_CAPTIONS))


def training_captions(folder: Path) -> list[str]:
    """The Arabic captions whose line names one of Flickr8k's training photos. A photo's repeated one counts once."""
    photos = set(store.read_text(folder / _TRAINING_PHOTOS).split())
    found = []
    for name in _CAPTIONS:
        for line in store.read_text(folder / name).split("\n"):
            photo, _, numbered = line.strip().partition("#")
            if photo in photos:
                found.append((photo, " ".join(numbered.split()[1:])))
    return [caption for _, caption in dict.fromkeys(found)]
