"""Every kind of word vector behind one function. Each kind gives one fixed vector a word.

BERT or ELMo run over a whole caption would show the decoder the words that it has yet to write.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from caplib import store
from caplib.config import Experiment
from caplib.config.experiment import ARABIC_BERT
from caplib.data.arabic import SENTENCES
from caplib.data.flickr8k import TEXT as FLICKR8K_TEXT
from caplib.errors import CaplibError, Option, Setting
from caplib.text.vocabulary import SPECIAL_TOKENS, Vocabulary
from caplib.util.arrays import Floats
from caplib.vectors import aravec, bert, elmo, glove
from caplib.versions.library import code_of

__all__ = ["Source", "WordVectors", "neighbours", "source_of", "word_vectors"]

_NAMES = {
    "aravec": "AraVec",
    "word2vec": "word2vec (stand-in for AraVec)",
    "word2vec-captions": "word2vec of the training captions (stand-in for AraVec)",
    "bert": "BERT",
    "elmo": "ELMo",
}
_WANTED = {"aravec": "AraVec's zip or .mdl file", "bert": "a BERT's name or folder", "elmo": "Arabic ELMo's folder"}


@dataclass(frozen=True)
class WordVectors:
    """One row for each token (V, width). The special tokens, and the words in `missing`, have zeros.

    >>> vectors = word_vectors(Source("learned", width=8), Vocabulary(["dog", "cat"]))
    >>> vectors.matrix.any(axis=1).tolist()
    [False, False, False, False, True, True]
    """

    matrix: Floats
    missing: tuple[str, ...]
    coverage: float  # the share of the vocabulary's words that have a vector


@dataclass(frozen=True)
class Source:
    """A kind of vector, the file, folder or hub model that it comes from, and its width where that is a setting.

    >>> Source("glove", "data/vectors/glove.6B.50d.txt").name
    'glove.6B.50d.txt'
    """

    kind: str
    place: str = ""
    width: int = 0

    @property
    def name(self) -> str:
        """As tables and figures print it."""
        return Path(self.place).name if self.kind == "glove" else label(self.kind, self.place)

    @property
    def fingerprint(self) -> str:
        """Of what the files hold, so that moving them changes nothing."""
        place = Path(self.place)
        if self.kind == "glove":
            return store.digest(place)
        if self.kind == "word2vec-captions":
            return store.fingerprint(self.kind, aravec.training_captions(place), self.width)
        files = [] if not self.place else place.glob("[!.]*") if place.is_dir() else aravec.files_of(place)
        digests = [store.digest(file) for file in sorted(files) if file.is_file()]
        return store.fingerprint(self.kind, digests or self.place, self.width)


def label(name: str, bert_model: str) -> str:
    """The setting `text.vectors` in print. A stand-in says that it is one."""
    if name == "bert" and Path(bert_model).name != Path(ARABIC_BERT).name:
        return f"{Path(bert_model).name} (stand-in for the multi-dialect BERT)"
    return _NAMES.get(name, name)


def aravec_stand_in(data: Path) -> str:
    """The kind of word2vec that a data folder can give: of its own Arabic sentences, or of the training captions."""
    return "word2vec" if (data / SENTENCES).is_file() else "word2vec-captions"


def source_of(experiment: Experiment, data: str | Path) -> Source:
    """Where an experiment's vectors come from. Pickled files are never looked for: the user names them.

    >>> from caplib.config import override
    >>> source_of(override(Experiment(), {"text.vectors": "learned", "vectors.width": 8}), Path("data"))
    Source(kind='learned', place='', width=8)
    """
    data = Path(data).expanduser()
    kind, config = experiment.text.vectors, experiment.vectors
    if kind == "learned":
        return Source(kind, width=config.width)
    if kind == "word2vec" and aravec_stand_in(data) == "word2vec":
        return Source(kind, str(data / SENTENCES), config.width)
    if kind in ("word2vec", "word2vec-captions"):
        if not aravec.has_training_captions(data / FLICKR8K_TEXT):
            raise CaplibError(
                f"{data} has no Arabic text to train word2vec on. Run `caplib fetch flickr8k flickr8k-arabic` with "
                "this ",
                Option("data"),
                ".",
            )
        return Source("word2vec-captions", str(data / FLICKR8K_TEXT), config.width)
    if kind not in _WANTED:
        return Source("glove", str(glove.vectors_file(data, kind)))
    if not (named := getattr(config, kind)):
        raise CaplibError(f"{_NAMES[kind]} is not set. Pass {_WANTED[kind]}: ", Setting(f"vectors.{kind}", "..."))
    if (place := Path(named).expanduser()).exists():
        return Source(kind, str(place), config.width if kind == "aravec" else 0)
    if kind != "bert":
        raise CaplibError(f"vectors.{kind} is {named}, which does not exist. Pass the full path of {_WANTED[kind]}.")
    return Source(kind, named)


def word_vectors(source: str | Path | Source, vocabulary: Vocabulary) -> WordVectors:
    """The vocabulary's vectors, from `source_of` an experiment or from a file in GloVe's format.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     store.write_text(file := Path(folder, "vectors.txt"), "dog 0.1 0.2 0.3")
    ...     vectors = word_vectors(file, Vocabulary(["dog", "wombat"]))
    >>> vectors.matrix.shape, vectors.missing, vectors.coverage
    ((6, 3), ('wombat',), 0.5)
    """
    source = source if isinstance(source, Source) else Source("glove", str(source))
    matrix = _matrix(source, vocabulary) if source.kind in ("glove", "learned") else _cached_matrix(source, vocabulary)
    rows = matrix[len(SPECIAL_TOKENS) :]
    missing = tuple(word for word, row in zip(vocabulary.words, rows, strict=True) if not row.any())
    return WordVectors(matrix, missing, 1 - len(missing) / len(vocabulary.words))


def random_vectors(vocabulary: Vocabulary, width: int) -> WordVectors:
    """A random row for every token, for a decoder that brings its own vocabulary."""
    matrix = np.random.default_rng(0).standard_normal((len(vocabulary), width), "float32")
    return WordVectors(matrix, missing=(), coverage=1.0)


def neighbours(matrix: Floats, vocabulary: Vocabulary, word: str, count: int = 5) -> list[str]:
    """The words whose vectors have the highest cosine with this one's.

    >>> matrix = np.array([[0, 0]] * 4 + [[1, 0], [0, 1], [1, 0.2]])  # the four special tokens come first
    >>> neighbours(matrix, Vocabulary(["dog", "car", "puppy"]), "dog", count=1)
    ['puppy']
    """
    vectors, own = matrix[len(SPECIAL_TOKENS) :], vocabulary.encode([word])[1] - len(SPECIAL_TOKENS)
    cosines = vectors @ vectors[own] / np.maximum(np.linalg.norm(vectors, axis=1), 1e-12)
    return [vocabulary.words[n] for n in np.argsort(-cosines, kind="stable") if n != own and vectors[n].any()][:count]


def _cached_matrix(source: Source, vocabulary: Vocabulary) -> Floats:
    """These kinds take minutes or gigabytes, so the matrix is stored."""
    fingerprint = store.fingerprint(source.fingerprint, vocabulary.words, code_of("embed"))
    folder = store.home() / "vectors" / f"{source.kind}-{fingerprint}"
    with store.locked(folder):
        if not store.is_finished(folder, fingerprint):
            with store.atomic(folder / "matrix.npy") as scratch:
                np.save(scratch, _matrix(source, vocabulary))
            store.finish(folder, fingerprint=fingerprint)
    return np.load(folder / "matrix.npy")


def _matrix(source: Source, vocabulary: Vocabulary) -> Floats:
    place, words = Path(source.place), vocabulary.words
    match source.kind:
        case "learned":
            rows = dict(zip(words, np.random.default_rng(0).normal(size=(len(words), source.width)), strict=True))
        case "aravec":
            rows = aravec.read(place, words, source.width)
        case "word2vec":
            rows = aravec.train(aravec.sentences_in(place), words, source.width)
        case "word2vec-captions":
            rows = aravec.train(aravec.training_captions(place), words, source.width)
        case "bert":
            rows = bert.embed(source.place, words)
        case "elmo":
            rows = elmo.embed(place, words)
        case _:
            rows = glove.read(place, vocabulary)
    # A file of another language still has a few numbers and names in common with the vocabulary.
    if not rows or (len(words) >= 100 and len(rows) < len(words) / 20):
        raise CaplibError(
            f"{source.place} has a vector for {len(rows) or 'none'} of the {len(words):,} words, such as "
            f'"{next(iter(words), "")}". Is it in the language of the captions?'
        )
    matrix = np.zeros((len(vocabulary), len(next(iter(rows.values())))), "float32")
    for word, row in rows.items():
        matrix[vocabulary.encode([word])[1]] = row
    return matrix
