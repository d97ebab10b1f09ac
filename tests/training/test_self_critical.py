import keras
import made_up
import numpy as np
import pytest
from pycocoevalcap.cider.cider import Cider

from caplib.config import MergeConfig, SearchConfig, SelfCriticalConfig, TextConfig
from caplib.decoders import MergeDecoder
from caplib.evaluation.objects import claims
from caplib.search import greedy_search, sample_search
from caplib.text import Vocabulary
from caplib.text.vocabulary import END, PAD, START, UNKNOWN, fit_vocabulary
from caplib.training.reward import CiderReward
from caplib.training.self_critical import AsSampled, SampledBatches, advantages, fit_self_critical

ANSWERS = ["dog runs", "cat sits", "bird flies", "fish swims"]
VOCABULARY = Vocabulary(" ".join(ANSWERS).split())
FEATURES = 3 * np.eye(4, dtype="float32").reshape(4, 1, 1, 4).repeat(8, axis=0)


def test_the_reward_is_pycocoevalcaps_cider():
    known = made_up.references()
    said = made_up.captions(known, 0.7) | {0: f"{known[0][0]} {known[0][0]}", 1: "unheard of"}
    official = Cider().compute_score(known, {n: [caption] for n, caption in said.items()})[1]
    reward = CiderReward([[caption.split() for caption in some] for some in known.values()])
    np.testing.assert_allclose([reward(n, [said[n].split()])[0] for n in known], official, atol=1e-9)


def test_a_sample_is_judged_against_its_photos_other_samples():
    np.testing.assert_allclose(advantages(np.array([[1.0, 2, 6], [5, 5, 5]])), [[-3, -1.5, 4.5], [0, 0, 0]])


def sampled(epochs):
    keras.utils.set_random_seed(0)
    vectors = np.random.default_rng(0).normal(size=(len(VOCABULARY), 8)).astype("float32")
    decoder = MergeDecoder(MergeConfig(width=32, word_dropout=0), vectors, 4)
    config = SelfCriticalConfig(
        epochs=epochs, batch_size=6, samples=32, temperature=1, max_words=3, learning_rate=0.003
    )
    references = [[answer.split()] for answer in ANSWERS for _ in range(8)]
    return decoder, SampledBatches(decoder, VOCABULARY, FEATURES, references, config)


def test_a_repeated_content_word_or_an_unsupported_claim_costs_its_penalty():
    vocabulary = Vocabulary("a the dog cat runs dogs sits".split(), "en")
    decoder = MergeDecoder(MergeConfig(width=8), np.ones((len(vocabulary), 8)), 4)
    captions = ["a dog runs", "the the dog", "dog dog runs", "a cat runs", "the dogs sits"]
    said = np.array([vocabulary.encode(caption.split())[1:] for caption in captions])

    def rewards(**penalties):
        config, references = SelfCriticalConfig(samples=5, **penalties), [[["a", "dog", "runs"]], [["cat"]]]
        return SampledBatches(decoder, vocabulary, FEATURES, references, config, claims=claims).scored(
            np.array([0]), said
        )[0]

    np.testing.assert_allclose(rewards() - rewards(repeat_penalty=0.3, unsupported_penalty=0.1), [0, 0, 0.3, 0.1, 0])


def test_stopping_where_a_reference_stops_earns_reward():
    _, batches = sampled(1)
    said = [VOCABULARY.encode(words)[1:] + [0] * (2 - len(words)) for words in (["runs"], ["dog"])]
    stopped, cut_short = batches.scored(np.array([0]), np.array(said * 16))[0, :2]
    assert stopped > 1.5 * cut_short > 0  # they differ in nothing else


@pytest.mark.parametrize(
    ("lang", "captions"),
    [("de", ["große hunde laufen", "katzen sitzen"]), ("zh", ["两 只 狗 跑", "猫 在 睡 觉"])],
)
def test_subwords_earn_the_reward_of_their_whole_words(lang, captions):
    known = [caption.split() for caption in captions]
    rewards, lengths = [], []
    for subwords in (0, 20):
        vocabulary = fit_vocabulary(known, TextConfig(min_count=1, vectors="learned", subwords=subwords), lang)
        decoder = MergeDecoder(MergeConfig(width=4), np.zeros((len(vocabulary), 4), "float32"), 4)
        batches = SampledBatches(decoder, vocabulary, FEATURES, [[k] for k in known], SelfCriticalConfig(samples=2))
        said = [vocabulary.encode(words)[1:] for words in (known[0], known[0][1:])]
        rewards.append(batches.scored(np.array([0]), np.array([row + [PAD] * (30 - len(row)) for row in said]))[0])
        lengths.append(len(said[0]))
    assert lengths[0] != lengths[1] and rewards[0][0] > rewards[0][1] > 0
    np.testing.assert_allclose(*rewards)


def test_the_loss_has_the_probabilities_that_words_are_drawn_with():
    decoder, _ = sampled(1)
    weights = decoder.get_weights()
    weights[-1][[UNKNOWN, END]] = 5, 1.5  # the bias: a word that is never drawn is the likeliest
    decoder.set_weights(weights)
    drawn = sample_search(decoder, FEATURES[:1], SearchConfig(temperature=0.5), np.random.default_rng(0), 4000)[:, 0]
    logits = AsSampled(decoder, 0.5)((FEATURES[:1], np.array([[START]])))
    shares = np.bincount(drawn, minlength=len(VOCABULARY)) / len(drawn)
    np.testing.assert_allclose(keras.ops.softmax(logits[0, 0]), shares, atol=0.03)


def test_an_end_token_that_was_forced_is_not_trained_on():
    _, batches = sampled(1)
    _, targets, weights = next(batches.epoch(np.random.default_rng(0)))
    assert (targets[:, 3] == END).any() and weights[:, 2].any() and not weights[:, 3:].any()


def test_reward_alone_teaches_the_known_answer_and_a_stopped_run_resumes_exactly(tmp_path):
    def train(folder, epochs):
        decoder, batches = sampled(epochs)
        options = {"label": "test", "logs": folder / "logs", "seed": 0}
        return decoder, fit_self_critical(decoder, batches, lambda: np.mean(batches.rewards), folder, **options)

    decoder, history = train(tmp_path / "whole", 30)
    assert history["reward"].iloc[-1] > 3 * history["reward"].iloc[0]
    said = [VOCABULARY.decode(row) for row in greedy_search(decoder, FEATURES[::8], 3)]
    # The last word alone earns part of the reward, and training may settle there.
    assert [caption.split()[-1] for caption in said] == [answer.split()[-1] for answer in ANSWERS]
    train(tmp_path / "stopped", 2)
    assert train(tmp_path / "stopped", 4)[1]["reward"].tolist() == pytest.approx(history["reward"][:4].tolist())


def test_a_claim_is_a_kind_of_object_or_a_gender_whatever_its_word():
    assert claims("a boy on a bike near a fence".split()) == claims("men ride bicycles".split())
    assert claims("a lady with a hot dog".split()) == {"person", "female", "hot dog"}
