"""Building a saved model's decoder in Keras."""

from pathlib import Path

import numpy as np

from caplib.decoders import Decoder, new_decoder, new_decoder_with_blocks
from caplib.decoders.weights_file import read_weights
from caplib.encoders.specs import View
from caplib.folders.model import WEIGHTS, ModelFolder
from caplib.inference.captioning import give_tokens


def read_decoder(saved: ModelFolder, weights: Path | None = None) -> Decoder:
    """`weights` is a copy of the folder's weights file, to read in its place."""
    try:
        blank = np.zeros((len(saved.vocabulary), saved.word_width), "float32")
        if saved.trained_blocks:
            view = View.for_decoder(saved.encoder[0], saved.decoder, saved.trained_blocks)
            decoder = new_decoder_with_blocks(saved.decoder, blank, view)
        else:
            decoder = new_decoder(saved.decoder, blank, saved.feature_width)
        if not saved.untouched:
            read_weights(weights or saved.path / WEIGHTS, decoder)
    except (KeyError, TypeError, ValueError, OSError) as error:
        raise saved.damaged() from error
    give_tokens(decoder, saved.vocabulary, saved.nouns)
    return decoder
