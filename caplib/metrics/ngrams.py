"""Counting the n-grams of many sentences at once. An n-gram is n words in a row, and n is its order.

Each n-gram is represented by a 64-bit hash of its words, because NumPy sorts numbers much faster than Python compares
tuples. The chance that two given n-grams share a hash is about 1 in 10^18.
"""

import functools
import hashlib
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from caplib.util.arrays import Floats, Ints

Sentence = str | Sequence[Hashable]  # a string with spaces between its words, or the words themselves

ORDERS = 4  # n-grams of one to four words
BATCH_SIZE = 250  # working on a batch at a time keeps the memory small
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # any large odd number would do


class Table(NamedTuple):
    """An entry for each different n-gram of each sentence. The entries are sorted by n-gram, and then by sentence."""

    ngram: Ints  # (E,): the n-gram's position in `hashes`
    sentence: Ints  # (E,): the sentence's number
    order: Ints  # (E,): from 0 for single words to 3 for four words
    times: Ints  # (E,): how often the sentence has the n-gram
    hashes: Ints  # (G,), sorted
    lengths: Ints  # (S,): the number of words in each sentence

    def sum_by_order(self, values: Floats | Ints) -> Floats:
        """Add up the entries' values (E,) for each sentence and order, (S, 4)."""
        cells = self.sentence * ORDERS + self.order
        sums = np.bincount(cells, weights=values, minlength=len(self.lengths) * ORDERS)
        return sums.astype(float).reshape(-1, ORDERS)


def count_ngrams(sentences: Sequence[Sentence]) -> Table:
    """How often each sentence has each of its n-grams.

    >>> table = count_ngrams(["a dog and a cat"])
    >>> table.sum_by_order(table.times).tolist(), len(table.hashes), table.lengths.tolist()
    ([[5.0, 4.0, 3.0, 2.0]], 13, [5])
    """
    split = [sentence.split() if isinstance(sentence, str) else sentence for sentence in sentences]
    lengths = np.array([len(words) for words in split], int)
    words = np.fromiter(map(_hash_word, chain.from_iterable(split)), np.uint64)  # all the sentences, end to end
    sentence_of = np.repeat(np.arange(len(sentences)), lengths)  # for each word

    cells, found = [], []  # a cell stands for a sentence and an order
    ngrams = words  # ngrams[i] is the hash of the n words that start at word i
    for n in range(1, ORDERS + 1):
        first_word_in, last_word_in = sentence_of[: len(ngrams)], sentence_of[n - 1 :]
        in_one_sentence = first_word_in == last_word_in
        cells.append(first_word_in[in_one_sentence] * ORDERS + n - 1)
        found.append(ngrams[in_one_sentence])
        ngrams = ngrams[:-1] * _MULTIPLIER + words[n:]  # add the next word to each

    # Make one number of each occurrence's n-gram and cell, so that equal occurrences can be counted by sorting.
    hashes, ngram = np.unique(np.concatenate(found), return_inverse=True)
    cell_count = len(sentences) * ORDERS
    entries, times = np.unique(ngram * cell_count + np.concatenate(cells), return_counts=True)
    ngram, cell = np.divmod(entries, cell_count)
    sentence, order = np.divmod(cell, ORDERS)
    return Table(ngram, sentence, order, times, hashes, lengths)


def match_ngrams(
    captions: Sequence[Sentence], photos: Ints, references: Sequence[Sequence[Sentence]]
) -> tuple[Table, Ints, Ints]:
    """Find each n-gram that a caption shares with a reference. Caption i has the references `references[photos[i]]`.

    Returns a table of the captions and then the references, and for each match the caption's entry (M,) and the
    reference's entry (M,).

    >>> table, in_caption, in_reference = match_ngrams(["a dog"], np.array([0]), [["two cats", "dog eat dog"]])
    >>> table.times[in_caption].tolist(), table.times[in_reference].tolist(), table.sentence[in_reference].tolist()
    ([1], [2], [2])
    """
    table = count_ngrams([*captions, *chain.from_iterable(references)])
    photo_of = np.concatenate([photos, photo_of_each(references)])  # (S,)
    keys = table.ngram * len(references) + photo_of[table.sentence]  # equal for the same n-gram of the same photo
    of_captions = np.flatnonzero(table.sentence < len(captions))
    of_references = np.flatnonzero(table.sentence >= len(captions))

    # The references' keys are sorted, so the matches of a caption's entry lie side by side.
    first = np.searchsorted(keys[of_references], keys[of_captions], side="left")
    sizes = np.searchsorted(keys[of_references], keys[of_captions], side="right") - first
    steps = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)  # 0, 1, 2, ... for each entry
    return table, np.repeat(of_captions, sizes), of_references[np.repeat(first, sizes) + steps]


def photo_of_each(references: Sequence[Sequence[Sentence]]) -> Ints:
    """The number of each reference's photo.

    >>> photo_of_each([["a dog", "a puppy"], ["a bus"]]).tolist()
    [0, 0, 1]
    """
    return np.repeat(np.arange(len(references)), [len(group) for group in references])


def batches(size: int) -> Iterator[slice]:
    """Slices that cut a list of this size into batches."""
    for start in range(0, size, BATCH_SIZE):
        yield slice(start, start + BATCH_SIZE)


@functools.lru_cache(maxsize=2**16)
def _hash_word(word: Hashable) -> int:
    """Python's own `hash` changes from run to run, which would change the last digits of a score."""
    text = str(word).encode("utf-8", "surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())
