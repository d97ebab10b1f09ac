"""A decoder whose every probability is known, for the tests of search."""

import numpy as np

V, WORDS, MOST_PHOTOS = 7, (4, 5, 6), 30


class Fake:
    """The next word depends on the photo and on all the words so far, which the state keeps as one number."""

    table = 1.5 * np.random.default_rng(0).normal(size=(MOST_PHOTOS, 101, V)).astype("float32")

    def start(self, photos):
        return photos, np.zeros(len(photos), int)

    def advance(self, tokens, memory, state):
        state = (state * V + tokens[:, 0]) % 101
        return self.table[memory, state][:, None], state, None
