"""Counting the n-grams of many sentences at once. An n-gram is n words in a row, and n is its order.

Each n-gram is represented by a 64-bit hash of its words, because NumPy sorts numbers much faster than Python compares
tuples. The chance that two given n-grams share a hash is about 1 in 10^18.
"""

import functools
import hashlib
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from caplib.util.arrays import Ints

Sentence = str | Sequence[Hashable]  # a string with spaces between its words, or the words themselves

ORDERS = 4  # n-grams of one to four words
BATCH_SIZE = 250  # working on a batch at a time keeps the memory small
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # any large odd number would do


def count_ngrams(sentences: Sequence[Sentence]) -> tuple[csr_array, Ints, Ints]:
    """Return the counts (S*4, G), the hash of each column's n-gram (G,), and the length of each sentence (S,).

    A sentence has four rows of counts, one for each order. `rows_of` finds them.

    >>> counts, hashes, lengths = count_ngrams(["a dog and a cat"])
    >>> counts.sum(axis=1).tolist(), len(hashes), lengths.tolist()
    ([5, 4, 3, 2], 13, [5])
    """
    split = [sentence.split() if isinstance(sentence, str) else sentence for sentence in sentences]
    lengths = np.array([len(words) for words in split], int)
    words = np.fromiter(map(_hash_word, chain.from_iterable(split)), np.uint64)  # all the sentences, end to end
    sentence_of = np.repeat(np.arange(len(sentences)), lengths)  # for each word

    rows, found = [], []
    ngrams = words  # ngrams[i] is the hash of the n words that start at word i
    for n in range(1, ORDERS + 1):
        first_word_in, last_word_in = sentence_of[: len(ngrams)], sentence_of[n - 1 :]
        in_one_sentence = first_word_in == last_word_in
        rows.append(first_word_in[in_one_sentence] * ORDERS + n - 1)
        found.append(ngrams[in_one_sentence])
        ngrams = ngrams[:-1] * _MULTIPLIER + words[n:]  # add the next word to each

    hashes, columns = np.unique(np.concatenate(found), return_inverse=True)
    ones = np.ones(len(columns), int)  # those that fall into the same cell are added up
    counts = csr_array((ones, (np.concatenate(rows), columns)), shape=(len(sentences) * ORDERS, len(hashes)))
    return counts, hashes, lengths


def rows_of(sentences: Ints) -> Ints:
    """The rows of counts that belong to the sentences with these numbers.

    >>> rows_of(np.array([0, 2])).tolist()
    [0, 1, 2, 3, 8, 9, 10, 11]
    """
    return (sentences[:, None] * ORDERS + np.arange(ORDERS)).ravel()


def batches(size: int) -> Iterator[slice]:
    """Slices that cut a list of this size into batches."""
    for start in range(0, size, BATCH_SIZE):
        yield slice(start, start + BATCH_SIZE)


@functools.lru_cache(maxsize=2**16)
def _hash_word(word: Hashable) -> int:
    """Python's own `hash` changes from run to run, which would change the last digits of a score."""
    text = str(word).encode("utf-8", "surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())
