"""A decoder with the encoder's last blocks in front of it, so that both train on the captions."""

import math
from typing import Any

import keras
from keras import ops

from caplib.config import LanguageConfig
from caplib.search import shares_memory, special_tokens_of
from caplib.text.spelling import SpecialTokens

Tensor = Any

_SEARCH_POSITIONS = 12_000  # of photos in the blocks at once. They take far more memory than a small decoder does


class WithEncoderBlocks(keras.Model):
    """It is a decoder too, whose features are the output of the encoder's frozen part."""

    is_large = True  # XLA would compile the blocks again for each length of caption

    def __init__(self, blocks: keras.Model, decoder: keras.Model) -> None:
        super().__init__(name="with_encoder_blocks")
        self.blocks, self.decoder, self.built = blocks, decoder, True
        self.config, self.word_width, self.feature_width = decoder.config, decoder.word_width, blocks.input.shape[-1]
        self.shares_memory = shares_memory(decoder)
        rows = max(1, _SEARCH_POSITIONS // math.prod(blocks.input.shape[1:3]))
        self.search_rows = min(rows, getattr(decoder, "search_rows", rows))

    @property
    def special_tokens(self) -> SpecialTokens:
        return special_tokens_of(self.decoder)

    @special_tokens.setter
    def special_tokens(self, tokens: SpecialTokens) -> None:
        self.decoder.special_tokens = tokens

    def start(self, features: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        return self.decoder.start(self.blocks(features, training=False), training=training)

    def advance(self, tokens: Tensor, memory: Tensor, state: Tensor, training: bool = False) -> Any:
        return self.decoder.advance(tokens, memory, state, training=training)

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        """The blocks see each of the B photos once, however many of the N captions are its."""
        features, tokens = inputs
        features = self.blocks(features, training=False)
        if not isinstance(self.config, LanguageConfig):  # which shares its own work on a photo as well
            features = ops.repeat(features, ops.shape(tokens)[0] // ops.shape(features)[0], axis=0)
        return self.decoder((features, tokens), training=training)


def without_blocks(decoder: keras.Model) -> keras.Model:
    return decoder.decoder if isinstance(decoder, WithEncoderBlocks) else decoder
