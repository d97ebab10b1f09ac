"""Exercises on words, subwords and files of captions."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from caplib.exercises.exercise import Arguments, choose, exercise
from caplib.text.arabic import arabic_words, folded
from caplib.util.arrays import Ints

Row = tuple[str, str]  # a photo's name and a caption
_PEOPLE = ("man", "woman", "boy", "girl")
_WORDS = ("a", "dog", "car", "carpet", "red")
_LETTERS, _SIGNS = "كلبأإآاةهىي", "\u0640\u064b\u064e\u0650\u0651\u0652"


def _captions(rng: Generator, count: int, length: int) -> list[list[str]]:
    return [choose(rng, _WORDS, int(rng.integers(1, length + 1))) for _ in range(count)]


@exercise(
    "Split each caption into a set of words, and keep what all the sets have.",
    lambda rng, size: ([" ".join(words) for words in _captions(rng, 2 + size // 3, 2 + size)],),
    (["a dog"],),
    (["a red car", "a red carpet"],),
    (["a dog runs", "a dog sits", "the dog"],),
    (["a dog", "the cat", "a dog"],),
    (["a dog"] * 11 + ["a cat"],),
)
def sure_words(captions: Sequence[str]) -> set[str]:
    return {word for word in captions[0].split() if all(word in caption.split() for caption in captions)}


@exercise(
    "Compare whole words, and not runs of letters. There are four words to look for.",
    lambda rng, size: (" ".join(choose(rng, (*_PEOPLE, *_WORDS, "snowman", "cowboy", "mango", "person"), size)),),
    *((word,) for word in _PEOPLE),
    ("a snowman",),
    ("a dog and a boy",),
)
def names_gender(caption: str) -> bool:
    return not set(_PEOPLE).isdisjoint(caption.split())


@exercise(
    "Count every use of a word. A word that is seen exactly min_count times is kept.",
    lambda rng, size: (_captions(rng, size + 1, 4), int(rng.integers(1, 4))),
    ([["dog", "a", "dog"]], 1),
    ([["dog", "a"], ["a", "dog"]], 2),
    (["two small boys in red hats throw an old ball to a wet dog".split()], 1),
)
def kept_words(captions: Sequence[Sequence[str]], min_count: int) -> list[str]:
    counts = Counter(word for caption in captions for word in caption)
    frequent = [word for word in counts if counts[word] >= min_count]
    return sorted(frequent, key=lambda word: (-counts[word], word))


@exercise(
    "Each batch is as wide as its own longest caption. The last batch may have fewer captions.",
    lambda rng, size: (rng.integers(1, 10, size + 2), int(rng.integers(2, 5))),
    (np.array([1, 3]), 2),
    (np.array([2, 2, 9]), 2),
)
def padding_share(lengths: Ints, batch_size: int) -> float:
    batches = np.split(lengths, range(batch_size, len(lengths), batch_size))
    return float(1 - lengths.sum() / sum(batch.max() * len(batch) for batch in batches))


def _arabic_word(rng: Generator, size: int) -> Arguments:
    word = ""
    for letter in choose(rng, _LETTERS, size):
        signs = choose(rng, _SIGNS, int(rng.integers(2)))
        word += letter + "".join(signs)
    return (word,)


@exercise(
    "ord(c) gives a character's code point, and chr does the opposite. Both ends of the range are diacritics.",
    _arabic_word,
    ("اِمْرَأَة",),
    ("امـــرأة",),
    ("على",),
)
def folded_word(word: str) -> str:
    return folded(arabic_words(word)[0])


def _spellings(rng: Generator, size: int) -> Arguments:
    written = choose(rng, ("dog", "Dog", "DOG", "red", "Red"), 2 * size)
    return written, [word.lower() for word in written]


@exercise(
    "Count the spellings of each key separately. Of equally common spellings, take the one that `sorted` puts first.",
    _spellings,
    (["gray", "grey", "grey"], ["gray", "gray", "gray"]),
)
def usual_spellings(written: Sequence[str], keys: Sequence[str]) -> dict[str, str]:
    counts = Counter(zip(keys, written, strict=True))
    best_last = sorted(counts, key=lambda pair: (-counts[pair], pair[1]), reverse=True)
    return dict(best_last)


def _word_and_merges(rng: Generator, size: int) -> Arguments:
    """Each merge joins pieces that exist by then, and makes a new one, as in training."""
    word = "".join(choose(rng, "abc", size + 3))
    pieces = list("abc")
    merges: list[tuple[str, str]] = []
    while len(merges) < size + 1:
        left, right = choose(rng, pieces, 2)
        if left + right not in pieces and (left + right in word or rng.random() < 0.1):
            merges.append((left, right))
            pieces.append(left + right)
    return word, merges


@exercise(
    "Take the merges in their order. Apply each one everywhere, from the left, before you try the next.",
    _word_and_merges,
    ("aaa", [("a", "a")]),
    ("abab", [("a", "b")]),
    ("abc", [("b", "c"), ("a", "b")]),
    ("abc", [("b", "c"), ("a", "b"), ("ab", "c")]),
)
def spelled(word: str, merges: Sequence[tuple[str, str]]) -> list[str]:
    text = "".join(f"[{letter}]" for letter in word)
    for left, right in merges:
        text = text.replace(f"[{left}][{right}]", f"[{left}{right}]")
    return text[1:-1].split("][")


def _word_and_pieces(rng: Generator, size: int) -> Arguments:
    word = "".join(choose(rng, "abc", size + 2))
    return word, sorted({word[start : start + rng.integers(2, 5)] for start in rng.integers(len(word), size=size)})


@exercise(
    "Try the longest beginning first. If no piece fits, take one letter.",
    _word_and_pieces,
    ("abcd", ["ab", "abc"]),
    ("abcd", ["ab", "bcd"]),
    ("abcd", ["abcd"]),
)
def longest_first(word: str, pieces: Sequence[str]) -> list[str]:
    first = max([word[:1], *(piece for piece in pieces if word.startswith(piece))], key=len)
    return [first, *longest_first.reference(word[len(first) :], pieces)] if word else []


def _rows(rng: Generator, count: int, captions: Sequence[str]) -> list[Row]:
    return list(zip(choose(rng, "abcde", count), choose(rng, captions, count), strict=True))


@exercise(
    "Test the faults in the order given. A duplicate has the same photo and the same caption as an earlier row.",
    lambda rng, size: (_rows(rng, 2 * size, ("dog", "dog", "cat", "", " ")), ["a", "b", "c"]),
    ([("a", "dog"), ("b", "dog"), ("a", "dog")], ["a", "b"]),
    ([("a", " "), ("b", "")], ["a"]),
)
def row_faults(rows: Sequence[Row], photos: Sequence[str]) -> list[str]:
    found = []
    for place, (photo, caption) in enumerate(rows):
        tests = {"missing": photo not in photos, "empty": not caption.strip(), "duplicate": rows[place] in rows[:place]}
        found.append(next((fault for fault, holds in tests.items() if holds), "fine"))
    return found


@exercise(
    "Choose among the distinct photos, in sorted order. Then keep the rows in the order that they had.",
    lambda rng, size: (_rows(rng, size + 2, ("dog", "cat", "car")), int(rng.integers(2, 5))),
    ([("b", "dog"), ("a", "cat")], 2),
    ([("a", "dog"), ("a", "cat"), ("b", "car")], 2),
)
def held_out(rows: Sequence[Row], step: int) -> tuple[list[Row], list[Row]]:
    names = sorted(dict(rows))
    test_photos = set(names[::step])
    return [row for row in rows if row[0] not in test_photos], [row for row in rows if row[0] in test_photos]
