"""Decoders, one to a file. Each has two methods, so that training and search share one forward path:

    start(features)                -> memory, state               features (B, H, W, D)
    advance(tokens, memory, state) -> logits, state, attention    tokens (B, T), logits (B, T, V)

Memory and state are trees of batch-first arrays of fixed size. Training advances by a caption, search by a word.

To add a decoder, add its config to caplib/config/decoders.py, and write the class KindDecoder in KIND.py here. It takes
the arguments of `MergeDecoder`, and keeps `config`, `word_width` and `feature_width` as attributes.

A pretrained decoder brings two more things: its config's `make_vocabulary` gives its tokens, among them the special
ones, and the network's `load_pretrained` sets its starting weights. Batching, search and saving use that vocabulary.
"""

from importlib import import_module
from typing import TYPE_CHECKING, TypeAlias

from caplib.training import devices  # loads Keras, so it comes first

# isort: split
from caplib.config import DecoderConfig
from caplib.decoders.attention import AttentionDecoder
from caplib.decoders.copying import CopyingDecoder
from caplib.decoders.language import LanguageDecoder
from caplib.decoders.merge import MergeDecoder
from caplib.decoders.transformer import TransformerDecoder
from caplib.decoders.with_encoder import WithEncoderBlocks
from caplib.encoders.last_blocks import trained_part
from caplib.encoders.specs import View
from caplib.util.arrays import Floats

if TYPE_CHECKING:
    import keras

__all__ = ["AttentionDecoder", "CopyingDecoder", "LanguageDecoder", "MergeDecoder", "TransformerDecoder"]

Decoder: TypeAlias = "keras.Model"  # with `start` and `advance`


def new_decoder(config: DecoderConfig, word_vectors: Floats, feature_width: int, precision: str = "float32") -> Decoder:
    """An untrained decoder of the config's kind. The kind "two_layer" is `TwoLayerDecoder` in two_layer.py."""
    module = import_module(f"{__name__}.{config.kind}")
    network = getattr(module, f"{config.kind.title().replace('_', '')}Decoder")
    with devices.needing_memory(f"building the {config.kind} decoder", "a smaller decoder"):
        return network(config, word_vectors, feature_width, precision)


def new_decoder_with_blocks(
    config: DecoderConfig, word_vectors: Floats, view: View, precision: str = "float32"
) -> WithEncoderBlocks:
    """An untrained decoder behind the view's last blocks, which have their pretrained weights."""
    with devices.needing_memory("building the encoder's last blocks", "a smaller encoder"):
        blocks = trained_part(view, precision)
    return WithEncoderBlocks(blocks, new_decoder(config, word_vectors, blocks.output.shape[-1], precision))
