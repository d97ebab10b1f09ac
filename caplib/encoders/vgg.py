"""VGG with timm's weights, which are torchvision's. Its vector is the output of fc2."""

import keras
from keras import layers

from caplib.encoders.convolutional import cut_in_two
from caplib.encoders.encoder import Encoder
from caplib.encoders.families import VGG_BLOCKS
from caplib.encoders.networks import fill, inputs
from caplib.encoders.specs import EncoderSpec
from caplib.store.model_files import CONFIG, Checkpoint


def build(spec: EncoderSpec, precision: str) -> Encoder:
    weights = Checkpoint(spec.files.weight_files())
    pixels, prepared = inputs(spec)
    maps = start = keras.Input(pixels.shape[1:])
    position = 0  # among PyTorch's layers, where each ReLU and each pooling counts as one
    for block, convolutions in enumerate(VGG_BLOCKS[spec.files.settings(CONFIG)["architecture"]], 1):
        for number in range(1, convolutions + 1):
            filters = len(weights[f"features.{position}.bias"])
            layer = layers.Conv2D(filters, 3, padding="same", activation="relu", name=f"block{block}_conv{number}")
            maps = layer(maps)
            fill(layer, *weights.pair(f"features.{position}"))
            position += 2
        maps = layers.MaxPooling2D(name=f"block{block}_pool")(maps)
        position += 1

    head = [layers.Flatten(name="flatten")]
    vector = head[0](maps)
    for name in ("fc1", "fc2"):  # timm keeps them as convolutions that cover their whole input
        width = len(weights[f"pre_logits.{name}.bias"])
        head.append(layers.Dense(width, activation="relu", kernel_initializer="zeros", name=name))
        vector = head[-1](vector)
        kernel = weights[f"pre_logits.{name}.weight"].transpose(2, 3, 1, 0).reshape(-1, width)  # 400 MB, held once
        head[-1].set_weights([kernel, weights[f"pre_logits.{name}.bias"]])

    network = keras.Model(start, maps)
    cut = network.get_layer("block4_conv1").output
    return cut_in_two(spec, precision, pixels=pixels, prepared=prepared, network=network, cut=cut, maps=maps, head=head)
