"""Tracing a model's networks in Keras, and writing their graphs."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from caplib import store
from caplib.captioner import Captioner
from caplib.encoders.loading import load_encoder
from caplib.encoders.tokens import TokenEncoder
from caplib.folders.model import ModelFolder
from caplib.quick.graphs import read_graph, write_graph


def write_encoder(folder: Path, model: ModelFolder) -> None:
    encoder = load_encoder(*model.encoder)
    assert isinstance(encoder, TokenEncoder) and encoder.network is not None
    network, shape = encoder.network, (encoder.batch, *encoder.stand_in.shape)
    write_graph(folder / "trunk", lambda pixels: [network(pixels)], [tf.TensorSpec(shape)], xla=True)
    read_graph(folder / "trunk")(np.zeros(shape, "float32"))  # XLA compiles it, and writes that into the folder
    store.finish(folder, fingerprint=folder.name, batch=encoder.batch)


def write_decoder(folder: Path, model: ModelFolder) -> None:
    """Memory and state become flat lists of arrays, with any number of rows."""
    decoder = Captioner.load(model.path).decoder
    features = np.zeros((1, 1, 1 + decoder.config.side**2, decoder.feature_width), "float32")
    memory, state = example = decoder.start(features)

    def start(features: Any) -> list[Any]:
        return tf.nest.flatten(decoder.start(features))

    def advance(tokens: Any, *arrays: Any) -> list[Any]:
        return tf.nest.flatten(decoder.advance(tokens, *tf.nest.pack_sequence_as(example, arrays))[:2])

    write_graph(folder / "start", start, _any_rows(features))
    write_graph(folder / "advance", advance, _any_rows([np.zeros((1, 1), "int32"), memory, state]))
    store.finish(folder, fingerprint=folder.name, memory_arrays=len(tf.nest.flatten(memory)))


def _any_rows(arrays: Any) -> list[tf.TensorSpec]:
    return [tf.TensorSpec((None, *array.shape[1:]), array.dtype) for array in tf.nest.flatten(arrays)]
