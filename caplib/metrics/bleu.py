"""BLEU (Papineni et al., 2002): the share of a caption's n-grams that are also in the photo's references.

    BLEU-n = brevity penalty * geometric mean of the precisions of orders 1 to n

The BLEU of a test set is not the mean over its photos: the counts are added up first, and the formula is applied once.

>>> counts = count_matches(["the the the dog"], [["the dog runs", "the dog sees the cat"]])
>>> counts.matches.tolist(), counts.ngrams.tolist()
([[3, 1, 0, 0]], [[4, 3, 2, 1]])
>>> round(float(bleu(counts.total(), n=2)), 2)
0.5
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caplib.metrics.ngrams import Sentence, batches, match_ngrams
from caplib.util.arrays import Floats, Ints

# COCO's official evaluation adds these above and below each fraction, so that 0 / 0 is close to zero.
TINY, SMALL = 1e-15, 1e-9


class Counts(NamedTuple):
    """All that BLEU needs to know about each photo."""

    matches: Floats | Ints  # (N, 4): for each order, the caption's n-grams that are in a reference
    ngrams: Floats | Ints  # (N, 4): for each order, all the caption's n-grams
    reference_length: Floats | Ints  # (N,): the length of the reference that is closest to the caption's length

    def total(self) -> "Counts":
        """The counts of the whole test set."""
        return Counts(self.matches.sum(axis=0), self.ngrams.sum(axis=0), self.reference_length.sum(axis=0))


def bleu(counts: Counts, n: int) -> Floats:
    """BLEU-n, from 0 to 1, of each photo or of their total."""
    precisions = (counts.matches[..., :n] + TINY) / (counts.ngrams[..., :n] + SMALL)  # (N, n)
    geometric_mean = np.prod(precisions, axis=-1) ** (1 / n)

    # A very short caption could have perfect precision, so one that is shorter than its reference is penalised.
    length = counts.ngrams[..., 0]
    length_ratio = (length + TINY) / (counts.reference_length + SMALL)
    brevity_penalty = np.exp(np.minimum(0, 1 - 1 / length_ratio))
    return geometric_mean * brevity_penalty


def count_matches(captions: Sequence[Sentence], references: Sequence[Sequence[Sentence]]) -> Counts:
    """Compare each photo's caption with its references, of which it has one or more."""
    parts = [_count_batch(captions[batch], references[batch]) for batch in batches(len(captions))]
    matches, ngrams, reference_length = zip(*parts, strict=True)
    return Counts(np.concatenate(matches), np.concatenate(ngrams), np.concatenate(reference_length))


def _count_batch(captions: Sequence[Sentence], references: Sequence[Sequence[Sentence]]) -> Counts:
    photos = np.arange(len(captions))
    table, in_caption, in_reference = match_ngrams(captions, photos, references)

    # Clipping: an n-gram matches at most as many times as it occurs in any one reference.
    most_in_a_reference = np.zeros_like(table.times)  # (E,)
    np.maximum.at(most_in_a_reference, in_caption, table.times[in_reference])
    clipped = np.minimum(table.times, most_in_a_reference)

    # Number each photo's references among the sentences. A photo with fewer than the others repeats its last one.
    sizes = np.array([len(group) for group in references])
    last = len(captions) + np.cumsum(sizes) - 1
    first = last - sizes + 1
    numbers = np.minimum(first[:, None] + np.arange(sizes.max()), last[:, None])  # (N, references)

    # The lengths are sorted, so that the shorter reference wins a tie.
    reference_lengths = np.sort(table.lengths[numbers], axis=1)  # (N, references)
    closest = np.abs(reference_lengths - table.lengths[photos, None]).argmin(axis=1)

    return Counts(
        matches=table.sum_by_order(clipped)[photos].astype(int),
        ngrams=table.sum_by_order(table.times)[photos].astype(int),
        reference_length=reference_lengths[photos, closest],
    )
