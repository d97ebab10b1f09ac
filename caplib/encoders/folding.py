"""A faster copy of a convolutional network, for when it no longer trains.

BatchNorm is multiplied into the convolution before it. The backend can then run convolution, shortcut and ReLU as one
pass over memory. Weights of 16 bits become constants, whose layout it can prepare once.
"""

from functools import partial
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from caplib.encoders import winograd

_WEIGHTLESS = (layers.Activation, layers.Add, layers.MaxPooling2D, layers.ReLU, layers.ZeroPadding2D)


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
        if dtype == "float32":  # a graph would hold many copies of an array, and refers to a tensor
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
