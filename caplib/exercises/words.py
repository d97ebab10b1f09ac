"""Exercises on text."""

from typing import Any

CASES: dict[str, Any] = {
    "sure_words": (
        "Split each caption into a set of words, and keep what all the sets have.",
        (["a dog runs", "a dog sits", "the dog"], {"dog"}),
        (["a red car", "a red carpet"], {"a", "red"}),
        (["snow", "sand"], set()),
    ),
    "names_gender": (
        "Compare whole words, and not runs of letters.",
        ("a woman reads", True),
        ("a snowman in a garden", False),
        ("a dog and a boy", True),
        ("a person walks", False),
        ("a man", True),
        ("a girl jumps", True),
    ),
    "coverage": (
        "A word weighs as much as its count, and one seen exactly min_count times is kept.",
        ({"a": 90, "dog": 5, "okapi": 4, "fez": 1}, 5, 0.95),
        ({"a": 3, "b": 1}, 1, 1.0),
        ({"a": 3, "b": 1}, 4, 0.0),
    ),
    "leaked": (
        "Compare the photos alone.",
        ([(1, "a dog"), (2, "a cat")], [(1, "a puppy"), (3, "a cat")], {1}),
        ([(1, "a dog")], [(2, "a dog")], set()),
    ),
    "overlap": (
        "Divide by the size of the union.",
        ("man rides horse", "man on beach", 0.2),
        ("a dog and a cat", "a cat and a dog", 1.0),
    ),
    "listed": (
        "A list of one needs no joining word.",
        (["a dog", "a cat", "two birds"], "a dog, a cat and two birds"),
        (["a dog", "a cat"], "a dog and a cat"),
        (["a dog"], "a dog"),
    ),
    "bare": (
        "ord(c) gives a character's code point. Both ends of the range are diacritics.",
        ("اِمْرَأَة", "امرأة"),
        ("امـــرأة", "امرأة"),
        ("كلبٌ", "كلب"),
    ),
    "held_out": (
        "Choose among the distinct photos first.",
        ([("a", "one"), ("a", "two"), ("b", "three"), ("c", "four")], 2, ["one", "two", "four"]),
        ([("b", "one"), ("a", "two")], 2, ["two"]),
    ),
    "unseen_share": (
        "A word that comes twice in the test captions counts twice.",
        (["a dog runs"], ["a cat", "a dog"], 0.25),
        (["a dog"], ["a dog"], 0.0),
    ),
    "escaped": (
        'In Python one backslash is written "\\\\".',
        ("50% off", r"50\% off"),
        ("a_b & #1 $", r"a\_b \& \#1 \$"),
        ("a dog", "a dog"),
    ),
}
