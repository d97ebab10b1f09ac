"""Words to token numbers and back."""

from collections import Counter
from collections.abc import Iterable, Sequence

from caplib.text.arabic import folded

__all__: list[str] = []

PAD, START, END, UNKNOWN = range(4)
MARKS = ("<pad>", "<start>", "<end>", "<unknown>")


class Vocabulary:
    """The words that a model knows. Tokens 0 to 3 are the marks for padding, start, end and an unknown word.

    Arabic spellings that fold alike are one word, which is written as it was most often in training.
    """

    def __init__(self, words: Iterable[str]) -> None:
        self.words = tuple(words)
        self.tokens = MARKS + self.words
        # Marks are not looked up, so a caption that spells one out gets an ordinary word.
        self._numbers = {folded(word): number for number, word in enumerate(self.words, start=len(MARKS))}

    @classmethod
    def fit(cls, captions: Iterable[Sequence[str]], min_count: int = 5) -> "Vocabulary":
        """Keep the words seen `min_count` times or more, commonest first. Give it training captions only."""
        spellings = Counter(word for caption in captions for word in caption)
        usual: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for word in sorted(spellings, key=lambda w: (-spellings[w], w)):
            counts[usual.setdefault(folded(word), word)] += spellings[word]
        return cls(sorted((word for word in counts if counts[word] >= min_count), key=lambda w: (-counts[w], w)))

    def __len__(self) -> int:
        return len(self.tokens)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and folded(word) in self._numbers

    def encode(self, words: Sequence[str], *, drop_unknown: bool = False) -> list[int]:
        """Token numbers between the start and end marks."""
        numbers = [self._numbers.get(folded(word), UNKNOWN) for word in words]
        return [START, *(n for n in numbers if n != UNKNOWN or not drop_unknown), END]

    def decode(self, numbers: Iterable[int]) -> str:
        """The words up to the first end mark."""
        words = []
        for number in numbers:
            if number == END:
                break
            if number not in (PAD, START):
                words.append(self.tokens[number])
        return " ".join(words)
