"""DINOv2: a vision transformer that learned from photos without labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import keras

from caplib._arrays import Floats
from caplib.encoders.networks import Encoder, compiled, standardised
from caplib.encoders.specs import View, hub_folder
from caplib.images import SIDE
from caplib.training import devices


@dataclass(frozen=True)
class DinoEncoder(Encoder):
    """The trunk is the whole network. It gives a class token, which sums up the photo, and a token for each patch."""

    @cached_property
    def batch(self) -> int:
        """Each thread holds its photos' attention weights. On a CPU, 8 is somewhat faster but takes over 2 GB."""
        return 64 if devices.gpu() else 2

    def finish(self, frozen: Floats) -> Floats:
        patches = math.isqrt(frozen.shape[1] - 1)
        return self._laid_out(frozen[:, 0], frozen[:, 1:].reshape(len(frozen), patches, patches, -1))

    @cached_property
    def _fast_trunk(self) -> Callable[[Floats], Floats]:
        return compiled(self.trunk, xla=True)


def dino_encoder(view: View, precision: str = "auto") -> Encoder:
    import keras_hub

    network = keras_hub.models.Backbone.from_preset(
        str(hub_folder(view.name)), image_shape=(SIDE, SIDE, 3), dtype=devices.policy(precision)
    )
    pixels = keras.Input((SIDE, SIDE, 3), name="pixels")
    trunk = keras.Model(pixels, keras.ops.cast(network({"images": standardised(pixels)}), "float32"), name="trunk")
    trunk.trainable = False
    return DinoEncoder(view.name, view.key, trunk, None, precision, view)
