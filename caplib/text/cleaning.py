"""From a caption to its words, for training and for scoring alike, and the settings that choose how."""

from dataclasses import dataclass

from caplib.errors import CaplibError
from caplib.text.languages import language
from caplib.util.fields import Checked, choice, number

__all__ = ["clean"]

CLEANINGS = ("standard", "thesis", "unfolded")


@dataclass(frozen=True, kw_only=True)
class TextConfig(Checked):
    """How captions become tokens.

    `vectors` is "learned", "aravec", "word2vec", "bert", "elmo", or the start of a GloVe file's name in the data
    folder's vectors/. With `subwords` above 0, words are spelled from at most that many pieces.

    >>> TextConfig(cleaning="standard", vectors="learned", subwords=4000).min_count
    5
    """

    cleaning: str = choice("thesis", ("standard", "thesis"))
    min_count: int = number(5, 1)
    vectors: str = "glove.6B.100d"
    subwords: int = number(0, 0, 100_001, omit_default=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.subwords and self.vectors != "learned":
            raise CaplibError(
                f'Subwords need learned vectors, and "{self.vectors}" has vectors for whole words. '
                "Set text.vectors=learned too, or leave text.subwords at 0."
            )


def clean(caption: str, cleaning: str = "standard", lang: str = "en") -> list[str]:
    """A caption's words, as they are scored. `lang` is any ISO 639-1 code.

    "standard" keeps every word: Penn Treebank tokens in English, and folded words in other languages. In a script
    without spaces, each character is a word. "thesis" is the cleaning of the people study, for English. "unfolded"
    leaves Arabic letters as they were written.

    >>> clean("A man's dog isn't here.")
    ['a', 'man', "'s", 'dog', 'is', "n't", 'here']
    >>> clean("¿Un niño en la «Straße»?", lang="es")
    ['un', 'niño', 'en', 'la', 'strasse']
    >>> clean("两只 狗。", lang="zh")
    ['两', '只', '狗']
    """
    rules = language(lang)
    if not rules.spaced:
        caption = "".join(caption.split())
    words = readable(caption, cleaning, lang)
    return rules.folded(words) if rules.cleaning(cleaning).folds else words


def readable(caption: str, cleaning: str, lang: str) -> list[str]:
    """The words that a model learns to write. They keep their spelling, and `Vocabulary` folds them for look-up."""
    rules = language(lang)
    split = rules.cleaning(cleaning).split or rules.split
    return split(caption)
