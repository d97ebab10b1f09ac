"""CIDEr-D as the reward of self-critical training."""

from collections.abc import Hashable, Sequence

from caplib.metrics.cider import Cider

__all__ = ["CiderReward"]

Words = Sequence[Hashable]


class CiderReward(Cider):
    """`references[n]` holds photo n's captions. They are the training set's, and they give the document frequencies.

    Call it for the captions of one photo. `score` takes those of many photos at once, which is faster.

    >>> reward = CiderReward([["a dog runs on grass".split()], ["the red bus stops".split()]])
    >>> [round(each, 1) for each in reward(0, ["a dog runs on grass".split(), "the red bus".split()])]
    [10.0, 0.0]
    """

    def __call__(self, photo: int, captions: Sequence[Words]) -> list[float]:
        """The score of each of several captions of one photo."""
        return self.score(captions, [photo] * len(captions)).tolist()
