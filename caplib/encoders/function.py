"""A user's function from pixels to features."""

import threading

from caplib.encoders.custom import UserFunction, maps_of
from caplib.encoders.encoder import Encoder, preprocessing_of
from caplib.encoders.specs import EncoderSpec
from caplib.encoders.tokens import TokenEncoder, tokens_of
from caplib.errors import CaplibError
from caplib.util.arrays import Floats, Pixels


def build(spec: EncoderSpec, precision: str) -> Encoder:
    known, one_at_a_time = spec.source, threading.Lock()  # the function need not be safe in threads
    assert isinstance(known, UserFunction)

    def trunk(pixels: Pixels) -> Floats:
        with one_at_a_time:
            maps = maps_of(known.encoder, pixels.copy())
        if maps.shape[1:] != known.shape:
            raise CaplibError(
                f"The encoder {spec.name} gave features of the shape {known.shape} for one photo and {maps.shape[1:]} "
                "for another. Return the same shape for all."
            )
        return tokens_of(maps)

    return TokenEncoder(
        spec=spec,
        key=spec.key,
        precision=precision,
        batch=16,
        load=preprocessing_of(spec).load,
        trunk_weights=0,
        trunk=trunk,
        width=spec.architecture.width,
    )
