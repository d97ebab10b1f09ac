"""Exercises on layers, losses and decoding."""

from typing import Any

import numpy as np

CASES: dict[str, Any] = {
    "exclusive_or": (
        "Let one unit count the inputs, and another fire only when both are on.",
        (0, 0, 0),
        (0, 1, 1),
        (1, 0, 1),
        (1, 1, 0),
    ),
    "map_size": (
        "Count the strides that fit after the first place. Padding is on both sides.",
        (5, 3, 1, 0, 3),
        (5, 3, 1, 1, 5),
        (224, 7, 2, 3, 112),
    ),
    "teacher_forcing": (
        "The target at each place is the token that comes next.",
        ([1, 7, 9, 2], [[1, 7, 9], [7, 9, 2]]),
        ([1, 2], [[1], [2]]),
    ),
    "word_loss": (
        "Leave padding out of the count as well as the sum.",
        (np.array([[0.5, 0.25], [0.5, 0.9]]), np.array([[True, True], [True, False]]), 0.9242),
        (np.array([[1.0]]), np.array([[True]]), 0.0),
    ),
    "squashed": (
        "Divide by the length to get the direction, and multiply by the new length.",
        (np.array([3.0, 4]), [0.5769, 0.7692]),
        (np.array([0.0, 1]), [0, 0.5]),
        (np.zeros(2), [0, 0]),
    ),
    "pooled": (
        "The answer has one number for each filter.",
        (np.array([[[1, 0], [0, 2]], [[3, 0], [0, 0]]]), [3, 2]),
        (np.array([[[1, 5, 2]]]), [1, 5, 2]),
    ),
    "context": (
        "The weights are the softmax of the scores. Large scores must not overflow.",
        (np.zeros(2), np.array([[2.0, 0], [0, 4]]), [1, 2]),
        (np.log([3.0, 1]), np.array([[4.0, 0], [0, 4]]), [3, 1]),
        (np.array([1000.0, 0]), np.array([[1.0], [5]]), [1]),
    ),
    "visible": (
        "Make a table of row minus column, and keep a band of it.",
        (3, 5, [[1, 0, 0], [1, 1, 0], [1, 1, 1]]),
        (3, 1, [[1, 0, 0], [1, 1, 0], [0, 1, 1]]),
    ),
    "cache_gain": ("Without the cache the total is 1 + 2 + ... + steps.", (1, 1), (3, 2), (12, 6.5)),
    "nucleus": (
        "The word that crosses the share is kept too. Divide by what is left.",
        (np.array([0.1, 0.6, 0.3]), 0.8, [0, 0.6667, 0.3333]),
        (np.array([0.1, 0.6, 0.3]), 0.2, [0, 1, 0]),
    ),
    "advantage": (
        "Each sample has its own baseline, which leaves that sample out.",
        (np.array([1.0, 2, 6]), [-3, -1.5, 4.5]),
        (np.array([101.0, 102, 106]), [-3, -1.5, 4.5]),
        (np.array([5.0, 5]), [0, 0]),
    ),
    "gru_weights": ("Each gate gives `width` numbers.", (1, 1, 12), (50, 128, 69120)),
}
