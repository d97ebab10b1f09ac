"""Decoders that users write. Lesson 95 takes one from its class to a report."""

import keras
import numpy as np
import pytest
from keras import layers, ops

from caplib.captioner import Captioner
from caplib.config import CustomConfig, Experiment, SearchConfig, override
from caplib.decoders import new_decoder
from caplib.decoders.custom import check_decoder
from caplib.encoders.specs import View, encoder_spec
from caplib.errors import CaplibError
from caplib.text import Vocabulary

VECTORS, WIDTH = np.random.default_rng(0).normal(size=(7, 4)).astype("float32"), 6
RESNET = encoder_spec("resnet18")


def summed(words):
    return ops.cumsum(words, axis=1)


class Bag(keras.Layer):
    def __init__(self, word_vectors, feature_width):
        super().__init__()
        self.words = layers.Embedding(*word_vectors.shape, weights=word_vectors)
        self.photo, self.hidden, self.out = layers.Dense(4), layers.Dense(WIDTH), layers.Dense(len(word_vectors))

    def start(self, features, training=False):
        return (), self.photo(ops.mean(features, axis=(1, 2)))

    def advance(self, tokens, memory, state, training=False):
        read = state[:, None] + summed(self.words(tokens))
        return self.out(self.hidden(read)), read[:, -1], None


class Forgets(Bag):
    def advance(self, tokens, memory, state, training=False):
        return super().advance(tokens, memory, state)[0], state, None


class LastOnly(Bag):
    def advance(self, tokens, memory, state, training=False):
        logits, state, _ = super().advance(tokens, memory, state)
        return logits[:, -1], state, None


class Unsaved(Bag):
    def __init__(self, word_vectors, feature_width):
        super().__init__(word_vectors, feature_width)
        self.words = lambda tokens: ops.take(word_vectors, tokens, axis=0)


@pytest.mark.parametrize(("model", "cause"), [(Forgets, "at word 2"), (LastOnly, "shape"), (Unsaved, "once saved")])
def test_a_decoder_that_would_caption_badly_is_refused_before_training(model, cause):
    with pytest.raises(CaplibError, match=cause):
        check_decoder(CustomConfig(model), VECTORS, 3)


def test_it_is_saved_without_code_and_loaded_with_its_class(tmp_path):
    check_decoder(config := CustomConfig(Bag), VECTORS, 3)
    encoder, features = (RESNET, RESNET.key), VECTORS[:, None, None, :3]
    made = Captioner(new_decoder(config, VECTORS, 3), Vocabulary(["a", "b", "c"]), encoder, SearchConfig(max_words=3))
    made.save(tmp_path)
    loaded = Captioner.load(tmp_path, decoder=Bag)
    tokens = np.ones((7, 2), "int32")
    np.testing.assert_array_equal(loaded.decoder((features, tokens)), made.decoder((features, tokens)))
    assert loaded.caption_features(features) == made.caption_features(features)
    with pytest.raises(CaplibError, match="decoder=Bag"):
        Captioner.load(tmp_path)


def test_its_side_chooses_the_features():
    experiment = Experiment(encoder="resnet18", decoder=CustomConfig(Bag))
    assert View.of(experiment) == View(RESNET)
    assert View.of(override(experiment, {"decoder.side": 3})) == View(RESNET, "maps", 3)
    with pytest.raises(CaplibError, match="start and advance"):
        CustomConfig(layers.Dense)
