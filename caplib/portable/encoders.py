"""The graph of each family of encoders. It gives one photo's tokens (1, 1 + R, D), or what enters trained blocks."""

from pathlib import Path
from typing import Any

import numpy as np
from keras import ops

from caplib.encoders.convolutional import ConvolutionalEncoder
from caplib.encoders.encoder import Encoder
from caplib.encoders.last_blocks import FrozenPart, laid_out
from caplib.encoders.networks import with_mean
from caplib.encoders.preprocessing import Preprocessing
from caplib.encoders.specs import View
from caplib.encoders.tokens import TokenEncoder
from caplib.portable import tower, traced
from caplib.portable.graph import Graph
from caplib.portable.traced import Traceable


def write_encoder(file: Path, encoder: Encoder, steps: Preprocessing, quantised: bool) -> None:
    family = encoder.spec.architecture.family
    if isinstance(encoder, TokenEncoder) and family in tower.PREFIXES:
        tower.write_tower(Graph(file, quantised), encoder.spec)
    elif isinstance(encoder, TokenEncoder) and family == "pytorch":
        traced.write_pytorch(file, encoder.network, steps)
    else:
        traced.write_traced(file, _network(encoder), np.zeros((1, steps.side, steps.side, 3), "float32"), rows=1)


def _network(encoder: Encoder) -> Traceable:
    if isinstance(encoder, TokenEncoder | FrozenPart):
        return Traceable(encoder.network, [encoder.network])
    assert isinstance(encoder, ConvolutionalEncoder) and encoder.top is not None
    trunk, top = encoder.trunk, encoder.top

    def tokens(pixels: Any) -> Any:
        output = top(trunk(pixels))  # maps (1, H, W, D), or a vector (1, D)
        regions = ops.reshape(output, (1, -1, output.shape[-1]))
        return with_mean(regions) if len(output.shape) == 4 else regions

    return Traceable(tokens, [trunk, top])


def finishing(encoder: Encoder) -> Traceable:
    """As `encoder.finish`, from what its graph gives, and in Keras. It does not hold on to the encoder's weights."""
    is_cut, view = isinstance(encoder, FrozenPart), encoder.view or View(encoder.spec)
    top = encoder.top if isinstance(encoder, TokenEncoder) else None

    def finish(encoded: Any) -> Any:
        encoded = ops.convert_to_tensor(encoded)
        if is_cut:
            return encoded if len(encoded.shape) == 4 else encoded[:, None]
        return laid_out(encoded if top is None else top(encoded[:, None, :1])[:, None], view)

    return Traceable(finish, [] if top is None else [top])
