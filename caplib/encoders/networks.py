"""What the encoders in Keras share: their input, their new layers, compiling, and taking PyTorch's weights."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers, ops

from caplib import host
from caplib.encoders.encoder import preprocessing_of
from caplib.encoders.specs import EncoderSpec
from caplib.training import devices
from caplib.util import backends
from caplib.util.arrays import Floats, pad_rows

_MANY_PATCHES = 500


class Network(NamedTuple):
    """A Keras graph from pixels to tokens (B, 1 + R, D), with the input of each of its blocks, where it can be cut."""

    pixels: Any
    block_inputs: list[Any]
    tokens: Any


def with_mean(regions: Any) -> Any:
    """Regions (B, R, D) as tokens, with their mean as the summary."""
    regions = ops.cast(regions, "float32")
    return ops.concatenate([ops.mean(regions, axis=1, keepdims=True), regions], axis=1)


def new_layers(width: int) -> list[keras.Layer]:
    return [layers.Dense(width, activation="relu", name=f"fc{n}") for n in (1, 2)]


def inputs(spec: EncoderSpec) -> tuple[Any, Any]:
    """A Keras input for pixels from 0 to 255, and the same pixels standardised."""
    steps = preprocessing_of(spec)
    pixels = keras.Input((steps.side, steps.side, 3), name="pixels")
    mean, deviation = 255 * np.array(steps.mean), 255 * np.array(steps.deviation)
    return pixels, layers.Rescaling((1 / deviation).tolist(), (-mean / deviation).tolist(), name="standardise")(pixels)


def keras_hub_backbone(spec: EncoderSpec, **options: Any) -> keras.Model:
    with backends.hiding_tensorflow():
        import keras_hub  # seconds to import, and other families do without it

        return keras_hub.models.Backbone.from_preset(str(spec.files.download()), **options)


def compiled(model: keras.Model, batch: int, xla: bool = False, in_turn: bool = False) -> Callable[[Any], Floats]:
    """The model, compiled once: a short batch is padded.

    On a CPU, XLA's convolutions are slower than TensorFlow's own, and its attention is faster.
    There, several threads may each run a batch, unless they must go `in_turn`.
    """
    run = model.predict_on_batch
    if devices.backend() == "tensorflow":
        import tensorflow as tf

        run = tf.function(model, autograph=False, jit_compile=xla)
    # JAX frees the model's weights under any other call, PyTorch uses every core, and a GPU's memory is scarce.
    turn = threading.Lock() if in_turn or devices.backend() != "tensorflow" or devices.gpu() else nullcontext()

    def padded(rows: Any, size: int) -> Floats:
        with turn:
            return np.asarray(run(pad_rows(rows, size)))[: len(rows)]

    return in_batches_that_fit(padded, batch)


def compiled_transformer(model: keras.Model, graph: Network) -> tuple[Callable[[Any], Floats], int]:
    """A vision transformer, or its first blocks, compiled. Also gives its batch size.

    Each thread holds its photos' attention weights, whose size grows with the square of the patches. On a CPU, a batch
    of 8 is somewhat faster but takes over 2 GB. With a thousand patches, each photo takes 0.2 GB.
    """
    has_many_patches = graph.block_inputs[0].shape[1] > _MANY_PATCHES
    batch = 64 if devices.gpu() else 1 if has_many_patches else 2
    return compiled(model, batch, xla=True, in_turn=has_many_patches), batch


def in_batches_that_fit(run: Callable[[Any, int], Floats], batch: int) -> Callable[[Any], Floats]:
    """`run` takes rows and the batch size. That is halved whenever the device runs out of memory."""

    def in_batches(rows: Any) -> Floats:
        nonlocal batch
        size = batch
        try:
            return np.concatenate([run(rows[at : at + size], size) for at in range(0, len(rows), size)])
        except Exception as error:
            if not devices.is_out_of_memory(error):
                raise
            if size == 1:
                raise devices.out_of_memory("encoding, even with a batch size of 1", "a smaller encoder") from error
        host.free_memory()  # the error's traceback is a cycle, which holds the failed batch's tensors
        batch = size // 2
        return in_batches(rows)

    return in_batches


def fill(layer: keras.Layer, weight: Floats, bias: Floats) -> None:
    """PyTorch keeps a kernel as (out, in, height, width), and Keras as (height, width, in, out)."""
    kernel = weight.transpose(2, 3, 1, 0) if weight.ndim == 4 else weight.T
    layer.set_weights([kernel.reshape(layer.weights[0].shape), bias.reshape(layer.weights[1].shape)])
