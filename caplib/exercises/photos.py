"""Exercises on pixels, features and boxes."""

from typing import Any

import numpy as np

_TOTAL = [[0, 0, 0, 0], [0, 1, 3, 6], [0, 5, 12, 21], [0, 12, 27, 45]]  # of 1 to 9 in three rows

CASES: dict[str, Any] = {
    "linked": (
        "A weak pixel may be joined to a strong one on either side, through several weak ones.",
        ([0, 3, 3, 9, 3, 0, 3], 2, 8, [False, True, True, True, True, False, False]),
        ([3, 3, 3], 2, 8, [False, False, False]),
        ([8, 2, 1], 2, 8, [True, True, False]),
    ),
    "box_sum": (
        "The two strips that you take away overlap.",
        (_TOTAL, 0, 0, 2, 2, 12),
        (_TOTAL, 1, 1, 3, 3, 28),
        (_TOTAL, 2, 1, 3, 2, 8),
    ),
    "moved_centres": (
        "First a table of distances (N, K), then one mean for each centre.",
        (np.array([[0.0, 0], [2, 0], [9, 9], [9, 7]]), np.array([[0.0, 1], [8, 8]]), [[1, 0], [9, 8]]),
        (np.array([[0.0], [1], [8], [20]]), np.array([[1.0], [19]]), [[3], [20]]),
    ),
    "bag": (
        "The answer has one entry for each word of the vocabulary, used or not.",
        ([0, 2, 2, 2], 3, [0.25, 0, 0.75]),
        ([1], 4, [0, 1, 0, 0]),
        ([], 2, [0, 0]),
    ),
    "nearest": (
        "A cosine depends on direction alone.",
        (np.array([[10.0, 10], [1, 0], [0, 1]]), np.array([1.0, 0.1]), 1),
        (np.array([[1.0, 1], [1, 0], [0, 30]]), np.array([0.0, 1]), 2),
    ),
    "recalls": (
        "A class's pictures are one row.",
        (np.array([[8, 2], [5, 5]]), [0.8, 0.5]),
        (np.array([[4, 0, 0], [1, 1, 0], [3, 0, 1]]), [1, 0.5, 0.25]),
    ),
    "side_of": (
        "A box's centre is half its width from its left edge.",
        ((0, 0, 10, 10), (20, 0, 10, 10), "left of"),
        ((0, 0, 100, 10), (10, 0, 10, 10), "right of"),
    ),
    "reach": ("One layer reaches 3. What does each further layer add?", (1, 3), (2, 5), (6, 13), (0, 1)),
}
