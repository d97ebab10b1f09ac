"""Encoders whose last convolutions can be fine-tuned: VGG and the ResNets.

Encoding runs on a faster copy, in which BatchNorm is multiplied into the convolution before it. The backend can then
run convolution, shortcut and ReLU as one pass over memory. Weights of 16 bits become constants, whose layout it can
prepare once.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from caplib.encoders import winograd
from caplib.encoders.encoder import Encoder, preprocessing_of
from caplib.encoders.networks import compiled, new_layers
from caplib.encoders.specs import EncoderSpec, View
from caplib.training import devices
from caplib.util.arrays import Floats, Pixels

_WEIGHTLESS = (layers.Activation, layers.Add, layers.MaxPooling2D, layers.ReLU, layers.ZeroPadding2D)


@dataclass(frozen=True, kw_only=True)
class ConvolutionalEncoder(Encoder):
    """`stage` holds the convolutions above the trunk, and `head` the layers from those to the network's own vector."""

    trunk: keras.Model
    stage: keras.Model
    head: list[keras.Layer]

    def finish(self, frozen: Floats) -> Floats:
        if self.top is None:
            return frozen.astype("float16")
        features = self._fast_top(frozen)
        return self._laid_out(features.astype("float32").mean(axis=(1, 2)) if features.ndim > 2 else features, features)

    def viewed(self, view: View) -> Encoder:
        top = self.stage if view.side else keras.Sequential([self.stage, *self.head], name="top")
        top.trainable = False
        return replace(self, key=view.key, top=top, view=view)

    def tunable(self, key: str, width: int) -> Encoder:
        for layer in self.stage.layers:
            # Frozen BatchNorm keeps ImageNet's statistics, which batches of enlarged thumbnails would ruin.
            layer.trainable = not isinstance(layer, layers.BatchNormalization)
        top = keras.Sequential([self.stage, self.head[0], *new_layers(width)], name="top")
        return replace(self, key=key, top=top, head=self.head[:1])

    @cached_property
    def trunk_only(self) -> Encoder:
        return replace(self, key=f"{self.spec.key}-trunk", top=None, view=None)

    @property
    def tuned_convolutions(self) -> list[keras.Layer]:
        return self.stage.layers

    def _run_trunk(self, pixels: Pixels) -> Floats:
        return self._fast_trunk(pixels)  # as bytes, which are a quarter as much to send to a GPU

    @cached_property
    def _fast_trunk(self) -> Callable[[Pixels], Floats]:
        return compiled(folded(self.trunk, devices.number_format(self.precision)), self.batch)

    @cached_property
    def _fast_top(self) -> Callable[[Floats], Floats]:
        return compiled(folded(self.top, devices.number_format(self.precision)), self.batch)


def cut_in_two(
    spec: EncoderSpec,
    precision: str,
    *,
    pixels: Any,
    prepared: Any,
    network: keras.Model,
    cut: Any,
    maps: Any,
    head: list[keras.Layer],
) -> Encoder:
    """The trunk takes `pixels`, as `prepared`, through the network up to `cut`. The stage goes on to `maps`."""
    trunk = keras.Model(pixels, keras.Model(network.input, cut, name="frozen")(prepared), name="trunk")
    trunk.trainable = False
    return ConvolutionalEncoder(
        spec=spec,
        key=f"{spec.key}-trunk",
        precision=precision,
        batch=64 if devices.gpu() else 8,  # on a CPU, few enough for their activations to stay in its cache
        load=preprocessing_of(spec).load,
        trunk_weights=trunk.count_params(),
        trunk=trunk,
        stage=keras.Model(cut, maps, name="last_convolutions"),
        head=head,
    )


def folded(model: keras.Model, dtype: str) -> keras.Model:
    """The convolutions compute in `dtype`. Dense layers and the scaling of pixels stay as they are."""
    norms = {id(layer.input): layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)}

    def copy(layer: keras.Layer) -> keras.Layer:
        if isinstance(layer, keras.Model):
            return folded(layer, dtype)
        if isinstance(layer, layers.Conv2D):
            return _Convolution(layer, norms.get(id(layer.output)), dtype)
        if isinstance(layer, layers.BatchNormalization):
            return layers.Lambda(lambda inputs: inputs, dtype=dtype)  # Identity would refuse its `mask` argument
        if isinstance(layer, _WEIGHTLESS):
            return type(layer).from_config(layer.get_config() | {"dtype": dtype})
        return layer

    return keras.models.clone_model(model, clone_function=copy)


class _Convolution(keras.Layer):
    def __init__(self, source: layers.Conv2D, norm: layers.BatchNormalization | None, dtype: str) -> None:
        super().__init__(dtype=dtype)
        kernel, bias = source.kernel.numpy(), source.bias.numpy() if source.use_bias else np.zeros(source.filters)
        if norm is not None:
            scale = norm.gamma.numpy() / np.sqrt(norm.moving_variance.numpy() + norm.epsilon)
            kernel, bias = kernel * scale, norm.beta.numpy() + (bias - norm.moving_mean.numpy()) * scale
        self.kernel, self.bias = kernel.astype(dtype), bias.astype(dtype)
        if devices.backend() != "tensorflow":  # an array would be copied to the GPU at every call
            self.kernel, self.bias = ops.convert_to_tensor(self.kernel), ops.convert_to_tensor(self.bias)
        elif dtype == "float32":  # a graph would hold many copies of an array, and refers to a tensor
            self.kernel = ops.convert_to_tensor(self.kernel)
        plain = partial(ops.conv, strides=source.strides, padding=source.padding)
        self.convolve = winograd.convolve if winograd.is_faster(source, dtype) else plain
        self.activation = source.activation
        self.compute_output_shape = source.compute_output_shape

    def call(self, inputs: Any) -> Any:
        return self.activation(_biased(self.convolve(inputs, self.kernel), self.bias))


def _biased(outputs: Any, bias: Any) -> Any:
    if keras.backend.backend() != "tensorflow":
        return outputs + bias
    import tensorflow as tf

    return tf.nn.bias_add(outputs, bias)  # TensorFlow fuses only this spelling into the convolution
