"""A decoder that a user wrote, made to fit the library, and the checks that it must pass before it trains."""

from typing import Any

import keras
import numpy as np
from keras import ops

from caplib.config import CustomConfig
from caplib.errors import CaplibError
from caplib.util.arrays import Floats

Tensor = Any


class CustomDecoder(keras.Model):
    """The arguments are `MergeDecoder`'s. The user's layer chooses its own number formats."""

    def __init__(self, config: CustomConfig, word_vectors: Floats, feature_width: int, precision: str = "") -> None:
        super().__init__(name="custom")
        self.config, self.feature_width, self.word_width = config, feature_width, word_vectors.shape[1]
        layer_class = vars(config)["model"]  # it is no field, since a manifest holds no code
        self.layer = layer_class(word_vectors, feature_width)
        if not isinstance(self.layer, keras.Layer):
            raise CaplibError(f"{config.name} is not a Keras layer, so it cannot train. Derive it from keras.Layer.")
        self.layer.built = True
        self.advance(_tokens(len(word_vectors)), *self.start(_features(config, feature_width)))  # makes the weights
        self.built = True

    def load_pretrained(self) -> None:
        if hasattr(self.layer, "load_pretrained"):
            self.layer.load_pretrained()

    def start(self, features: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        return self.layer.start(ops.convert_to_tensor(features), training=training)

    def advance(self, tokens: Tensor, memory: Tensor, state: Tensor, training: bool = False) -> Any:
        return self.layer.advance(ops.convert_to_tensor(tokens), memory, state, training=training)

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        features, tokens = inputs
        return self.advance(tokens, *self.start(features, training), training)[0]


def check_decoder(config: CustomConfig, word_vectors: Floats, feature_width: int) -> None:
    """Refuse a decoder that would train well and then caption badly."""
    decoder, blank = (
        CustomDecoder(config, each, feature_width) for each in (word_vectors, np.zeros_like(word_vectors))
    )
    features, tokens = _features(config, feature_width), _tokens(len(word_vectors))
    whole, wanted = ops.convert_to_numpy(decoder.call((features, tokens))), (*tokens.shape, len(word_vectors))
    if whole.shape != wanted:
        raise CaplibError(f"{config.name}.advance gives logits of shape {whole.shape}, and not (B, T, V) = {wanted}.")
    memory, state = decoder.start(features)
    for position in range(tokens.shape[1]):
        logits, state, _ = decoder.advance(tokens[:, position : position + 1], memory, state)
        if not np.allclose(ops.convert_to_numpy(logits)[:, 0], whole[:, position], atol=1e-3):
            raise CaplibError(
                f"{config.name} gives different logits word by word than for a whole caption, at word {position + 1}. "
                "`advance` must go on from the state that it is given, return the new one, and never read ahead."
            )
    blank.set_weights(decoder.get_weights())
    if not np.allclose(ops.convert_to_numpy(blank.call((features, tokens))), whole, atol=1e-3):
        raise CaplibError(
            f"{config.name} depends on more than its weights, so it would not be the same once saved. Keep the word "
            "vectors in a layer, as in Embedding(*word_vectors.shape, weights=word_vectors)."
        )


def _features(config: CustomConfig, width: int) -> Floats:
    side = config.side or 1
    return np.random.default_rng(0).normal(size=(2, side, side, width)).astype("float32")


def _tokens(count: int) -> Tensor:
    return np.random.default_rng(0).integers(1, count, (2, 5), "int32")
