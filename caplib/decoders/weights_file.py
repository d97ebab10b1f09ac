"""A decoder's weights in an HDF5 file.

Keras names a file's arrays after a model's attributes and classes, so renaming a layer would make saved models
unreadable. The names of format 1 are therefore fixed here, with the layer that each belongs to. A decoder that is not
listed, such as a user's own, is saved under Keras's names.
"""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np
from keras import layers

from caplib import store
from caplib.decoders.attention import AttentionDecoder
from caplib.decoders.copying import CopyingDecoder
from caplib.decoders.language import LanguageDecoder
from caplib.decoders.merge import MergeDecoder
from caplib.decoders.transformer import TransformerDecoder
from caplib.decoders.with_encoder import WithEncoderBlocks
from caplib.training.checkpoint import learned

# Each array's name in the file, and the variables that lie side by side in it.
Layout = dict[str, Sequence[keras.Variable]]


def write_weights(path: Path, decoder: keras.Model) -> None:
    if type(decoder) not in _LAYOUTS:
        store.write_weights(path, decoder)
        return
    content = io.BytesIO()  # HDF5 crashes when the disk fills
    with h5py.File(content, "w") as file:
        for name, variables in _layout(decoder).items():
            file[name] = np.concatenate([variable.numpy() for variable in variables], axis=-1)
    store.write_bytes(path, content.getvalue())


def read_weights(path: Path, decoder: keras.Model) -> None:
    """Raises ValueError or OSError if the file does not hold exactly this decoder's weights."""
    if type(decoder) not in _LAYOUTS:
        decoder.load_weights(path)
        return
    layout = _layout(decoder)
    wanted = {name: (*some[0].shape[:-1], len(some) * some[0].shape[-1]) for name, some in layout.items()}
    with h5py.File(path, "r") as file:
        if _shapes(file) != wanted:
            raise ValueError(f"The arrays in {path} do not fit the decoder.")
        for name, variables in layout.items():
            for variable, part in zip(variables, np.split(file[name][()], len(variables), axis=-1), strict=True):
                variable.assign(part)


def _shapes(file: h5py.File) -> dict[str, tuple[int, ...]]:
    """The arrays that the file itself holds. HDF5 can also point into other files, and those are never read."""
    names: list[str] = []
    file.visit(names.append)  # follows no link
    arrays = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
    held = {name: array for name, array in arrays.items() if not array.external and not array.is_virtual}
    return {name: array.shape for name, array in held.items() if array.dtype.itemsize <= 8}  # one number each


def _layout(decoder: keras.Model) -> Layout:
    layout = _LAYOUTS[type(decoder)](decoder)
    placed = {id(variable) for variables in layout.values() for variable in variables}
    added = [variable for variable in learned(decoder.weights) if id(variable) not in placed]  # by a student's edit
    return layout | {f"added/{number}": [variable] for number, variable in enumerate(added)}


def _merge(decoder: MergeDecoder) -> Layout:
    return {
        **_group("layers/dense", decoder.photo),
        **_group("layers/embedding", decoder.words),
        **_group("layers/lstm/cell", decoder.lstm),
        **_group("layers/dense_1", decoder.mix),
        **_group("layers/mixed_dense", decoder.next_word),
    }


def _attention(decoder: AttentionDecoder) -> Layout:
    layout = {
        **_group("first_state", decoder.first_state),
        **_group("layers/embedding", decoder.words),
        **_group("asking/cell", decoder.query_lstm),
        **_group("keys", decoder.keys),
        **_group("layers/dense_2", decoder.query),
        **_group("layers/dense_3", decoder.score),
        **_group("answering/cell", decoder.output_lstm),
        **_group("layers/mixed_dense", decoder.next_word),
    }
    for name, kind in {
        "dense": layers.Dense,
        "mixed_conv": layers.Conv2D,
        "layer_norm": layers.LayerNormalization,
    }.items():
        for number, layer in enumerate(each for each in decoder.shared.layers if isinstance(each, kind)):
            layout |= _group(_numbered(f"layers/functional/layers/{name}", number), layer)
    return layout


def _transformer(decoder: TransformerDecoder) -> Layout:
    layout: Layout = {
        "vars/0": [decoder.region_positions],
        "vars/1": [decoder.word_bias],
        **_group("layers/mixed_dense", decoder.photo),
        **_group("layers/layer_norm", decoder.photo_norm),
        **_group("layers/embedding", decoder.words),
        **_group("layers/dense", decoder.widen),
        **_group("last_norm", decoder.last_norm),
        **_group("layers/dense_1", decoder.narrow),
    }
    for number, block in enumerate(decoder.blocks):
        name, words, photo = _numbered("blocks/__block", number), block.self_attention, block.cross_attention
        layout |= {
            **_group(f"{name}/norms/layer_norm", block.self_norm),
            **_group(f"{name}/own", words.query, words.key, words.value),
            **_group(f"{name}/from_words", words.projection),
            **_group(f"{name}/norms/layer_norm_1", block.cross_norm),
            **_group(f"{name}/query", photo.query),
            **_group(f"{name}/photo", photo.key, photo.value),
            **_group(f"{name}/from_photo", photo.projection),
            **_group(f"{name}/norms/layer_norm_2", block.feed_norm),
            **_group(f"{name}/up", block.feed_forward.up),
            **_group(f"{name}/down", block.feed_forward.down),
        }
    return layout


def _copying(decoder: CopyingDecoder) -> Layout:
    layout = _transformer(decoder.transformer)
    for name in ("meaning", "score", "noun_norm", "as_word", "as_key"):
        layout |= _group(f"nouns/{name}", getattr(decoder, name))
    return layout


def _language(decoder: LanguageDecoder) -> Layout:
    """Only the adapter. The names of the projections are those of transformers."""
    layout = _group("connector", decoder.connector) if decoder.connector else {}
    for number, block in enumerate(decoder.blocks):
        attention, feed_forward = block.attention, block.feed_forward
        projections = {"q": attention.query, "k": attention.key, "v": attention.value, "o": attention.projection}
        projections |= {"gate": feed_forward.gate, "up": feed_forward.up, "down": feed_forward.down}
        for name, layer in projections.items():
            layout[f"layers/{number}/{name}_proj/lora_down"] = [layer.down]
            layout[f"layers/{number}/{name}_proj/lora_up"] = [layer.up]
    return layout


def _with_encoder_blocks(model: WithEncoderBlocks) -> Layout:
    layout = _layout(model.decoder) if type(model.decoder) in _LAYOUTS else {}
    return layout | {f"encoder/{number}": [weight] for number, weight in enumerate(model.blocks.trainable_weights)}


def _group(name: str, *members: keras.Layer) -> Layout:
    """The arrays of one layer, or of several whose kernels share an array, and whose biases share another."""
    together = zip(*(layer.weights for layer in members), strict=True)
    return {f"{name}/vars/{number}": variables for number, variables in enumerate(together)}


def _numbered(name: str, number: int) -> str:
    return f"{name}_{number}" if number else name


_LAYOUTS: dict[type, Callable[[Any], Layout]] = {
    MergeDecoder: _merge,
    AttentionDecoder: _attention,
    TransformerDecoder: _transformer,
    CopyingDecoder: _copying,
    LanguageDecoder: _language,
    WithEncoderBlocks: _with_encoder_blocks,
}
