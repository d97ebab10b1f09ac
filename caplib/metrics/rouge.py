"""ROUGE-L (Lin, 2004): how many of a caption's words a reference has in the same order, though not always side by side.

    precision = longest common subsequence / length of the caption
    recall    = longest common subsequence / length of the reference

As in COCO's official evaluation, the best precision and the best recall may come from different references.

>>> round(rouge_l("a dog runs", ["a brown dog runs fast", "two cats"]), 2)
0.72
"""

from collections.abc import Sequence

BETA = 1.2  # recall counts this many times as much as precision


def rouge_l(caption: str, references: Sequence[str]) -> float:
    """The F-score, from 0 to 1, of a caption against its one or more references. Words have spaces between them."""
    words, split_references = caption.split(), [reference.split() for reference in references]
    lengths = common_subsequence_lengths(words, split_references)
    if not any(lengths):
        return 0.0
    precision = max(lengths) / len(words)
    recall = max(length / len(reference) for length, reference in zip(lengths, split_references, strict=True) if length)
    return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)


def common_subsequence_lengths(words: Sequence[str], references: Sequence[Sequence[str]]) -> list[int]:
    """The length of the longest subsequence that the caption's `words` share with each reference.

    The textbook method fills a table with a column for each word of the caption, and a row for each word of the
    reference. Along a row, the length either stays the same or grows by one. So a whole row fits into the bits of one
    integer, and a few operations give the next row (Crochemore et al., 2001).

    >>> common_subsequence_lengths("a dog on a beach".split(), ["a beach with a dog".split(), ["cats"]])
    [2, 0]
    """
    columns_of: dict[str, int] = {}  # a bit is 1 in each column that has the word
    for column, word in enumerate(words):
        columns_of[word] = columns_of.get(word, 0) | (1 << column)
    all_columns = (1 << len(words)) - 1

    lengths = []
    for reference in references:
        row = all_columns  # a bit is 0 in each column where the length grows
        for word in reference:
            if word in columns_of:
                matches = row & columns_of[word]
                row = (row + matches) | (row - matches)  # in each run of ones, the first match becomes the new 0
        lengths.append(len(words) - (row & all_columns).bit_count())
    return lengths
