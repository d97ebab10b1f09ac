"""The pieces that the encoders in Keras share."""

import threading
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers

from caplib.encoders.encoder import preprocessing_of
from caplib.encoders.specs import EncoderSpec
from caplib.training import devices
from caplib.util.arrays import Floats, pad_rows


def new_layers(width: int) -> list[keras.Layer]:
    return [layers.Dense(width, activation="relu", name=f"fc{n}") for n in (1, 2)]


def inputs(spec: EncoderSpec) -> tuple[Any, Any]:
    """A Keras input for pixels from 0 to 255, and the same pixels standardised."""
    steps = preprocessing_of(spec)
    pixels = keras.Input((steps.side, steps.side, 3), name="pixels")
    mean, deviation = 255 * np.array(steps.mean), 255 * np.array(steps.deviation)
    return pixels, layers.Rescaling((1 / deviation).tolist(), (-mean / deviation).tolist(), name="standardise")(pixels)


def compiled(model: keras.Model, batch: int, xla: bool = False) -> Callable[[Any], Floats]:
    """The model, compiled once: a short batch is padded.

    On a CPU, XLA's convolutions are slower than TensorFlow's own, and its attention is faster.
    """
    if devices.on_jax():
        turn = threading.Lock()  # each call hands the model's weights to JAX, which frees them under any other call

        def run(rows: Any) -> Any:
            with turn:
                return model.predict_on_batch(rows)
    else:
        import tensorflow as tf

        run = tf.function(model, autograph=False, jit_compile=xla)
    return lambda rows: np.asarray(run(pad_rows(rows, batch)))[: len(rows)]
