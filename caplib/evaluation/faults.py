"""Captions that have failed: empty, repetitive or far too long ones. A score alone would hide them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from caplib.data.own.annotation import has_words
from caplib.text.languages import Language

FAULTS = {"empty": "empty", "repetitive": "repetitive", "too_long": "far too long"}  # by key, as a sentence names them
_CONSEQUENCES = {
    "empty": "",
    "repetitive": ", with a word or a phrase that comes again and again",
    "too_long": " beside the references, and CIDEr's length penalty leaves such a caption almost no score",
}
_LONGEST_PHRASE = 10  # words; the loops of longer phrases are found by their trigrams
_MAX_DISTINCT_TRIGRAMS = 0.6  # a caption loops if no more than this share of its trigrams are distinct
_EXTRA_WORDS = 10  # beyond these, CIDEr's length penalty leaves less than a quarter of a caption's score
_MAX_LENGTH_RATIO = 1.5  # times the length of the closest reference


def fault_of(words: Sequence[str], reference_length: float | None, rules: Language) -> str | None:
    """A cleaned caption's key in `FAULTS`, or None. `reference_length` is that of the reference closest to its own.

    A loop counts as repetitive, however long it is.
    """
    if not has_words("".join(words)):
        return "empty"
    if _is_repetitive(list(words), rules):
        return "repetitive"
    if reference_length and len(words) > max(reference_length + _EXTRA_WORDS, _MAX_LENGTH_RATIO * reference_length):
        return "too_long"
    return None


def count_faults(faults: Sequence[str | None]) -> dict[str, int]:
    """From each caption's `fault_of`: the number of "captions", and the number with each fault."""
    return {"captions": len(faults)} | {fault: faults.count(fault) for fault in FAULTS}


def fault_sentences(counts: Mapping[str, int]) -> list[str]:
    """A sentence for each fault that one run's captions have."""
    sentences = []
    for fault, name in FAULTS.items():
        if counts[fault]:
            verb = "is" if counts[fault] == 1 else "are"
            sentences.append(
                f"{counts[fault]:,} of the {counts['captions']:,} captions {verb} {name}{_CONSEQUENCES[fault]}."
            )
    return sentences


def _is_repetitive(words: list[str], rules: Language) -> bool:
    """A short phrase must come three times: many languages double a word on purpose, as English does "hand in"."""
    counts = Counter(words)
    if len(counts) == len(words):
        return False
    if max(counts.values()) >= max(3, len(words) / 2):
        return True
    if rules.function_words and rules.content_words([word for word, after in pairwise(words) if word == after]):
        return True
    order = 3 if rules.spaced else 6  # without spaces, each character counts as a word
    ngrams = [tuple(words[start : start + order]) for start in range(len(words) - order + 1)]
    if ngrams and len(set(ngrams)) <= _MAX_DISTINCT_TRIGRAMS * len(ngrams):
        return True
    repeated_words = len(words) - len(counts)  # no phrase that comes again can be longer than this
    sizes = range(1, min(repeated_words, _LONGEST_PHRASE) + 1)
    return any(_comes_in_a_row(words, size, times=3 if size < order else 2) for size in sizes)


def _comes_in_a_row(words: Sequence[str], size: int, times: int) -> bool:
    """Whether some phrase of `size` words comes so many `times` with nothing between."""
    repeated = 0
    for word, later in zip(words, words[size:], strict=False):
        repeated = repeated + 1 if word == later else 0
        if repeated == size * (times - 1):
            return True
    return False
