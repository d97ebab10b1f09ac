"""timm's ResNets, as keras-hub builds them. The vector is the mean of the last maps."""

import re
from itertools import pairwise

import keras
from keras import layers

from caplib.encoders.convolutional import cut_in_two
from caplib.encoders.encoder import Encoder
from caplib.encoders.networks import Network, inputs, keras_hub_backbone, with_mean
from caplib.encoders.specs import EncoderSpec


def build(spec: EncoderSpec, precision: str) -> Encoder:
    pixels, prepared = inputs(spec)
    backbone = keras_hub_backbone(spec, image_shape=pixels.shape[1:])
    return cut_in_two(
        spec,
        precision,
        pixels=pixels,
        prepared=prepared,
        network=backbone,
        cut=backbone.pyramid_outputs["P4"],
        maps=backbone.output,
        head=[layers.GlobalAveragePooling2D(name="pool")],
    )


def network(spec: EncoderSpec, policy: str) -> Network:
    pixels, prepared = inputs(spec)
    backbone = keras_hub_backbone(spec, image_shape=pixels.shape[1:], dtype=policy)
    ends = [layer.output for layer in backbone.layers if re.fullmatch(r"pool1_pool|stack\d_block\d+_out", layer.name)]
    maps, block_inputs = keras.Model(backbone.input, ends[0])(prepared), []
    for before, after in pairwise(ends):
        block_inputs.append(maps)
        maps = keras.Model(before, after)(maps)
    for layer in backbone.layers:
        if isinstance(layer, layers.BatchNormalization):  # a batch has too few photos to estimate its statistics
            layer.trainable = False
    return Network(pixels, block_inputs, with_mean(layers.Reshape((-1, maps.shape[-1]))(maps)))
