"""Exercises on pixels, features and boxes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from caplib.exercises.exercise import Arguments, TieError, check_no_tie, choose, exercise, top_keys, whole_numbers
from caplib.util.arrays import Floats, Ints

Box = Sequence[int]  # x, y, width, height


def _winding_chain(side: int) -> Ints:
    """A weak chain that runs down and up the whole picture from one strong pixel. `side` is odd."""
    strengths = np.zeros((side, side), int)
    strengths[:, ::2] = strengths[-1, 1::4] = strengths[0, 3::4] = 3
    strengths[0, 0] = 9
    return strengths


@exercise(
    "A pixel has up to eight neighbours. A chain may run in any direction, and a pixel below `low` breaks it.",
    lambda rng, size: (rng.choice([0, 1, 2, 3, 5, 8], (size, size + 1), p=[0.35, 0.15, 0.2, 0.15, 0.1, 0.05]), 2, 8),
    (np.array([[3, 3, 9, 3, 0, 3]]), 2, 7),
    (np.array([[8, 0, 3]]), 2, 8),
    (np.array([[5, 0], [0, 1]]), 1, 5),
    (np.array([[3, 3, 3, 0], [3, 0, 0, 3], [3, 0, 9, 0]]), 3, 9),
    (np.array([[9] + [3] * 14]), 2, 8),
    (_winding_chain(23), 2, 8),
)
def linked(strengths: Floats, low: float, high: float) -> NDArray[np.bool_]:
    return ndimage.binary_propagation(strengths >= high, np.ones((3, 3)), mask=strengths >= low)


@exercise(
    "Multiply the slopes pixel by pixel first, and take the means afterwards. The trace is the sum of the diagonal.",
    lambda rng, size: (*whole_numbers(rng, 2, size, size), *choose(rng, (0.05, 0.1), 1)),
    (np.array([[2.0, 0]]), np.array([[0.0, 2]]), 0.05),
)
def corner_response(slopes_x: Floats, slopes_y: Floats, k: float) -> float:
    slopes = np.stack([slopes_x.ravel(), slopes_y.ravel()])
    first, second = np.linalg.eigvalsh(slopes @ slopes.T / slopes_x.size)
    return float(first * second - k * (first + second) ** 2)


@exercise(
    "First find each point's nearest centre by the straight distance. A centre that gets no point does not move.",
    lambda rng, size: (
        whole_numbers(rng, size + 2, 2, low=0, high=9),
        whole_numbers(rng, 2 + size // 3, 2, low=0, high=9),
    ),
    (np.array([[0.0], [1], [8], [20]]), np.array([[1.0], [19]])),
    (np.array([[2.0]]), np.array([[1.0], [9]])),
)
def moved_centres(points: Floats, centres: Floats) -> Floats:
    owners = np.array([_closest(centres, point, 1)[0] for point in points])
    return np.array([points[owners == k].mean(axis=0) if k in owners else old for k, old in enumerate(centres)])


def _closest(known: Floats, query: Floats, count: int) -> list[int]:
    return top_keys(dict(enumerate(-np.linalg.norm(known - query, axis=1))), count)


def _labelled_points(rng: Generator, size: int) -> Arguments:
    known, labels = whole_numbers(rng, size + 3, 2, low=-9, high=9), rng.integers(3, size=size + 3)
    return known, labels, whole_numbers(rng, 2), int(rng.integers(1, size + 2))


@exercise(
    "Sort by the straight distance, and count the classes of the first k. Return a class, and not a row's number.",
    _labelled_points,
    (np.array([[0.0], [3], [4]]), np.array([0, 1, 1]), np.array([1.0]), 3),
    (np.array([[0.0], [3]]), np.array([1, 0]), np.array([1.0]), 2),
    (np.array([[3.0, 3], [0, 5]]), np.array([0, 1]), np.array([0.0, 0]), 1),
)
def voted_class(known: Floats, labels: Ints, query: Floats, k: int) -> int:
    votes = Counter(labels[_closest(known, query, k)].tolist())
    return min(votes, key=lambda label: (-votes[label], label))


@exercise(
    "A cosine depends on direction alone, so divide by the length of each known vector. Give one number a query.",
    lambda rng, size: (whole_numbers(rng, size + 1, 3), whole_numbers(rng, 1 + size // 2, 3)),
    (np.array([[9.0, 9], [1, 0]]), np.array([[2.0, 0]])),
    (np.array([[1.0, 1], [0, 9]]), np.array([[0.0, 1]])),
)
def nearest(known: Floats, queries: Floats) -> Ints:
    lengths = np.linalg.norm(known, axis=1)
    if not lengths.all():
        raise TieError
    return np.array([top_keys(dict(enumerate(known @ query / lengths)))[0] for query in queries])


@exercise(
    "Subtract each column's mean first. A component's variance goes with the square of its singular value.",
    lambda rng, size: (whole_numbers(rng, size + 3, size + 1, low=0, high=9), *choose(rng, (0.5, 0.7, 0.9), 1)),
    (np.array([[9.0, 0], [9, 2], [9, 4]]), 0.99),
)
def directions(features: Floats, share: float) -> int:
    variances = np.linalg.eigvalsh(np.cov(features.T))[::-1]
    held = np.cumsum(variances) / variances.sum()
    for total in held:
        check_no_tie(total, share)
    return int((held < share).sum()) + 1


def _boxes(rng: Generator, count: int) -> list[Box]:
    return [(*rng.integers(0, 10, 2).tolist(), *rng.integers(1, 13, 2).tolist()) for _ in range(count)]


@exercise(
    "A box's centre is half its size from its top left corner, and y grows downwards.",
    lambda rng, _: tuple(_boxes(rng, 2)),
    ((0, 0, 9, 2), (5, 0, 2, 2)),
    ((0, 0, 8, 2), (1, 0, 2, 2)),
    ((0, 0, 2, 2), (1, 5, 2, 2)),
    ((0, 0, 2, 2), (1, 0, 1, 2)),
    ((1, 0, 1, 2), (0, 0, 2, 2)),
    ((0, 0, 2, 2), (0, 1, 2, 1)),
)
def side_of(first: Box, second: Box) -> str:
    across, down = ((second[n] + second[n + 2] / 2) - (first[n] + first[n + 2] / 2) for n in (0, 1))
    return top_keys({"left of": across, "right of": -across, "above": down, "below": -down})[0]


@exercise(
    "Find how far the boxes overlap along x and along y. If either is negative, they share no area.",
    lambda rng, size: (_boxes(rng, 1)[0], _boxes(rng, size)),
    ((0, 0, 2, 2), [(5, 5, 2, 2)]),
    ((0, 0, 2, 2), [(2, 0, 2, 2)]),
    ((0, 0, 4, 4), [(0, 0, 2, 2), (1, 1, 9, 9)]),
)
def partner(subject: Box, others: Sequence[Box]) -> int:
    areas = {place: len(_pixels(subject) & _pixels(box)) for place, box in enumerate(others)}
    return top_keys(areas)[0] if any(areas.values()) else -1


def _pixels(box: Box) -> set[tuple[int, int]]:
    x, y, width, height = box
    return {(x + across, y + down) for across in range(width) for down in range(height)}


@exercise(
    "Go through the patches row by row. Each patch is a square of the picture, and not a run of its pixels.",
    lambda rng, size: (rng.integers(10, size=(1 + size // 2) * rng.integers(1, 4, 2)), 1 + size // 2),
    (np.arange(8).reshape(2, 4), 2),
)
def patches(image: Floats, side: int) -> Floats:
    rows = np.split(image.astype(float), len(image) // side)
    return np.array([patch.ravel() for row in rows for patch in np.split(row, row.shape[1] // side, axis=1)])


def _grid(rng: Generator, size: int) -> Arguments:
    side, block, depth = 1 + size // 3, int(rng.integers(1, 4)), int(rng.integers(1, 3))
    return whole_numbers(rng, depth), whole_numbers(rng, side * block, side * block, depth), side


@exercise(
    "The class token comes first. Each region is the mean of a square of neighbouring patches, taken row by row.",
    _grid,
    (np.array([9.0]), np.arange(4.0).reshape(2, 2, 1), 1),
    (np.array([9.0]), np.arange(4.0).reshape(2, 2, 1), 2),
)
def photo_row(class_token: Floats, grid: Floats, side: int) -> Floats:
    squares = (square for row in np.split(grid, side) for square in np.split(row, side, axis=1))
    return np.array([class_token, *(square.mean(axis=(0, 1)) for square in squares)])
