"""The best n captions, on a fake model that is small enough to score every caption."""

import itertools

import numpy as np
import pytest
from fake_decoder import WORDS, Fake, V
from scipy.special import log_softmax

from caplib.config import SearchConfig
from caplib.errors import CaplibError
from caplib.search import TokenRules, beam_hypotheses, beam_search, sample_search, sampled_hypotheses
from caplib.text.vocabulary import END, PAD, START, SpecialTokens

PHOTOS = np.arange(12)
EVERY = [(*words, END) for length in range(1, 4) for words in itertools.product(WORDS, repeat=length)]


def log_prob(photo, tokens):
    state, total = 0, 0.0
    for previous, word in itertools.pairwise([START, *tokens]):
        state = (state * V + previous) % 101
        total += log_softmax(Fake.table[photo, state])[word]
    return total


def said(hypotheses):
    return [tuple(each.tokens[each.tokens != PAD].tolist()) for each in hypotheses]


def ranked(photo, penalty=0):
    return sorted(EVERY, key=lambda caption: -log_prob(photo, caption) / len(caption) ** penalty)


@pytest.mark.parametrize("penalty", [0, 0.7, 2])
@pytest.mark.parametrize(("beams", "n"), [(40, 1), (40, 6), (2, 40), (2, 60)])
def test_a_wide_search_gives_the_exhaustive_best_with_their_log_probabilities(beams, n, penalty):
    found = beam_hypotheses(Fake(), PHOTOS, SearchConfig(beams=beams, max_words=3, length_penalty=penalty), n)
    for photo, hypotheses in enumerate(found):
        wanted = ranked(photo, penalty)[:n]  # there are only 39
        assert said(hypotheses) == wanted
        totals = [each.log_probability for each in hypotheses]
        assert totals == pytest.approx([log_prob(photo, caption) for caption in wanted], abs=1e-5)


@pytest.mark.parametrize("penalty", [0, 1])
def test_with_no_more_captions_than_beams_the_first_is_the_usual_one(penalty):
    config = SearchConfig(beams=4, max_words=8, length_penalty=penalty)
    found = beam_hypotheses(Fake(), PHOTOS, config, 4)
    np.testing.assert_array_equal([some[0].tokens for some in found], beam_search(Fake(), PHOTOS, config)[0])
    assert all(len(set(said(some))) == 4 for some in found)


def test_of_token_sequences_that_spell_the_same_caption_only_the_best_is_given():
    def spell(tokens):
        return "".join({4: "a", 5: "b", 6: "ab"}.get(token, "") for token in tokens)

    rules = TokenRules(SpecialTokens(), spell=spell)
    for photo, hypotheses in enumerate(beam_hypotheses(Fake(), PHOTOS, SearchConfig(beams=40, max_words=3), 20, rules)):
        best = {}
        for caption in ranked(photo):
            best.setdefault(spell(caption), caption)
        assert said(hypotheses) == list(best.values())[:20]


@pytest.mark.parametrize("n", [1, 8])
def test_sampling_gives_its_distinct_draws_likeliest_first_with_the_decoders_own_probabilities(n):
    config = SearchConfig(max_words=3, temperature=0.6, nucleus=0.9)
    drawn = sample_search(Fake(), PHOTOS, config, np.random.default_rng(0), n).reshape(len(PHOTOS), n, -1)
    for photo, hypotheses in enumerate(sampled_hypotheses(Fake(), PHOTOS, config, np.random.default_rng(0), n)):
        distinct = {tuple(row[row != PAD].tolist()) for row in drawn[photo]}
        assert said(hypotheses) == [caption for caption in ranked(photo) if caption in distinct]
        totals = [each.log_probability for each in hypotheses]
        assert totals == pytest.approx([log_prob(photo, caption) for caption in said(hypotheses)], abs=1e-5)


def test_a_decoder_that_has_diverged_is_refused():
    (broken := Fake()).table = np.full_like(Fake.table, np.nan)
    with pytest.raises(CaplibError, match="not finite"):
        beam_search(broken, PHOTOS, SearchConfig())
