"""The settings that say how captions become tokens."""

from dataclasses import dataclass

from caplib.errors import CaplibError
from caplib.util.fields import Checked, choice, number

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
