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
from scipy.sparse import csr_array

from caplib.metrics.ngrams import ORDERS, Sentence, batches, count_ngrams, rows_of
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
        sentences, caption, reference = self._pairs(captions, photos)  # S sentences; their numbers in each pair, (P,)
        counts, ngrams, lengths = count_ngrams(sentences)  # (S*4, G), (G,), (S,)

        # TF-IDF. A sparse matrix holds its values in `data`, and the column of each value in `indices`.
        vectors = counts.astype(float)
        vectors.data *= self.inverse_document_frequency(ngrams)[vectors.indices]
        norms = np.sqrt(vectors.power(2).sum(axis=1)).reshape(-1, ORDERS)  # (S, 4)
        norms[norms == 0] = 1  # an empty vector has a cosine of zero

        # The cosine is clipped: using an n-gram more often than the reference does earns nothing more.
        caption_vectors, reference_vectors = vectors[rows_of(caption)], vectors[rows_of(reference)]  # (P*4, G)
        clipped = caption_vectors.minimum(reference_vectors)
        dot_products = (clipped * reference_vectors).sum(axis=1).reshape(-1, ORDERS)  # (P, 4)
        cosines = dot_products / (norms[caption] * norms[reference])

        length_penalty = np.exp(-((lengths[caption] - lengths[reference]) ** 2) / (2 * SIGMA**2))  # (P,)
        similarity = length_penalty * cosines.mean(axis=1)

        mean_over_references = np.bincount(caption, weights=similarity) / np.bincount(caption)
        return 10 * mean_over_references

    def inverse_document_frequency(self, ngrams: Ints) -> Floats:
        """log(all photos / photos with the n-gram). An unknown n-gram counts as if one photo had it."""
        position = np.searchsorted(self.known_ngrams, ngrams)
        known = position < len(self.known_ngrams)
        known[known] = self.known_ngrams[position[known]] == ngrams[known]
        photos_with = np.ones(len(ngrams))
        photos_with[known] = self.photos_with[position[known]]
        return np.log(len(self.references) / photos_with)

    def _pairs(self, captions: Sequence[Sentence], photos: Sequence[int]) -> tuple[list[Sentence], Ints, Ints]:
        """List the captions and their photos' references, and pair each caption with each reference of its photo."""
        sentences = list(captions)
        references_of = {}
        for photo in dict.fromkeys(photos):  # several captions may be of one photo
            references_of[photo] = range(len(sentences), len(sentences) + len(self.references[photo]))
            sentences += self.references[photo]
        pairs = [(caption, reference) for caption, photo in enumerate(photos) for reference in references_of[photo]]
        caption, reference = np.transpose(pairs)
        return sentences, caption, reference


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
    counts, ngrams, _ = count_ngrams(list(chain.from_iterable(references)))
    photo_of_row = np.repeat(np.arange(len(references)), [ORDERS * len(group) for group in references])
    rows, columns = counts.nonzero()
    by_photo = csr_array((counts.data, (photo_of_row[rows], columns)), shape=(len(references), len(ngrams)))  # (N, G)
    return ngrams[by_photo.indices]
