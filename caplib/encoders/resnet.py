"""timm's ResNets, as keras-hub builds them. The vector is the mean of the last maps."""

from keras import layers

from caplib.encoders.convolutional import cut_in_two
from caplib.encoders.encoder import Encoder
from caplib.encoders.networks import inputs, keras_hub_backbone
from caplib.encoders.specs import EncoderSpec


def build(spec: EncoderSpec, precision: str) -> Encoder:
    pixels, prepared = inputs(spec)
    network = keras_hub_backbone(spec, image_shape=pixels.shape[1:])
    return cut_in_two(
        spec,
        precision,
        pixels=pixels,
        prepared=prepared,
        network=network,
        cut=network.pyramid_outputs["P4"],
        maps=network.output,
        head=[layers.GlobalAveragePooling2D(name="pool")],
    )
