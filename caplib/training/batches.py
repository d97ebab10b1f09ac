"""Whole captions in batches of similar length."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from caplib.text.vocabulary import PAD
from caplib.training import distribution
from caplib.util.arrays import Ints, pad_rows

__all__ = ["CaptionBatches"]

Batch = tuple[Any, Any, Any]  # inputs, targets, and each target's weight in the loss
_RARE = 32  # tokens. Few captions are longer
_LONG = 128  # tokens. No batch has more positions than one of `batch_size` such captions, unless it is a single caption
_GROUPED_LENGTH = 48  # the same for a large decoder, which needs a megabyte for each position


def bucket(length: int) -> int:
    """The length that a caption is padded to. Each one costs a compilation, so rare lengths share wide buckets."""
    step = 2 if length <= 16 else 8 if length <= _RARE else 32
    return max(8, -(-length // step) * step)


def _spans(buckets: Ints, batch_size: int, long: int = _LONG) -> list[tuple[slice, int]]:
    """Cut captions, given by their buckets in rising order, into batches: each one's span and its rows once padded."""
    short = int(np.sum(buckets <= long))
    spans = [(slice(start, min(start + batch_size, short)), batch_size) for start in range(0, short, batch_size)]
    stop = len(buckets)
    while stop > short:  # from the longest down, since a batch is as wide as its longest caption
        rows = min(stop - short, max(1, batch_size * long // int(buckets[stop - 1])))
        spans.append((slice(stop - rows, stop), rows))
        stop -= rows
    return spans


class CaptionBatches:
    """Batches of ((features, tokens), next tokens, weights).

    `captions[n]` holds photo n's encoded captions. Every real token has the same weight, whichever batch it is in,
    and padding has none, so the mean of an epoch's batch losses is the loss per token. With `mirrored` features of
    the same photos, each batch takes half its rows from those. Very long captions go in batches of fewer rows.
    `pad` is the token that fills the positions after a caption.

    >>> batches = CaptionBatches(np.ones((1, 1, 1, 4)), [[[1, 7, 9, 2]]], batch_size=1)
    >>> (_, tokens), targets, _ = next(batches.epoch(np.random.default_rng(0)))
    >>> tokens[0, :3].tolist(), targets[0, :3].tolist()
    ([1, 7, 9], [7, 9, 2])
    """

    def __init__(
        self,
        features: Any,
        captions: Sequence[Sequence[Sequence[int]]],
        batch_size: int,
        mirrored: Any = None,
        pad: int = PAD,
    ) -> None:
        self.features, self.batch_size, self.mirrored, self.pad = features, batch_size, mirrored, pad
        self.photos = np.array([photo for photo, some in enumerate(captions) for _ in some])
        self.captions = [np.array(caption, "int32") for some in captions for caption in some]
        lengths = [len(caption) - 1 for caption in self.captions]
        self.buckets = np.array([bucket(length) for length in lengths])
        self._widest = max([_RARE, *lengths])  # the last bucket ends at the longest caption
        self.group_size, self.groups = 1, list(np.arange(len(self.captions))[:, None])  # captions that share features
        self._spans = _spans(np.sort(self.buckets), batch_size)
        self.token_weight = len(self) / sum(lengths)

    def __len__(self) -> int:
        return len(self._spans)

    def epoch(self, rng: np.random.Generator) -> Iterator[Batch]:
        order = rng.permutation(len(self.groups))
        order = order[np.argsort(self.buckets[order], kind="stable")]
        for batch in rng.permutation(len(self)):
            span, padded_rows = self._spans[batch]
            global_batch = order[span]
            rows, size = distribution.my_rows(global_batch, padded_rows)
            width = min(self.buckets[global_batch].max(), self._widest)
            tokens = np.full((size * self.group_size, width + 1), self.pad, "int32")
            weights = np.zeros(tokens[:, 1:].shape, "float32")
            for position, row in enumerate(rows):
                for line, number in enumerate(self.groups[row], start=position * self.group_size):
                    caption = self.captions[number]
                    tokens[line, : len(caption)] = caption
                    weights[line, : len(caption) - 1] = self.token_weight
            photos = self.photos[[self.groups[row][0] for row in rows]]
            features = pad_rows(self.features[photos], size)
            if self.mirrored is not None:
                flipped = np.flatnonzero(np.isin(rows, global_batch[::2]))
                features[flipped] = self.mirrored[photos[flipped]]
            yield (features, tokens[:, :-1]), tokens[:, 1:], weights


class GroupedBatches(CaptionBatches):
    """As `CaptionBatches`, with K rows of tokens for each row of features, so that a photo's captions share its work.

    K is the usual number of captions that a photo has, or fewer if they are long. A batch has about `batch_size`
    captions, and at most `_GROUPED_LENGTH` positions for each of those.
    """

    def __init__(
        self,
        features: Any,
        captions: Sequence[Sequence[Sequence[int]]],
        batch_size: int,
        mirrored: Any = None,
        pad: int = PAD,
    ) -> None:
        super().__init__(features, captions, batch_size, mirrored, pad)
        positions, usual_length = batch_size * _GROUPED_LENGTH, int(np.quantile(self.buckets, 0.9))
        rows = max(1, min(batch_size, positions // usual_length))
        self.group_size = min(rows, int(np.median([len(some) for some in captions])))

        first = np.cumsum([0, *map(len, captions)])  # each photo's first caption
        self.groups = [
            np.arange(start, min(start + self.group_size, stop))
            for begin, stop in itertools.pairwise(first)
            for start in range(begin, stop, self.group_size)
        ]
        self.buckets = np.array([self.buckets[group].max() for group in self.groups])
        groups = rows // self.group_size
        self._spans = _spans(np.sort(self.buckets), groups, long=positions // (groups * self.group_size))
        self.token_weight = len(self) / sum(len(caption) - 1 for caption in self.captions)


class PhotoBatches:
    """Batches of (features, labels, weights) for a classifier, weighted in the same way."""

    def __init__(self, features: Any, labels: Sequence[int], batch_size: int) -> None:
        self.features, self.labels, self.batch_size = features, np.array(labels, "int32"), batch_size

    def __len__(self) -> int:
        return -(-len(self.labels) // self.batch_size)

    def epoch(self, rng: np.random.Generator) -> Iterator[Batch]:
        order = rng.permutation(len(self.labels))
        for start in range(0, len(order), self.batch_size):
            global_batch = order[start : start + self.batch_size]
            rows, size = distribution.my_rows(global_batch, len(global_batch))
            weights = np.full(len(rows), len(self) / len(order), "float32")
            yield pad_rows(self.features[rows], size), pad_rows(self.labels[rows], size), pad_rows(weights, size)
