"""Whole captions in batches of similar length."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from caplib.text.vocabulary import PAD
from caplib.training import distribution
from caplib.util.arrays import Ints, pad_rows

__all__ = ["CaptionBatches"]

Batch = tuple[Any, Any, Any]  # inputs, targets, and each target's weight in the loss
_LONG = 128  # tokens. No batch has more positions than one of `batch_size` such captions, unless it is a single caption


def bucket(length: int) -> int:
    """The length that a caption is padded to. Each one costs a compilation, so rare lengths share wide buckets."""
    step = 2 if length <= 16 else 8 if length <= 32 else 32
    return max(8, -(-length // step) * step)


def _spans(buckets: Ints, batch_size: int) -> list[tuple[slice, int]]:
    """Cut captions, given by their buckets in rising order, into batches: each one's span and its rows once padded."""
    short = int(np.sum(buckets <= _LONG))
    spans = [(slice(start, min(start + batch_size, short)), batch_size) for start in range(0, short, batch_size)]
    stop = len(buckets)
    while stop > short:  # from the longest down, since a batch is as wide as its longest caption
        rows = min(stop - short, max(1, batch_size * _LONG // int(buckets[stop - 1])))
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
        self._spans = _spans(np.sort(self.buckets), batch_size)
        self.token_weight = len(self) / sum(lengths)

    def __len__(self) -> int:
        return len(self._spans)

    def epoch(self, rng: np.random.Generator) -> Iterator[Batch]:
        order = rng.permutation(len(self.captions))
        order = order[np.argsort(self.buckets[order], kind="stable")]
        for batch in rng.permutation(len(self)):
            span, padded_rows = self._spans[batch]
            global_batch = order[span]
            rows, size = distribution.my_rows(global_batch, padded_rows)
            tokens = np.full((size, self.buckets[global_batch].max() + 1), self.pad, "int32")
            weights = np.zeros(tokens[:, 1:].shape, "float32")
            for position, row in enumerate(rows):
                caption = self.captions[row]
                tokens[position, : len(caption)] = caption
                weights[position, : len(caption) - 1] = self.token_weight
            features = pad_rows(self.features[self.photos[rows]], size)
            if self.mirrored is not None:
                flipped = np.flatnonzero(np.isin(rows, global_batch[::2]))
                features[flipped] = self.mirrored[self.photos[rows[flipped]]]
            yield (features, tokens[:, :-1]), tokens[:, 1:], weights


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
