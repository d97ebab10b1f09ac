"""VGG16 with the Oxford weights that Keras downloads. It takes BGR pixels less their mean."""

import keras

from caplib.encoders.convolutional import cut_in_two
from caplib.encoders.encoder import Encoder
from caplib.encoders.networks import inputs
from caplib.encoders.specs import EncoderSpec
from caplib.errors import CaplibError, Setting, cause_of


def build(spec: EncoderSpec, precision: str) -> Encoder:
    try:
        network = keras.applications.VGG16(weights="imagenet")
    except Exception as error:  # Keras raises a bare Exception when a download fails
        raise CaplibError(
            f"Cannot download or read the vgg16 weights ({cause_of(error)}). Check the network, or put "
            "vgg16_weights_tf_dim_ordering_tf_kernels.h5 in ~/.keras/models, or ",
            Setting("encoder", "vgg16-torchvision", verb="pass"),
            ".",
        ) from error
    pixels, _ = inputs(spec)
    return cut_in_two(
        spec,
        precision,
        pixels=pixels,
        prepared=keras.applications.vgg16.preprocess_input(pixels),
        network=network,
        cut=network.get_layer("block4_conv1").output,
        maps=network.get_layer("block5_pool").output,
        head=[network.get_layer(name) for name in ("flatten", "fc1", "fc2")],
    )
