import itertools

import numpy as np
import pytest
from fake_decoder import WORDS, Fake, V
from scipy.special import log_softmax

from caplib.config import MergeConfig, SearchConfig
from caplib.decoders import MergeDecoder
from caplib.inference.captioning import Captioning, token_rules
from caplib.search import beam_search, greedy_search, sample_search
from caplib.text.vocabulary import END, START, UNKNOWN, SubwordVocabulary
from caplib.training.compiled import Compiled

PHOTOS = np.arange(30)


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
    every = [(*words, END) for length in range(1, 4) for words in itertools.product(WORDS, repeat=length)]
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
            odds, allowed = log_softmax(logits[0, 0]), [END] * (step > 0) + [*range(4, 50 * (step < max_words))]
            longer += [(score + odds[w], [*tokens, w], after) for w in allowed]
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


def runs(row, length):
    words = row[row > END].tolist()
    return [tuple(words[n : n + length]) for n in range(len(words) - length + 1)]


@pytest.mark.parametrize("length", [1, 2, 3])
def test_no_repeat_finds_the_best_caption_among_those_without_repeats(length):
    every = [np.array([*words, END]) for count in range(6) for words in itertools.product(WORDS, repeat=count)]
    allowed = [caption for caption in every if len(set(runs(caption, length))) == len(runs(caption, length))]
    config = SearchConfig(beams=400, max_words=5, length_penalty=3, no_repeat=length)
    for photo, row in enumerate(beam_search(Fake(), PHOTOS[:6], config)[0]):
        assert row[row > 0].tolist() == max(allowed, key=lambda c: log_prob(photo, c) / len(c) ** 3).tolist()


class Fixed:
    """Whatever came before: the unknown mark 0.5, and the three words 0.3, 0.15 and 0.05."""

    def start(self, photos):
        return photos, photos

    def advance(self, tokens, memory, state):
        return np.tile(np.log([1e-30, 1e-30, 1e-30, 0.5, 0.3, 0.15, 0.05]), (len(tokens), 1, 1)), state, None


@pytest.mark.parametrize(
    ("temperature", "nucleus", "odds"),
    [(1, 1, [6, 3, 1]), (0.5, 1, [36, 9, 1]), (1, 0.8, [6, 3, 0]), (1, 0.01, [1, 0, 0]), (0.001, 1, [1, 0, 0])],
)
def test_sampling_draws_words_as_often_as_it_should_and_never_a_mark(temperature, nucleus, odds):
    config = SearchConfig(max_words=4, temperature=temperature, nucleus=nucleus)
    tokens = sample_search(Fixed(), PHOTOS, config, np.random.default_rng(0), copies=100)
    counts = np.bincount(tokens[:, :4].ravel(), minlength=V)
    assert (counts > 0).tolist() == [False] * 4 + [each > 0 for each in odds]
    np.testing.assert_allclose(counts[4:] / counts.sum(), np.divide(odds, sum(odds)), atol=0.015)
    assert (tokens[:, 4] == END).all()


def test_cold_samples_of_a_photo_lie_together_and_are_its_greedy_caption():
    tokens = sample_search(Fake(), PHOTOS, SearchConfig(max_words=6, temperature=1e-5), np.random.default_rng(0), 2)
    np.testing.assert_array_equal(tokens, greedy_search(Fake(), PHOTOS, max_words=6).repeat(2, axis=0))


class Silent(Fake):
    """It would rather end at once, and otherwise write the token 4, which is a space."""

    table = Fake.table + np.array([0, 0, 30, 0, 15, 0, 0], "float32")


@pytest.mark.parametrize("search", [{}, {"beams": 1}, {"max_words": 1}, {"no_repeat": 1}, {"temperature": 1}])
def test_no_caption_is_empty(search):
    subwords = SubwordVocabulary(["▁", "a", "b"], [], "en")
    found = Captioning(Silent(), token_rules(subwords), 1).hypotheses(PHOTOS, 2, SearchConfig(**search))
    captions = [[subwords.decode(each.tokens) for each in hypotheses] for hypotheses in found]
    assert len(captions) == len(PHOTOS) and all(some and all(some) for some in captions)
    assert (greedy_search(Silent(), PHOTOS)[:, 0] != END).all()


def test_a_folders_last_photos_need_no_new_shape():
    """Compiling a large decoder for a second shape takes half a gigabyte."""
    shapes = set()

    class Large(Fake):
        search_rows = 21

        def start(self, features):
            shapes.add(features.shape)
            return super().start(features)

    captioning = Captioning(Large(), token_rules(SubwordVocabulary(["▁", "a", "b"], [], "en")))
    search = SearchConfig(beams=3, max_words=4)
    first, last = (list(captioning.hypotheses(PHOTOS[a:b], 1, search, a)) for a, b in ((0, 28), (28, 30)))
    assert (len(first), len(last), shapes) == (28, 2, {(7,)})
