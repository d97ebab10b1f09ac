"""A decoder that brings its own tokenizer and starting weights, from training to a loaded model."""

from dataclasses import replace

import keras
import numpy as np
import pytest
from keras import layers, ops
from seeded_runs import COLOURS, MERGE, PLACES, quarters, stripes
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from caplib import Captioner
from caplib.config import CustomConfig, SearchConfig, SelfCriticalConfig, TextConfig, TrainingConfig
from caplib.data import Corpus
from caplib.errors import CaplibError
from caplib.runs import Run
from caplib.search import greedy_search
from caplib.text.vocabulary import TokenizerVocabulary, load_vocabulary
from caplib.training.batches import CaptionBatches
from caplib.workspace import Workspace

# The numbers 0 to 3, which are special in caplib's own vocabularies, are words here.
TOKENS = ["Red", "Green", "Blue", "at", "the", "top", "bott", "##om", ".", "[UNK]", "</s>", "[PAD]", "<s>", "red"]
EMBEDDINGS = np.eye(len(TOKENS), dtype="float32")


def tokenizer():
    made = Tokenizer(models.WordPiece({token: number for number, token in enumerate(TOKENS)}, unk_token="[UNK]"))
    made.pre_tokenizer, made.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
    made.add_special_tokens(["<s>", "</s>", "[PAD]"])
    return made


class Pretrained(keras.Layer):
    """Its frozen embeddings are all zero unless they are loaded, and it cannot learn a caption without them."""

    def __init__(self, word_vectors, feature_width):
        super().__init__()
        self.words = layers.Embedding(*EMBEDDINGS.shape, embeddings_initializer="zeros", trainable=False)
        self.photo, self.hidden = layers.Dense(32), layers.Dense(32)
        self.next_word = layers.Dense(len(word_vectors))

    @staticmethod
    def make_vocabulary(lang):
        return TokenizerVocabulary(tokenizer(), start="<s>", end="</s>", pad="[PAD]", lang=lang)

    def load_pretrained(self):
        self.words.set_weights([EMBEDDINGS])

    def start(self, features, training=False):
        return self.photo(ops.reshape(features, (-1, 12))), ()

    def advance(self, tokens, memory, state, training=False):
        hidden = ops.relu(self.hidden(self.words(tokens)) + memory[:, None] / 4)
        return self.next_word(hidden), state, None


EXPERIMENT = replace(
    MERGE,
    decoder=CustomConfig(Pretrained, side=2),
    text=TextConfig(),  # its word vectors and its cleaning are not used
    training=TrainingConfig(epochs=25, batch_size=8, learning_rate=0.03),
)


def caption_of(example):
    number = int(example.photo.stem)
    return f"{list(COLOURS)[number % 3].title()} at the {list(PLACES)[number % 2]}."


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    splits = stripes(tmp_path_factory.mktemp("stripes")).splits.values()
    return Corpus(*([replace(example, captions=(caption_of(example),)) for example in split] for split in splits))


def test_it_is_trained_searched_scored_saved_and_loaded(corpus, tmp_path, monkeypatch):
    run = Run(Workspace(name="pretrained"), EXPERIMENT, corpus=corpus)
    wanted, photos = [caption_of(example) for example in corpus.test], [example.photo for example in corpus.test]
    assert list(run.captions("test").values()) == wanted
    assert run.score()["Bleu_4"] == pytest.approx(1)
    run.train().save(tmp_path)

    monkeypatch.delattr(Pretrained, "make_vocabulary")  # the folder holds both the tokenizer and the weights
    monkeypatch.delattr(Pretrained, "load_pretrained")
    loaded = Captioner.load(tmp_path, decoder=Pretrained, encoder=quarters)
    np.testing.assert_array_equal(loaded.decoder.layer.words.get_weights()[0], EMBEDDINGS)
    assert loaded.caption(photos) == loaded.caption(photos, SearchConfig(temperature=0.01)) == wanted
    greedy = greedy_search(loaded.decoder, run.features("test")[:1], max_words=6)
    assert [TOKENS[number] for number in greedy[0]] == ["Red", "at", "the", "top", ".", "</s>", "[PAD]"]


def test_self_critical_training_rewards_its_captions(corpus):
    experiment = replace(EXPERIMENT, name="rewarded", self_critical=SelfCriticalConfig(epochs=1, max_words=7))
    run = Run(Workspace(name="pretrained"), experiment, corpus=corpus)
    (epoch,) = run.score()["training"]["self_critical"]["history"]
    assert epoch["reward"] > 8  # of 10, which a caption gets if it equals its reference
    assert list(run.captions("test").values()) == [caption_of(example) for example in corpus.test]


def test_one_token_may_start_end_and_pad_a_caption(tmp_path):
    TokenizerVocabulary(tokenizer(), start="</s>", end="</s>").save(tmp_path / "vocabulary.json")
    vocabulary = load_vocabulary(tmp_path / "vocabulary.json", "en")
    tokens = vocabulary.encode_caption("Red  bottom.")
    assert tokens == [10, 0, 6, 7, 8, 10]
    assert vocabulary.decode(tokens) == "Red bottom."
    assert vocabulary.special_tokens.forbidden == [9, 11, 12]
    batches = CaptionBatches(np.ones((1, 1, 1, 3)), [[tokens]], 1, pad=vocabulary.special_tokens.pad)
    _, targets, weights = next(batches.epoch(np.random.default_rng(0)))
    assert targets[weights > 0].tolist() == tokens[1:]


def test_a_caption_that_spells_a_special_token_does_not_end_there():
    assert Pretrained.make_vocabulary("en").encode_caption("Red </s> top").count(10) == 1


def test_a_wrong_vocabulary_is_refused_with_its_cause(corpus):
    class Bare(Pretrained):
        make_vocabulary = staticmethod(lambda lang: tokenizer())

    with pytest.raises(CaplibError, match="return TokenizerVocabulary"):
        Run(Workspace(name="pretrained"), replace(EXPERIMENT, decoder=CustomConfig(Bare)), corpus=corpus)
    with pytest.raises(CaplibError, match="end is '<eos>'"):
        TokenizerVocabulary(tokenizer(), start="<s>", end="<eos>")
