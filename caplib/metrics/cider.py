"""CIDEr-D (Vedantam et al., 2015): how similar a caption is to the photo's references, with rare n-grams counting most.

For each order, a sentence becomes a vector of TF-IDF weights: how often it has each n-gram, times how rare that n-gram
is among all the photos. CIDEr-D is ten times the mean, over references and orders, of

    length penalty * clipped cosine of the caption's vector and the reference's

>>> cider = Cider([["a dog runs on grass"], ["the red bus stops here"]])
>>> cider.score(["a dog runs on grass", "the red bus"], photos=[0, 1]).round(1).tolist()
[10.0, 4.9]
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from caplib.metrics.ngrams import ORDERS, Sentence, batches, count_ngrams, match_ngrams, photo_of_each
from caplib.util.arrays import Floats, Ints

SIGMA = 6  # a caption that is this many words too long or too short keeps 61% of its score


class Cider:
    """`references[n]` holds the one or more references of photo n. Together they decide which n-grams are rare."""

    def __init__(self, references: Sequence[Sequence[Sentence]]) -> None:
        self.references = references
        self.known_ngrams, self.photos_with = document_frequencies(references)

    def score(self, captions: Sequence[Sentence], photos: Sequence[int]) -> Floats:
        """Each caption's score, from 0 to 10. `photos[i]` is the number of the photo that `captions[i]` describes."""
        scores = np.zeros(len(captions))
        for batch in batches(len(captions)):
            scores[batch] = self._score_batch(captions[batch], photos[batch])
        return scores

    def _score_batch(self, captions: Sequence[Sentence], photos: Sequence[int]) -> Floats:
        different_photos, photo_of = np.unique(photos, return_inverse=True)  # several captions may be of one photo
        references = [self.references[photo] for photo in different_photos]
        table, in_caption, in_reference = match_ngrams(captions, photo_of, references)

        # TF-IDF: a sentence's vector has a weight for each of its n-grams, and is zero elsewhere.
        weights = table.times * self.inverse_document_frequency(table.hashes)[table.ngram]  # (E,)
        norms = np.sqrt(table.sum_by_order(weights**2))  # (S, 4)
        norms[norms == 0] = 1  # an empty vector has a cosine of zero

        # Each n-gram that a caption shares with a reference adds one term to their cosine.
        caption, reference = table.sentence[in_caption], table.sentence[in_reference]  # (M,)
        order = table.order[in_caption]
        # The cosine is clipped: using an n-gram more often than the reference does earns nothing more.
        clipped = np.minimum(weights[in_caption], weights[in_reference])
        terms = clipped * weights[in_reference] / (norms[caption, order] * norms[reference, order])
        length_penalty = np.exp(-((table.lengths[caption] - table.lengths[reference]) ** 2) / (2 * SIGMA**2))

        totals = np.bincount(caption, weights=length_penalty * terms, minlength=len(captions))
        reference_counts = np.array([len(self.references[photo]) for photo in photos])
        return 10 * totals / (ORDERS * reference_counts)  # the mean over orders and references

    def inverse_document_frequency(self, ngrams: Ints) -> Floats:
        """log(all photos / photos with the n-gram). An unknown n-gram counts as if one photo had it."""
        position = np.searchsorted(self.known_ngrams, ngrams)
        known = position < len(self.known_ngrams)
        known[known] = self.known_ngrams[position[known]] == ngrams[known]
        photos_with = np.ones(len(ngrams))
        photos_with[known] = self.photos_with[position[known]]
        return np.log(len(self.references) / photos_with)


def document_frequencies(references: Sequence[Sequence[Sentence]]) -> tuple[Ints, Ints]:
    """The n-grams that two or more photos have, as sorted hashes (G,), and the number of photos that have each (G,).

    Most n-grams belong to one photo alone. They have the same weight as an unknown n-gram, so they need not be kept.
    """
    ngrams = np.concatenate([_once_per_photo(references[batch]) for batch in batches(len(references))])
    ngrams.sort()
    ngrams = ngrams[1:][ngrams[1:] == ngrams[:-1]]  # leave out the first occurrence of each
    shared, further_photos = np.unique(ngrams, return_counts=True)
    return shared, 1 + further_photos


def _once_per_photo(references: Sequence[Sequence[Sentence]]) -> Ints:
    """The hash of each n-gram, once for each photo that has it in any of its references."""
    table = count_ngrams(list(chain.from_iterable(references)))
    photo = photo_of_each(references)[table.sentence]  # (E,)
    is_first = np.ones(len(photo), bool)  # the table is sorted, so a photo's entries of one n-gram lie side by side
    is_first[1:] = (table.ngram[1:] != table.ngram[:-1]) | (photo[1:] != photo[:-1])
    return table.hashes[table.ngram[is_first]]
