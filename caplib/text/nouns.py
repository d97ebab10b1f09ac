"""Nouns with their SigLIP vectors: the list from which a copying decoder takes words that it never trained on."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import regex

from caplib import store
from caplib.errors import CaplibError, Option
from caplib.text.vocabulary import SubwordVocabulary, Vocabulary
from caplib.util.arrays import Floats, Ints, unit_rows

__all__ = ["Nouns"]

NOUNS = "nouns.npz"
SHIPPED_WORDS = Path(__file__).parents[1] / "pretrained" / "nouns.txt"
SHIPPED = SHIPPED_WORDS.parent / "en" / NOUNS  # the English captioner's list is also the one that new models get
NO_TOKEN = -1
MOST_OWN_WORDS = 10_000
_MOST_CHARACTERS = 80
_SOUNDS_LIKE_A_VOWEL = regex.compile(r"(?!eu|ewe|one\b|uk|uni|ur[aeiou]|us[aeiou]|ut[eio])[aeiou]|hour|hono|heir")


@dataclass(frozen=True, eq=False)
class Nouns:
    """`vectors` (N, D) are SigLIP's of "a photo of a NOUN". `own` are those of the `words` that a user has added.

    A noun's score for a photo is their cosine, less the noun's product with `offset`. That is half the mean of COCO's
    photos, so a noun which fits every photo a little, such as "scenery", does not lead on all of them.
    `mean` is the mean vector of the list as it was made.

    >>> from caplib.data.samples import sample_photos
    >>> from caplib.encoders.siglip_text import photo_vectors
    >>> (best,) = Nouns.shipped().best(photo_vectors([sample_photos()["rocket"]]), count=6)
    >>> "rocket" in best
    True
    """

    words: tuple[str, ...]
    vectors: Floats
    offset: Floats
    mean: Floats
    own: frozenset[str] = frozenset()

    @staticmethod
    @cache
    def shipped() -> "Nouns":
        """The list that comes with caplib: everyday animals, plants, foods and things, from WordNet."""
        return Nouns.load(SHIPPED)

    @classmethod
    def load(cls, path: str | Path) -> "Nouns":
        """Read what `save` wrote."""
        try:
            with Path(path).open("rb") as file, np.load(file) as arrays:
                words, vectors = tuple(arrays["words"].tolist()), unit_rows(arrays["vectors"].astype("float32"))
                return cls(words, vectors, arrays["offset"], arrays["mean"], frozenset(arrays["own"].tolist()))
        except (BadZipFile, EOFError, KeyError, OSError, ValueError) as error:
            raise CaplibError(f"{path} is missing or damaged. Copy or install the model again.") from error

    def save(self, path: Path) -> None:
        """Only a vector's direction matters, and a byte for each of its values keeps that."""
        vectors = np.round(127 * self.vectors / np.abs(self.vectors).max(axis=1, keepdims=True)).astype("int8")
        content, own = io.BytesIO(), np.array(sorted(self.own), str)
        words = np.array(self.words)
        np.savez_compressed(content, words=words, vectors=vectors, offset=self.offset, mean=self.mean, own=own)
        store.write_bytes(path, content.getvalue())

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the list does."""
        sums = [round(float(array.sum(dtype=float)), 2) for array in (self.vectors, self.offset, self.mean)]
        return store.fingerprint(self.words, sorted(self.own), sums)

    def best(self, photos: Floats, count: int = 6) -> list[dict[str, float]]:
        """For each photo's vector (N, D), the nouns that score highest, with their scores."""
        scores = (unit_rows(photos) - self.offset) @ self.vectors.T
        return [{self.words[n]: float(row[n]) for n in np.argsort(-row)[:count]} for row in scores]

    def with_own(self, words: Sequence[str], vectors: Floats) -> "Nouns":
        """With a user's words too, given with their vectors."""
        listed = set(self.words)
        new = [number for number, word in enumerate(words) if word not in listed]
        joined = np.concatenate([self.vectors, vectors[new]])
        return replace(self, words=(*self.words, *(words[n] for n in new)), vectors=joined, own=self.own | set(words))

    def known_to(self, vocabulary: Vocabulary) -> "Nouns":
        """Those that training offers: the vocabulary's own. Where it has none, all are offered, as hints alone."""
        if not self.can_be_said(vocabulary):
            return self
        rows = [n for n, word in enumerate(self.words) if word in vocabulary]
        return replace(self, words=tuple(self.words[n] for n in rows), vectors=self.vectors[rows])

    def can_be_said(self, vocabulary: Vocabulary) -> bool:
        """Whether a decoder with this vocabulary learns to copy. It needs some of the nouns, as whole English words."""
        whole_english = vocabulary.language.code == "en" and not isinstance(vocabulary, SubwordVocabulary)
        return whole_english and any(word in vocabulary for word in self.words)

    def new_words(self, vocabulary: Vocabulary) -> list[str]:
        """Those that a decoder with this vocabulary can say only by copying."""
        return [word for word in self.words if word not in vocabulary] if self.can_be_said(vocabulary) else []

    def tokens(self, vocabulary: Vocabulary) -> Ints:
        """Each noun's token: the vocabulary's, then one further token for each new word, and NO_TOKEN for a hint."""
        if not self.can_be_said(vocabulary):
            return np.full(len(self.words), NO_TOKEN, "int32")
        output_vocabulary = Vocabulary([*vocabulary.words, *self.new_words(vocabulary)], "en")
        return np.array(output_vocabulary.encode(self.words)[1:-1], "int32")


