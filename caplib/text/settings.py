"""The settings that say how captions become tokens."""

from dataclasses import dataclass

from caplib._fields import Checked, choice, number

CLEANINGS = ("standard", "thesis", "unfolded")


@dataclass(frozen=True, kw_only=True)
class TextConfig(Checked):
    """How captions become tokens.

    `vectors` is "learned", "aravec", "word2vec", "bert", "elmo", or the start of a GloVe file's name in the data
    folder's vectors/.
    """

    cleaning: str = choice("thesis", ("standard", "thesis"))
    min_count: int = number(5, 1)
    vectors: str = "glove.6B.100d"
    subwords: int = number(0, 0, 100_001, omit_default=True)
