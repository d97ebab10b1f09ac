"""Captions to token numbers and back, by whole words, by subwords, or with a decoder's own tokenizer."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer
from tokenizers.models import BPE
from tokenizers.trainers import BpeTrainer

from caplib import store
from caplib.errors import CaplibError, Option, Setting
from caplib.text import spelling
from caplib.text.cleaning import TextConfig, readable
from caplib.text.detection import language_by_script
from caplib.text.languages import language
from caplib.text.spelling import WORD_START, SpecialTokens, Spelling, TokenizerSpelling, WordSpelling
from caplib.text.unicode import is_unspaced

__all__ = ["END", "START", "TokenizerVocabulary", "Vocabulary"]

PAD, UNKNOWN = spelling.PAD, spelling.UNKNOWN
#: The token that every caption begins with.
START = spelling.START
#: The token that ends a caption.
END = spelling.END
SPECIAL_TOKENS = ("<pad>", "<start>", "<end>", "<unknown>")


class Vocabulary:
    """The words that a model knows. Tokens 0 to 3 are the special tokens: padding, start, end and unknown.

    Spellings that fold alike in the language `lang` are one word, which is written as it was most often in training.
    Without `lang`, the words' script decides: Latin letters are taken for English, and Arabic letters for Arabic.

    >>> vocabulary = Vocabulary.fit([["a", "dog", "runs"], ["a", "dog", "sits"]], min_count=2)
    >>> vocabulary.words
    ('a', 'dog')
    >>> vocabulary.encode(["a", "cat"])
    [1, 4, 3, 2]
    >>> vocabulary.decode([1, 4, 5, 2])
    'a dog'
    """

    def __init__(self, words: Iterable[str], lang: str | None = None) -> None:
        self.words = tuple(words)
        self.language = language(lang) if lang else language_by_script(self.words)
        self.tokens = SPECIAL_TOKENS + self.words
        self.special_tokens = SpecialTokens()
        # Special tokens are not looked up, so a caption that spells one out gets an ordinary word.
        self._numbers = {self.language.fold(word): n for n, word in enumerate(self.words, start=len(SPECIAL_TOKENS))}

    @classmethod
    def fit(cls, captions: Iterable[Sequence[str]], min_count: int = 5, lang: str | None = None) -> "Vocabulary":
        """Keep the words seen `min_count` times or more, commonest first. Give it training captions only.

        >>> Vocabulary.fit([["straße"], ["straße", "strasse"]], min_count=3, lang="de").words
        ('straße',)
        """
        spellings = Counter(word for caption in captions for word in caption)
        rules = language(lang) if lang else language_by_script(spellings)
        usual: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for word in sorted(spellings, key=lambda w: (-spellings[w], w)):
            counts[usual.setdefault(rules.fold(word), word)] += spellings[word]
        kept = (word for word in counts if counts[word] >= min_count)
        return Vocabulary(sorted(kept, key=lambda w: (-counts[w], w)), rules.code)

    def __len__(self) -> int:
        return len(self.tokens)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and UNKNOWN not in self._encode([word])

    def encode(self, words: Sequence[str], *, drop_unknown: bool = False) -> list[int]:
        """Token numbers between the start and end tokens.

        >>> Vocabulary(["a", "dog"]).encode(["a", "big", "dog"], drop_unknown=True)
        [1, 4, 5, 2]
        """
        return [START, *(n for n in self._encode(words) if n != UNKNOWN or not drop_unknown), END]

    def encode_caption(self, caption: str, cleaning: str = "standard") -> list[int]:
        """The token numbers that a model learns for a caption as it was written. The thesis drops unknown words.

        >>> Vocabulary(["a", "dog"]).encode_caption("A dog!")
        [1, 4, 5, 2]
        """
        return self.encode(readable(caption, cleaning, self.language.code), drop_unknown=cleaning == "thesis")

    def decode(self, numbers: Iterable[int]) -> str:
        """The caption up to the first end token, as its language writes it.

        >>> Vocabulary(["小", "狗"], lang="zh").decode([4, 5, END, 4])
        '小狗'
        """
        return self.spelling.decode(numbers)

    def decode_words(self, numbers: Iterable[int]) -> list[str]:
        """The whole words up to the first end token."""
        return self._word_spelling.words(numbers)

    @cached_property
    def spelling(self) -> Spelling:
        """All that `decode` needs."""
        return self._word_spelling

    def save(self, path: Path) -> None:
        """Write it as JSON, for `load_vocabulary`."""
        store.write_json(path, self.content, indent=None)

    @property
    def content(self) -> Any:
        """All that defines it, as JSON values."""
        return self.words

    @cached_property
    def spaces(self) -> list[int]:
        """The tokens that spell only a space."""
        return [number for number, token in enumerate(self.tokens) if not token.strip(WORD_START)]

    def _encode(self, words: Sequence[str]) -> list[int]:
        return [self._numbers.get(self.language.fold(word), UNKNOWN) for word in words]

    @cached_property
    def _word_spelling(self) -> WordSpelling:
        characters = set() if self.language.spaced else set("".join(self.words))
        return WordSpelling(
            tokens=self.tokens,
            are_subwords=isinstance(self, SubwordVocabulary),
            separator=self.language.separator,
            has_elisions=bool(self.language.elisions),
            unspaced="".join(sorted(filter(is_unspaced, characters))),
        )


class SubwordVocabulary(Vocabulary):
    """Byte-pair encoding (BPE), which spells a rare word from pieces. Its `words` are those pieces.

    A piece that begins a word begins with "▁". In a language without spaces, a piece may hold several characters.
    """

    def __init__(self, pieces: Iterable[str], merges: Iterable[Sequence[str]], lang: str) -> None:
        super().__init__(pieces, lang)
        self.merges = tuple((left, right) for left, right in merges)
        numbers = {piece: n for n, piece in enumerate(self.words, start=len(SPECIAL_TOKENS))}
        if any(piece not in numbers for left, right in self.merges for piece in (left, right, left + right)):
            raise ValueError("A merge names a piece that the vocabulary lacks.")
        # No piece holds a space, so that is a safe name for the unknown token.
        self._model = BPE(numbers | {" ": UNKNOWN}, list(self.merges), unk_token=" ", ignore_merges=True)

    @property
    def content(self) -> Any:
        return {"subwords": self.words, "merges": self.merges}

    def _encode(self, words: Sequence[str]) -> list[int]:
        return [token.id for span in _spans(words, self.language.code) for token in self._model.tokenize(span)]

    def decode_words(self, numbers: Iterable[int]) -> list[str]:
        words = super().decode_words(numbers)
        return words if self.language.spaced else self.language.split(" ".join(words))


class TokenizerVocabulary(Vocabulary):
    """A pretrained decoder's tokens, with the numbers that its tokenizer gives them.

    Captions are not cleaned, so the model learns their capital letters and punctuation.

    Args:
        tokenizer: A `tokenizers.Tokenizer`, such as `Tokenizer.from_file("tokenizer.json")`.
        start: The token that a caption begins with.
        end: The token that ends a caption.
        pad: The token that fills the positions after a caption. By default it is `end`.
        lang: The captions' language.

    Example:
        >>> from tokenizers import Tokenizer, models, pre_tokenizers
        >>> tokenizer = Tokenizer(models.WordLevel({"A": 0, "dog": 1, "</s>": 2, "<s>": 3}))
        >>> tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        >>> vocabulary = TokenizerVocabulary(tokenizer, start="<s>", end="</s>")
        >>> vocabulary.encode_caption("A dog"), vocabulary.decode([0, 1, 2])
        ([3, 0, 1, 2], 'A dog')
    """

    def __init__(self, tokenizer: Tokenizer, *, start: str, end: str, pad: str | None = None, lang: str = "en") -> None:
        self._tokenizer = Tokenizer.from_str(tokenizer.to_str())  # a copy, whose settings may change
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # so that a caption which spells one out stays text
        self._names = {"start": start, "end": end, "pad": pad or end}

        numbers = self._tokenizer.get_vocab()
        for role, name in self._names.items():
            if name not in numbers:
                raise CaplibError(f"{role} is {name!r}, but the tokenizer has no such token. Name one that it has.")
        roles = {role: numbers[name] for role, name in self._names.items()}
        others = [number for number, token in self._tokenizer.get_added_tokens_decoder().items() if token.special]
        self._unknown = numbers.get(getattr(self._tokenizer.model, "unk_token", None))
        if self._unknown is not None:
            others.append(self._unknown)

        self.language = language(lang)
        self.special_tokens = SpecialTokens(**roles, others=tuple(sorted(others)))
        self.tokens = tuple(self._tokenizer.id_to_token(number) or "" for number in range(max(numbers.values()) + 1))
        special = {*roles.values(), *others}
        self.words = tuple(token for number, token in enumerate(self.tokens) if number not in special)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self._unknown not in self._encode([word])

    def encode(self, words: Sequence[str], *, drop_unknown: bool = False) -> list[int]:
        numbers = self._encode(words)
        if drop_unknown:
            numbers = [number for number in numbers if number != self._unknown]
        return [self.special_tokens.start, *numbers, self.special_tokens.end]

    def encode_caption(self, caption: str, cleaning: str = "standard") -> list[int]:
        return self.encode(caption.split())

    @cached_property
    def spelling(self) -> Spelling:
        return TokenizerSpelling(self._tokenizer, self.special_tokens)

    def decode_words(self, numbers: Iterable[int]) -> list[str]:
        return self.language.split(self.decode(numbers))

    @property
    def content(self) -> Any:
        return {"tokenizer": json.loads(self._tokenizer.to_str()), "special_tokens": self._names}

    @cached_property
    def spaces(self) -> list[int]:
        texts = self._tokenizer.decode_batch([[number] for number in range(len(self))], skip_special_tokens=False)
        return [number for number, text in enumerate(texts) if not text.strip()]

    def _encode(self, words: Sequence[str]) -> list[int]:
        return self._tokenizer.encode(" ".join(words), add_special_tokens=False).ids


def fit_vocabulary(
    captions: Iterable[Sequence[str]], config: TextConfig, lang: str, start: Vocabulary | None = None
) -> Vocabulary:
    """The vocabulary of training captions, each a list of words: of whole words, or of `config.subwords` subwords.

    The tokens of `start`, a starting model's vocabulary, keep their numbers, and those that it lacks come after them.
    """
    if config.subwords:
        return _fit_subwords(captions, config, lang, start)
    if isinstance(start, SubwordVocabulary):
        raise CaplibError(
            "The starting model writes subwords, and text.subwords is 0, which means whole words. ",
            Setting("text.subwords", len(start.words), verb="Pass"),
            ", or drop ",
            Option("from"),
            ".",
        )
    fitted = Vocabulary.fit(captions, config.min_count, lang)
    if not fitted.words:
        raise CaplibError(f"No word occurs {config.min_count} times in the training captions. Lower text.min_count.")
    first = Vocabulary(start.words if start else (), lang)
    return Vocabulary([*first.words, *(word for word in fitted.words if word not in first)], lang)


def load_vocabulary(path: Path, lang: str) -> Vocabulary:
    """What `Vocabulary.save` wrote: a list of words, subwords with their merges, or a tokenizer."""
    content = store.read_json(path)
    if isinstance(content, dict) and "tokenizer" in content:
        try:
            tokenizer = Tokenizer.from_str(json.dumps(content["tokenizer"]))
        except Exception as error:  # the library has no class of its own for errors
            raise ValueError(f"{path} holds no valid tokenizer.") from error
        return TokenizerVocabulary(tokenizer, **content["special_tokens"], lang=lang)
    if isinstance(content, dict):
        return SubwordVocabulary(content["subwords"], content["merges"], lang)
    return Vocabulary(content, lang)


def _fit_subwords(
    captions: Iterable[Sequence[str]], config: TextConfig, lang: str, start: Vocabulary | None
) -> SubwordVocabulary:
    """Every character is a piece. Pairs seen `min_count` times are merged, commonest first, until there are enough."""
    tokenizer = Tokenizer(BPE())
    # The trainer's own marker for the start or the end of a word would make it break ties differently in each run.
    trainer = BpeTrainer(vocab_size=config.subwords, min_frequency=config.min_count, show_progress=False)
    tokenizer.train_from_iterator([span for words in captions for span in _spans(words, lang)], trainer)
    model = json.loads(tokenizer.to_str())["model"]
    pieces, merges = sorted(model["vocab"], key=model["vocab"].get), list(map(tuple, model["merges"]))
    if not pieces:
        raise CaplibError("The training captions hold no words. Check the captions file with `caplib inspect`.")
    if len(pieces) > config.subwords:
        raise CaplibError(
            f"text.subwords is {config.subwords:,}, and the training captions have {len(pieces):,} different "
            "characters, each of which needs a token. Raise text.subwords above that."
        )
    if isinstance(start, SubwordVocabulary):
        first, merges = list(start.words), [*start.merges, *merges]
    else:  # each whole word of a starting model is one piece
        first = [span for word in (start.words if start else ()) for span in _spans([word], lang)]
    known = set(first)
    return SubwordVocabulary([*first, *(piece for piece in pieces if piece not in known)], dict.fromkeys(merges), lang)


def _spans(words: Sequence[str], lang: str) -> list[str]:
    """The stretches of text that no subword crosses: each word, or a whole caption that has no spaces."""
    rules = language(lang)
    return [WORD_START + word for word in words] if rules.spaced else [rules.join(words).replace(" ", WORD_START)]
