"""VGG16 and the ResNets, each cut in two: a trunk that never trains and a top that fine-tuning may change."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import keras
import numpy as np
from keras import layers

from caplib._arrays import Floats, Pixels
from caplib._causes import cause_of
from caplib.encoders.folding import folded
from caplib.encoders.specs import MIRRORED, View, cache_key, hub_folder, is_on_hub, plain_key
from caplib.errors import CaplibError
from caplib.images import SIDE
from caplib.training import devices

_VGG_FROZEN_LAYERS = 12  # the thesis counts the input and the pooling layers, so block4_conv1 is the last
_IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406])
_IMAGENET_DEVIATION = 255 * np.array([0.229, 0.224, 0.225])


@dataclass(frozen=True)
class Encoder:
    """`trunk` takes RGB pixels from 0 to 255; `top` takes the trunk's output to one vector a photo, or to maps.

    Encoders of one `name` have the same trunk, and `key` tells their tops apart. Encoding runs on folded copies that
    are made at first use, so train the top before that.
    """

    name: str
    key: str
    trunk: keras.Model
    top: keras.Model | None  # None: the trunk's own output
    precision: str = "auto"
    view: View | None = None  # None: the top's vector

    @property
    def cache_key(self) -> str:
        return cache_key(self.key, self.precision)

    @cached_property
    def batch(self) -> int:
        """Photos a step. On a CPU, few enough for their activations to stay in its cache."""
        return 64 if devices.gpu() else 8

    def frozen_output(self, pixels: Pixels) -> Floats:
        return self._fast_trunk((pixels[:, :, ::-1] if self.key.endswith(MIRRORED) else pixels).astype("float32"))

    def finish(self, frozen: Floats) -> Floats:
        """Features (B, H, W, D) from the trunk's output, in the half precision that the cache keeps."""
        if self.top is None:
            return frozen.astype("float16")
        features = self._fast_top(frozen)
        return self._laid_out(features.astype("float32").mean(axis=(1, 2)) if features.ndim > 2 else features, features)

    def _laid_out(self, summary: Floats, maps: Floats) -> Floats:
        features = summary[:, None, None, :]
        if self.view and self.view.side:
            grid = regions(maps, self.view.side)
            row = grid.reshape(len(grid), 1, -1, grid.shape[-1])
            features = grid if self.view.layout == "maps" else np.concatenate([features, row], axis=2)
        return features.astype("float16")

    @cached_property
    def trunk_only(self) -> "Encoder":
        return Encoder(self.name, f"{plain_key(self.name)}-trunk", self.trunk, None, self.precision)

    @cached_property
    def _fast_trunk(self) -> Callable[[Floats], Floats]:
        return compiled(folded(self.trunk, devices.number_format(self.precision)))

    @cached_property
    def _fast_top(self) -> Callable[[Floats], Floats]:
        return compiled(folded(self.top, devices.number_format(self.precision)))


def plain_encoder(name: str, precision: str = "auto") -> Encoder:
    """The ImageNet encoder: VGG16's fc2, or a ResNet's pooled output."""
    trunk, stage, head = _parts(name)
    top = keras.Sequential([stage, *head], name="top")
    top.trainable = False
    return Encoder(name, plain_key(name), trunk, top, precision)


def maps_encoder(view: View, precision: str = "auto") -> Encoder:
    """The ImageNet encoder up to its last convolutions, for a decoder that attends to regions."""
    trunk, stage, _ = _parts(view.name)
    stage.trainable = False
    return Encoder(view.name, view.key, trunk, stage, precision, view)


def regions(maps: Floats, side: int) -> Floats:
    """Average square maps (B, H, H, D) to (B, side, side, D). A cell counts in a region by the area that they share."""
    size = maps.shape[1]
    shares = np.eye(side, dtype="float32").repeat(size, axis=1).reshape(side, size, side).sum(axis=2) / size
    return np.einsum("ih,jw,bhwd->bijd", shares, shares, maps.astype("float32"), optimize=True)


def tunable_encoder(name: str, key: str, width: int, precision: str = "auto") -> Encoder:
    """The same convolutions under two new ReLU layers. All above the trunk can train, BatchNorm apart."""
    trunk, stage, head = _parts(name)
    for layer in stage.layers:
        # Frozen BatchNorm keeps ImageNet's statistics, which batches of enlarged thumbnails would ruin.
        layer.trainable = not isinstance(layer, layers.BatchNormalization)
    new = [layers.Dense(width, activation="relu", name=f"fc{n}") for n in (1, 2)]
    return Encoder(name, key, trunk, keras.Sequential([stage, head[0], *new], name="top"), precision)


def _parts(name: str) -> tuple[keras.Model, keras.Model, list[keras.Layer]]:
    """The frozen trunk, the remaining convolutions, and the layers from those to ImageNet's features."""
    pixels = keras.Input((SIDE, SIDE, 3), name="pixels")
    if is_on_hub(name):
        network = _resnet(name)
        cut, end = network.pyramid_outputs["P4"], network.output
        prepared = standardised(pixels)
        head = [layers.GlobalAveragePooling2D(name="pool")]
    else:
        network = _vgg16()
        cut, end = network.layers[_VGG_FROZEN_LAYERS - 1].output, network.get_layer("block5_pool").output
        prepared = keras.applications.vgg16.preprocess_input(pixels)
        head = [network.get_layer(layer) for layer in ("flatten", "fc1", "fc2")]
    trunk = keras.Model(pixels, keras.Model(network.input, cut, name="frozen")(prepared), name="trunk")
    trunk.trainable = False
    return trunk, keras.Model(cut, end, name="last_convolutions"), head


def standardised(pixels: Any) -> Any:
    scale, offset = 1 / _IMAGENET_DEVIATION, -_IMAGENET_MEAN / _IMAGENET_DEVIATION
    return layers.Rescaling(scale.tolist(), offset.tolist(), name="standardise")(pixels)


def _resnet(name: str) -> Any:
    import keras_hub  # seconds to import, and VGG16 does without it

    return keras_hub.models.Backbone.from_preset(str(hub_folder(name)), image_shape=(SIDE, SIDE, 3))


def _vgg16() -> keras.Model:
    try:
        return keras.applications.VGG16(weights="imagenet")
    except Exception as error:  # Keras raises a bare Exception when a download fails
        raise CaplibError(
            f"Cannot download or read the vgg16 weights ({cause_of(error)}). Check the network, or put "
            "vgg16_weights_tf_dim_ordering_tf_kernels.h5 in ~/.keras/models, or pass --set encoder=resnet50."
        ) from error


def compiled(fast: keras.Model, xla: bool = False) -> Callable[[Floats], Floats]:
    """On a CPU, XLA's convolutions are slower than TensorFlow's own, and its attention is faster."""
    if devices.on_jax():
        return lambda inputs: np.asarray(fast.predict_on_batch(inputs))
    import tensorflow as tf

    graph = tf.function(fast, autograph=False, jit_compile=xla)
    return lambda inputs: graph(inputs).numpy()
