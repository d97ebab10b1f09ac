import itertools

import numpy as np
import pytest
from scipy.special import log_softmax

from caplib.config import MergeConfig, SearchConfig
from caplib.decoders import MergeDecoder
from caplib.search import Compiled, beam_search, greedy_search
from caplib.text.vocabulary import END, START, UNKNOWN

V, WORDS, PHOTOS = 7, (4, 5, 6), np.arange(30)


class Fake:
    """The next word depends on the photo and on all the words so far, which the state keeps as one number."""

    table = 1.5 * np.random.default_rng(0).normal(size=(len(PHOTOS), 101, V)).astype("float32")

    def start(self, photos):
        return photos, np.zeros(len(photos), int)

    def advance(self, tokens, memory, state):
        state = (state * V + tokens[:, 0]) % 101
        return self.table[memory, state][:, None], state, None


def log_prob(photo, tokens):
    (memory, state), total = Fake().start(np.array([photo])), 0.0
    for previous, word in itertools.pairwise([START, *tokens]):
        logits, state, _ = Fake().advance(np.array([[previous]]), memory, state)
        total += log_softmax(logits[0, 0])[word]
    return total


def test_beam_1_equals_greedy():
    tokens, _ = beam_search(Fake(), PHOTOS, SearchConfig(beams=1, max_words=6))
    np.testing.assert_array_equal(tokens, greedy_search(Fake(), PHOTOS, max_words=6))


@pytest.mark.parametrize("penalty", [0, 0.7, 2])
def test_a_wide_beam_finds_the_exhaustive_best(penalty):
    every = [(*words, END) for length in range(4) for words in itertools.product(WORDS, repeat=length)]
    tokens, scores = beam_search(Fake(), PHOTOS, SearchConfig(beams=40, max_words=3, length_penalty=penalty))
    for photo in PHOTOS:
        score, best = max((log_prob(photo, caption) / len(caption) ** penalty, caption) for caption in every)
        assert tuple(tokens[photo][tokens[photo] > 0]) == best
        assert scores[photo] == pytest.approx(score, abs=1e-5)
    assert (tokens != greedy_search(Fake(), PHOTOS, max_words=3)).any()


@pytest.mark.parametrize("penalty", [0, 1])
def test_a_photo_gets_the_same_caption_alone_as_in_a_batch(penalty):
    config = SearchConfig(max_words=8, length_penalty=penalty)
    together, _ = beam_search(Fake(), PHOTOS, config)
    np.testing.assert_array_equal(together, [beam_search(Fake(), np.array([p]), config)[0][0] for p in PHOTOS])
    assert not np.isin(together, [UNKNOWN, START]).any()


class Wordy(Fake):
    table = 3 * np.random.default_rng(1).normal(size=(len(PHOTOS), 101, 50)).astype("float32")


def textbook_beam_search(photo, beams, max_words):
    open_beams, ended = [(0.0, [START], np.zeros(1, int))], []
    for step in range(max_words + 1):
        longer = []
        for score, tokens, state in open_beams:
            logits, after, _ = Wordy().advance(np.array([tokens[-1:]]), np.array([photo]), state)
            odds = log_softmax(logits[0, 0])
            longer += [(score + odds[w], [*tokens, w], after) for w in [END, *range(4, 50 * (step < max_words))]]
        kept = sorted(longer, key=lambda beam: -beam[0])[:beams]
        ended += [(score, tokens[1:]) for score, tokens, _ in kept if tokens[-1] == END]
        open_beams = [beam for beam in kept if beam[1][-1] != END]
    return max(ended)[1]


@pytest.mark.parametrize("beams", [2, 5, 25])
def test_the_shortcuts_find_what_the_textbook_search_finds(beams):
    tokens, _ = beam_search(Wordy(), PHOTOS, SearchConfig(beams=beams, max_words=5))
    assert [row[row > 0].tolist() for row in tokens] == [textbook_beam_search(photo, beams, 5) for photo in PHOTOS]


def test_the_compiled_decoder_says_what_the_plain_one_says():
    rng = np.random.default_rng(0)
    decoder = MergeDecoder(MergeConfig(width=16), rng.normal(size=(30, 8)).astype("float32"), 5)
    decoder.set_weights([4 * weights for weights in decoder.get_weights()])
    features, config = rng.normal(size=(9, 1, 1, 5)).astype("float32"), SearchConfig(max_words=6, length_penalty=1)
    fast, slow = beam_search(Compiled(decoder), features, config), beam_search(decoder, features, config)
    np.testing.assert_array_equal(fast[0], slow[0])
    np.testing.assert_allclose(fast[1], slow[1], atol=1e-4)