class VocabularyWithNouns(Vocabulary):
    """A vocabulary, and after it the nouns that are only ever copied. It writes "a" or "an" to suit those."""

    def __init__(self, trained: Vocabulary, new_words: Sequence[str]) -> None:
        super().__init__([*trained.words, *new_words], trained.language.code)
        self._word_spelling = replace(self._word_spelling, articles={word: article(word) for word in new_words})


def check_takes_words(nouns: Nouns | None, vocabulary: Vocabulary) -> None:
    if nouns is None or not nouns.can_be_said(vocabulary):
        raise CaplibError(
            "This model can use only the words that it was trained on. To add words, use caplib's captioner en, or an "
            "English model of whole words that was trained with ",
            Option("decoder", "copying"),
            ".",
        )


def article(noun: str) -> str:
    return "an" if _SOUNDS_LIKE_A_VOWEL.match(noun) else "a"


def prompt(noun: str) -> str:
    """The text that SigLIP is given for a noun."""
    return f"a photo of {article(noun)} {noun}"


def own_words(words: Sequence[str], source: str = "words") -> list[str]:
    """A user's nouns as captions write them: in lower case, without an article, and each once."""
    if isinstance(words, str):
        raise CaplibError(f'{source} takes a list. For one word, write ["{words}"].')
    if len(words) > MOST_OWN_WORDS:
        raise CaplibError(f"{source} has {len(words):,} words, and the limit is {MOST_OWN_WORDS:,}. Keep fewer.")
    found = []
    for word in words:
        noun = regex.sub(r"^(?:an?|the) ", "", " ".join(regex.sub(r"\p{Cf}", "", word).lower().split()))
        if len(noun) > _MOST_CHARACTERS or not regex.search(r"\p{Latin}", noun) or regex.search(r"\p{Cc}", noun):
            raise CaplibError(
                f"{source}: {word[:_MOST_CHARACTERS]!r} is not an English noun of at most {_MOST_CHARACTERS} "
                'characters. Give names of things, such as "axolotl" or "fire engine".'
            )
        found.append(noun)
    if not found:
        raise CaplibError(f"{source} has no words. Give one noun on each line.")
    return list(dict.fromkeys(found))


def read_words(path: Path) -> list[str]:
    """The nouns of a text file: one on each line, or with commas between them. A line that starts with # is skipped."""
    text = regex.sub(r"\p{Cf}", "", store.read_text(path))  # invisible characters, which come with pasted text
    lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
    cells = [cell.strip().strip("\"“”'").strip() for line in lines for cell in regex.split(r"[,;\t]", line)]
    return own_words(list(filter(None, cells)), str(path))
