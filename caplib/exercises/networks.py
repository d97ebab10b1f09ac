"""Exercises on layers, losses and training."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy import special

from caplib.exercises.exercise import Arguments, choose, distributions, exercise, whole_numbers
from caplib.util.arrays import Floats, Ints


def _image_and_kernel(rng: Generator, size: int) -> Arguments:
    side = 2 + size // 4
    return (
        whole_numbers(rng, size + 1, size + 2, low=0),
        whole_numbers(rng, side, side, low=-1, high=2),
        int(rng.integers(1, 4)),
    )


@exercise(
    "Lay the filter on the picture as it is, and only where all of it fits. Remember the stride and the ReLU.",
    _image_and_kernel,
    (np.array([[0.0, 3, 1]]), np.array([[-1.0, 1]]), 1),
)
def feature_map(image: Floats, kernel: Floats, stride: int) -> Floats:
    windows = sliding_window_view(image, kernel.shape)[::stride, ::stride]
    return np.einsum("ijkl,kl->ij", windows, kernel).clip(min=0)


def _examples(rng: Generator, size: int) -> Arguments:
    inputs = whole_numbers(rng, size + 1, 1 + size // 2, low=-2, high=2)
    return inputs, whole_numbers(rng, size + 1, low=0, high=1), *choose(rng, (0.5, 2.0), 1), size


@exercise(
    "In each step, compute all the outputs first. Then move the weights and the bias against their mean gradients.",
    _examples,
    (np.array([[2.0]]), np.array([1.0]), 1.0, 1),
)
def trained_neuron(inputs: Floats, targets: Floats, rate: float, steps: int) -> tuple[Floats, float]:
    with_ones = np.column_stack([inputs, np.ones(len(inputs))])
    weights = np.zeros(with_ones.shape[1])
    for _ in range(steps):
        weights -= rate * (special.expit(with_ones @ weights) - targets) @ with_ones / len(inputs)
    return weights[:-1], float(weights[-1])


def _captions(rng: Generator, count: int, size: int) -> list[list[int]]:
    return [rng.integers(size, size=rng.integers(2, max(7, size))).tolist() for _ in range(count)]


@exercise(
    "A row is the token that was read, and a column is the next one. No pair runs from one caption into another.",
    lambda rng, size: (_captions(rng, size, 2 + size // 2), 2 + size // 2, *choose(rng, (0.5, 1.0, 2.0), 1)),
    ([[0, 1]], 2, 1.0),
    ([[0, 0, 0, 1]], 2, 1.0),
)
def next_token_table(captions: Sequence[Sequence[int]], size: int, extra: float) -> Floats:
    pairs = [size * read + target for caption in captions for read, target in pairwise(caption)]
    counts = np.bincount(pairs, minlength=size * size).reshape(size, size)
    return (counts + extra) / (counts.sum(axis=1, keepdims=True) + size * extra)


def _table_and_batch(rng: Generator, size: int) -> Arguments:
    lengths = rng.integers(2, size + 3, 1 + size // 2)
    batch = rng.integers(1, 3, (len(lengths), lengths.max())) * (np.arange(lengths.max()) < lengths[:, None])
    return (0.1 + 0.7 * distributions(rng, 3, 3)).round(3), batch


@exercise(
    "Leave padding out of the count as well as the sum. Every real target counts equally, whatever its caption.",
    _table_and_batch,
    (np.array([[0.5, 0.5], [0.2, 0.8]]), np.array([[1, 1, 0]])),
)
def mean_loss(table: Floats, batch: Ints) -> float:
    losses = [-np.log(table[read, target]) for row in batch for read, target in pairwise(row) if target]
    return float(np.mean(losses))


@exercise(
    "The squares do not overlap, and each gives its largest value. That value may be negative.",
    lambda rng, size: (whole_numbers(rng, *((1 + size // 2) * rng.integers(1, 4, 2)), low=-9), 1 + size // 2),
    (np.array([[1.0, 0, 0, 2], [3, 0, 0, 0]]), 2),
)
def pooled(values: Floats, side: int) -> Floats:
    return sliding_window_view(values, (side, side))[::side, ::side].max(axis=(2, 3))


@exercise(
    "A vote is a part's place minus its offset. Measure the straight distance from each vote to the mean vote.",
    lambda rng, size: tuple(whole_numbers(rng, 2, size + 1, 2, low=0, high=9)),
    (np.array([[5.0, 5], [9, 5]]), np.array([[0.0, 0], [4, 0]])),
)
def disagreement(places: Floats, offsets: Floats) -> float:
    votes = places - offsets
    return float(np.linalg.norm(votes - votes.mean(axis=0), axis=1).mean())


def _attention(rng: Generator, size: int) -> Arguments:
    depth, width = 1 + size // 2, 1 + size // 3
    shapes = ((size + 1, depth), (2,), (width, depth), (width, 2), (width,))
    return tuple(whole_numbers(rng, *shape, low=-2, high=2) / 2 for shape in shapes)


@exercise(
    "Each region gets one score, and the softmax is over the regions. Weight the regions themselves, and not W r.",
    _attention,
    (np.array([[1.0], [0]]), np.array([0.0]), np.array([[2.0]]), np.array([[1.0]]), np.array([1.0])),
)
def context(regions: Floats, query: Floats, w: Floats, u: Floats, v: Floats) -> Floats:
    scores = [v @ np.tanh(w @ region + u @ query) for region in regions]
    return np.average(regions, axis=0, weights=special.softmax(scores))


@exercise(
    "Give one number for each word. Use the natural logarithm, and leave out weights of zero.",
    lambda rng, size: (distributions(rng, 1 + size // 2, 2 * size).reshape(-1, size, 2),),
    (np.array([[[1.0, 0]]]),),
    (np.full((1, 2, 2), 0.25),),
)
def regions_used(maps: Floats) -> Floats:
    return np.exp(special.entr(maps).sum(axis=(1, 2)))


@exercise(
    "Give each batch its time, and sort by time. If two times are equal, the task with the lower number goes first.",
    lambda rng, size: (rng.integers(1, size + 3, 2 + size // 3),),
    (np.array([2, 1]),),
    (np.array([2, 2]),),
)
def alternated(counts: Ints) -> list[int]:
    timed = [(Fraction(2 * j + 1, 2 * n), task) for task, n in enumerate(counts.tolist()) for j in range(n)]
    return [task for _, task in sorted(timed)]


@exercise(
    "Row t is what position t may see: itself and the `window` - 1 positions before it, but nothing after it.",
    lambda rng, size: (int(rng.integers(size + 1, 2 * size + 4)), int(rng.integers(1, size + 4))),
    (2, 1),
    (3, 2),
)
def window_mask(length: int, window: int) -> Floats:
    return np.tri(length) - np.tri(length, k=-window)


@exercise(
    "Each layer gets two matrices, (inputs, rank) and (rank, outputs). Add up the weights of both, for all the layers.",
    lambda rng, size: (rng.integers(1, 10, (1 + size // 2, 2)), int(rng.integers(1, 5))),
    (np.array([[2, 3]]), 2),
)
def lora_weights(shapes: Ints, rank: int) -> int:
    return int(rank * shapes.sum())


def _adapted_layer(rng: Generator, size: int) -> Arguments:
    inputs, outputs, rank = 1 + size, 2 + size // 2, 1 + size // 3
    kernel = whole_numbers(rng, inputs, outputs, low=1)
    return kernel, whole_numbers(rng, inputs, rank, low=-2, high=2), whole_numbers(rng, rank, outputs, low=-2, high=2)


@exercise(
    "The change is the product of `down` and `up`. A norm is the square root of the sum of all the squares.",
    _adapted_layer,
    (np.array([[3.0, 4]]), np.array([[1.0]]), np.array([[1.0, 0]])),
)
def relative_change(kernel: Floats, down: Floats, up: Floats) -> float:
    return float(np.sqrt(np.square(down @ up).sum() / np.square(kernel).sum()))


@exercise(
    "The true token gets its part of `share` too. The probabilities must add up to one.",
    lambda rng, size: (int(rng.integers(size + 1)), size + 1, float(rng.choice([0.1, 0.2, 0.5]))),
    (0, 2, 0.2),
)
def smoothed_target(token: int, size: int, share: float) -> Floats:
    return (1 - share) * np.eye(size)[token] + share / size
