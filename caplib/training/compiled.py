"""A decoder compiled for search."""

from typing import Any

import keras

from caplib.search import shares_memory
from caplib.util.arrays import Floats, Ints


class Compiled:
    """A Keras decoder whose two methods take and give NumPy arrays, and compile once for each batch size."""

    def __init__(self, decoder: keras.Model) -> None:
        self.shares_memory = shares_memory(decoder)
        self._start = _Method(decoder, lambda features: decoder.start(features))
        self._advance = _Method(decoder, lambda inputs: decoder.advance(*inputs)[:2])

    def start(self, features: Floats) -> Any:
        return self._start.predict_on_batch(features)

    def advance(self, tokens: Ints, memory: Any, state: Any) -> tuple[Floats, Any, None]:
        logits, state = self._advance.predict_on_batch((tokens, memory, state))
        return logits, state, None


class _Method(keras.Model):
    """Keras compiles only a model's `call`, so each method gets a model of its own."""

    def __init__(self, decoder: keras.Model, method: Any) -> None:
        super().__init__(name="method")
        self.decoder, self.method, self.built = decoder, method, True

    def call(self, inputs: Any) -> Any:
        return self.method(inputs)
