"""Which of a photo's captions are typical: those that say what its other captions say too.

A model that learns from these alone says what most people would mention. It is not taught the detail that one person
noticed or guessed, which it would later invent.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from caplib.metrics.cider import Cider
from caplib.metrics.ngrams import Sentence


def most_typical(captions: Sequence[Sequence[Sentence]], count: int) -> list[list[int]]:
    """For each photo, the positions of the `count` captions with the highest CIDEr against all of its captions.

    >>> dog = ["my neighbour's new pet", "a dog runs on grass", "a brown dog runs outside"]
    >>> most_typical([dog, ["the red bus stops here"]], 2)
    [[1, 2], [0]]
    """
    sizes = [len(some) for some in captions]
    photos = np.arange(len(captions)).repeat(sizes).tolist()
    scores = Cider(captions).score(list(chain.from_iterable(captions)), photos)
    by_photo = np.split(scores.round(6), np.cumsum(sizes)[:-1])  # rounded, so that of equals the first is kept
    return [sorted(np.argsort(-some, kind="stable")[:count].tolist()) for some in by_photo]
