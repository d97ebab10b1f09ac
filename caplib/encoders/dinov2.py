"""DINOv2: a vision transformer that learned from photos without labels. Its vector is the class token."""

import keras
from keras import ops

from caplib.encoders.encoder import Encoder, inputs
from caplib.encoders.specs import EncoderSpec
from caplib.encoders.tokens import vision_transformer
from caplib.training import devices


def build(spec: EncoderSpec, precision: str) -> Encoder:
    import keras_hub  # seconds to import, and other families do without it

    pixels, prepared = inputs(spec)
    network = keras_hub.models.Backbone.from_preset(
        str(spec.files.download()), image_shape=pixels.shape[1:], dtype=devices.policy(precision)
    )
    tokens = ops.cast(network({"images": prepared}), "float32")
    if registers := network.num_register_tokens:  # they stand between the class token and the patches
        tokens = ops.concatenate([tokens[:, :1], tokens[:, 1 + registers :]], axis=1)
    return vision_transformer(spec, precision, keras.Model(pixels, tokens, name="trunk"))
