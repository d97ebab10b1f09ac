"""Exercises on search, metrics and comparisons."""

from typing import Any

import numpy as np

_NEXT = {"dog": {"runs": 0.6, "sits": 0.4}, "cat": {"runs": 0.1, "sits": 0.9}}
_FINISHED = {"a dog": -3.0, "a dog runs on grass": -4.8}

CASES: dict[str, Any] = {
    "extend": (
        "Rank by the probability of the whole text so far.",
        ({"dog": 0.9, "cat": 0.1}, _NEXT, 2, ["dog runs", "dog sits"]),
        ({"dog": 0.5, "cat": 0.5}, _NEXT, 2, ["cat sits", "dog runs"]),
    ),
    "clipped": (
        "For each distinct word, take the smaller of its count and its largest count in one reference.",
        ("the the the the", ["the cat on the mat", "the cat"], 2),
        ("a dog runs", ["a cat", "dog"], 2),
        ("snow", ["sand"], 0),
    ),
    "resampled_gaps": (
        "Use the same photos for both systems, and give one number for each row.",
        (np.array([1.0, 5, 9]), np.array([0.0, 4, 5]), np.array([[0, 0, 1], [2, 2, 2]]), [1, 4]),
        (np.array([1.0, 2]), np.array([1.0, 2]), np.array([[1, 1]]), [0]),
    ),
    "verdict": (
        "Add the squares of the margins, and take the root.",
        (6, 3, 4, "A"),
        (-6, 3, 4, "B"),
        (4.5, 3, 4, "unclear"),
        (-1, 3, 4, "unclear"),
    ),
    "typical": (
        "Sort the photos by their scores.",
        ({"a": 0.1, "b": 3.0, "c": 0.4}, "c"),
        ({"a": 0.5, "b": 0.1, "c": 0.0, "d": 0.9, "e": 2.0}, "a"),
    ),
    "billed": (
        "A sentence that comes twice is sent once.",
        (["a dog", "a dog", "a cat runs"], set(), 15),
        (["a dog", "a cat runs"], {"a dog"}, 10),
    ),
    "differences": (
        "Return the keys, and not the values.",
        ({"words": "learned", "tasks": 0}, {"words": "aravec", "tasks": 2}, {"words", "tasks"}),
        ({"words": "aravec", "tasks": 0}, {"words": "aravec", "tasks": 2}, {"tasks"}),
    ),
    "forgotten": (
        "An accuracy of 1 / classes means that all is forgotten.",
        (0.9, 0.5, 2, 1.0),
        (0.5, 0.3, 10, 0.5),
        (0.4, 0.4, 40, 0.0),
    ),
    "best_caption": (
        "Log-probabilities are negative, so dividing by a larger number raises them.",
        (_FINISHED, 0, "a dog"),
        (_FINISHED, 1, "a dog runs on grass"),
        ({"dog": -2.0, "a dog runs": -4.4}, 1, "dog"),
    ),
    "honest_score": (
        "Choose by one number, and report the other.",
        ([(48, 50), (47, 53), (45, 44)], 50),
        ([(30, 41), (35, 33)], 33),
    ),
    "cell": ("np.std needs ddof=1.", ([0.40, 0.42, 0.44], "42.0 ± 2.0"), ([0.5, 0.5], "50.0 ± 0.0")),
    "seeds_needed": ("Solve for n, and round up.", (1, 1, 8), (1, 0.5, 32), (1.5, 2, 5), (1, 10, 3)),
}
