"""word2vec through gensim: AraVec's files, and a stand-in trained here on Arabic text. Both have normalised keys."""

import gzip
import re
import shutil
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from caplib import store
from caplib.data import arabic
from caplib.errors import CaplibError, Setting, cause_of
from caplib.text import clean
from caplib.text.arabic import folded
from caplib.util.arrays import Floats

_TRAINING_PHOTOS, _CAPTIONS = "Flickr_8k.trainImages.txt", arabic.FILES


def files_of(path: Path) -> list[Path]:
    """The file, and the arrays that gensim keeps beside it."""
    return [file for file in path.parent.glob("*") if file == path or file.name.startswith(f"{path.name}.")]


def scratch_bytes(path: Path) -> int:
    """The disk that `read` takes for a while, to unpack a zip."""
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(entry.file_size for entry in archive.infolist())
    except (zipfile.BadZipFile, OSError):
        return 0


def read(path: Path, words: Sequence[str], width: int) -> dict[str, Floats]:
    """From NAME.mdl, or from the zip that holds it. A .mdl file is a pickle, and loading one can run any code."""
    from gensim.models import Word2Vec

    with _scratch(scratch_bytes(path)) as scratch:
        try:
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    archive.extractall(scratch)
                (model,) = scratch.rglob("[!.]*.mdl")
            else:
                model = path
            vectors = Word2Vec.load(str(model)).wv
        except Exception as error:  # unpickling raises whatever the bytes lead to
            raise CaplibError(
                f"Cannot read {path} as AraVec ({cause_of(error)}). Pass its zip, or NAME.mdl with its .npy files "
                "beside it."
            ) from error
    if vectors.vectors.shape != (len(vectors), vectors.vector_size):
        raise CaplibError(
            f"{path} describes {len(vectors):,} vectors {vectors.vector_size} wide, and its .npy file has the shape "
            f"{vectors.vectors.shape}. They are of different models: unpack the zip again."
        )
    if vectors.vector_size != width:
        raise CaplibError(
            f"{path} is {vectors.vector_size} wide, and the learned vectors that it is compared with are {width}. ",
            Setting("vectors.width", vectors.vector_size, verb="Pass"),
            ".",
        )
    return _rows(vectors, words, _aravec_key)


def _aravec_key(word: str) -> str:
    """A word as AraVec's authors cleaned it. They shorten repeated letters first, and fold the spelling after that."""
    word = re.sub(r"(.)\1{2,}", r"\1\1", word)
    return folded(re.sub(r"([\u0627\u0648\u064a])\1", r"\1", word))  # a doubled alef, waw or yeh


def train(sentences: Sequence[str], words: Sequence[str], width: int) -> dict[str, Floats]:
    """Skip-gram. One worker makes it the same every time."""
    from gensim.models import Word2Vec

    cleaned = [clean(sentence, lang="ar") for sentence in sentences]
    try:
        vectors = Word2Vec(cleaned, vector_size=width, sg=1, min_count=2, epochs=5, seed=0, workers=1).wv
    except RuntimeError:  # no word comes twice
        return {}
    return _rows(vectors, words, folded)


@contextmanager
def _scratch(size: int) -> Iterator[Path]:
    """An empty folder with room for `size` bytes. The system's temporary folder is often small, or held in memory."""
    folder = store.home() / "vectors" / ".scratch"
    unpacked = folder / "unpacked"
    with store.locked(folder):
        shutil.rmtree(unpacked, ignore_errors=True)  # what a killed run left
        if (free := shutil.disk_usage(folder).free) < size:
            raise CaplibError(
                f"Unpacking AraVec needs {size / 1e9:.1f} GB in {store.home()}, and {free / 1e9:.1f} GB is free. Make "
                "room, or set CAPLIB_HOME to a folder on a larger disk."
            )
        try:
            yield unpacked
        finally:
            shutil.rmtree(unpacked, ignore_errors=True)


def _rows(vectors: Any, words: Sequence[str], key: Callable[[str], str]) -> dict[str, Floats]:
    return {word: vectors[key(word)] for word in words if key(word) in vectors}


def sentences_in(path: Path) -> list[str]:
    """The lines of a gzipped file."""
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") as lines:
            return list(lines)
    except (OSError, EOFError, UnicodeDecodeError) as error:
        raise CaplibError(f"Cannot train on {path} ({error}). Expected sentences in UTF-8, gzipped.") from error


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
