"""From a decoder's token numbers to a caption. An exported model runs this too, so it needs no language's record."""

import json
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from tokenizers import Tokenizer

PAD, START, END, UNKNOWN = range(4)
WORD_START = "▁"  # stands for the space before a word, as in SentencePiece


@dataclass(frozen=True)
class SpecialTokens:
    """The numbers of the tokens that spell no text. A pretrained tokenizer may use one token for several purposes."""

    pad: int = PAD
    start: int = START
    end: int = END
    others: tuple[int, ...] = (UNKNOWN,)

    @property
    def forbidden(self) -> list[int]:
        """The tokens that a decoder may never write."""
        return sorted({self.pad, self.start, *self.others} - {self.end})


@dataclass(frozen=True, kw_only=True)
class WordSpelling:
    """For caplib's own tokens, which are whole words or subwords. Its fields are JSON values."""

    tokens: Sequence[str]
    are_subwords: bool
    separator: str
    has_elisions: bool
    unspaced: str  # the tokens' characters that are written with no space beside them
    articles: Mapping[str, str] = field(default_factory=dict)  # "a" or "an", for the nouns that a decoder only copies

    def words(self, numbers: Iterable[int]) -> list[str]:
        """The words up to the first end token."""
        tokens = []
        for number in numbers:
            if number == END:
                break
            if number not in (PAD, START):
                tokens.append(self.tokens[number])
        if self.are_subwords:
            return "".join(tokens).replace(WORD_START, " ").split()
        pairs = pairwise([*tokens, ""])
        return [self.articles.get(after, word) if word in ("a", "an") else word for word, after in pairs]

    def decode(self, numbers: Iterable[int]) -> str:
        is_unspaced = self.unspaced.__contains__ if self.unspaced else None
        return join(self.words(numbers), self.separator, self.has_elisions, is_unspaced)

    def as_json(self) -> dict[str, Any]:
        return vars(self)


@dataclass(frozen=True)
class TokenizerSpelling:
    """For a pretrained decoder's tokens."""

    tokenizer: Tokenizer
    special: SpecialTokens

    def decode(self, numbers: Iterable[int]) -> str:
        tokens = [int(number) for number in numbers]
        if tokens[:1] == [self.special.start]:
            del tokens[0]
        if self.special.end in tokens:
            del tokens[tokens.index(self.special.end) :]
        text = self.tokenizer.decode([number for number in tokens if number != self.special.pad])
        return " ".join(text.split())

    def as_json(self) -> dict[str, Any]:
        """Without the merges, which only encode a text, and take most of the time to load."""
        content = json.loads(self.tokenizer.to_str())
        if "merges" in content["model"]:
            content["model"]["merges"] = []
        return {"tokenizer": json.dumps(content, ensure_ascii=False)}


Spelling = WordSpelling | TokenizerSpelling


def spelling_from_json(content: Mapping[str, Any], special: SpecialTokens) -> Spelling:
    if "tokenizer" in content:
        tokenizer = Tokenizer.from_str(content["tokenizer"])
        # An export may meet version 1 of tokenizers, in which only a compiled one decodes.
        return TokenizerSpelling(tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer, special)
    return WordSpelling(**content)


def join(words: Sequence[str], separator: str, has_elisions: bool, is_unspaced: Callable[[str], bool] | None) -> str:
    """The caption that these words make. Nothing follows an elision, or stands beside an unspaced character."""
    text = list(words[:1])
    for before, word in pairwise(words):
        is_elided = has_elisions and before.endswith("'")
        is_close = is_unspaced is not None and (is_unspaced(_last_letter(before)) or is_unspaced(word[:1]))
        text += ["" if is_elided or is_close else separator, word]
    return "".join(text)


def _last_letter(word: str) -> str:
    """Before any vowel signs and accents."""
    return next((each for each in reversed(word) if not unicodedata.category(each).startswith("M")), word[-1:])
