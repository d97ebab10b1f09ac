"""Decoders, one to a file. Each has two methods, so that training and search share one forward path:

    start(features)                -> memory, state               features (B, H, W, D)
    advance(tokens, memory, state) -> logits, state, attention    tokens (B, T), logits (B, T, V)

Memory and state are trees of batch-first arrays of fixed size. Training advances by a caption, search by a word.
"""

import caplib.training.devices  # noqa: F401  (loads Keras)
from caplib.decoders.attention import AttentionDecoder
from caplib.decoders.merge import MergeDecoder
from caplib.decoders.transformer import TransformerDecoder

__all__ = ["AttentionDecoder", "MergeDecoder", "TransformerDecoder"]
