"""word2vec through gensim: AraVec's files, and a stand-in that is trained here. Both have folded keys."""

import gzip
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from caplib._arrays import Floats
from caplib.errors import CaplibError
from caplib.text import clean
from caplib.text.arabic import folded

__all__: list[str] = []


def files_of(path: Path) -> list[Path]:
    """The file, and the arrays that gensim keeps beside it."""
    return [file for file in path.parent.glob("*") if file == path or file.name.startswith(f"{path.name}.")]


def read(path: Path, words: Sequence[str], width: int) -> dict[str, Floats]:
    """From NAME.mdl, or from the zip that holds it. A .mdl file is a pickle, and loading one can run any code."""
    from gensim.models import Word2Vec

    with tempfile.TemporaryDirectory() as scratch:
        try:
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    archive.extractall(scratch)
                (model,) = Path(scratch).rglob("[!.]*.mdl")
            else:
                model = path
            vectors = Word2Vec.load(str(model)).wv
        except Exception as error:  # unpickling raises whatever the bytes lead to
            raise CaplibError(
                f"Cannot read {path} as AraVec ({error}). Pass its zip, or NAME.mdl with its .npy files beside it."
            ) from error
    if vectors.vectors.shape != (len(vectors), vectors.vector_size):
        raise CaplibError(
            f"{path} describes {len(vectors):,} vectors {vectors.vector_size} wide, and its .npy file has the shape "
            f"{vectors.vectors.shape}. They are of different models: unpack the zip again."
        )
    if vectors.vector_size != width:
        raise CaplibError(
            f"{path} is {vectors.vector_size} wide, and the learned vectors that it is compared with are {width}. "
            f"Pass --set vectors.width={vectors.vector_size}."
        )
    return _rows(vectors, words)


def train(path: Path, words: Sequence[str], width: int) -> dict[str, Floats]:
    """Skip-gram on a gzipped file with a sentence on each line. One worker makes it the same every time."""
    from gensim.models import Word2Vec

    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") as lines:
            sentences = [clean(line, lang="ar") for line in lines]
        vectors = Word2Vec(sentences, vector_size=width, sg=1, min_count=2, epochs=5, seed=0, workers=1).wv
    except (OSError, EOFError, UnicodeDecodeError, RuntimeError) as error:
        raise CaplibError(f"Cannot train on {path} ({error}). Wanted sentences in UTF-8, gzipped.") from error
    return _rows(vectors, words)


def _rows(vectors: Any, words: Sequence[str]) -> dict[str, Floats]:
    return {word: vectors[folded(word)] for word in words if folded(word) in vectors}
