"""Keras's layers, made quicker to train. Dense layers and convolutions take their products in 16 bits."""

from typing import Any

from keras import layers, ops

__all__: list[str] = []


class MixedDense(layers.Dense):
    """A dense layer on rows (N, width), in float32, which trains with its three products in `products`.

    Outside training it is exact, so that a saved model gives the same captions on any hardware.
    """

    def __init__(self, units: int, products: str = "float32", **options: Any) -> None:
        super().__init__(units, **options)
        self.products = products

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        return self.activation(affine(inputs, self.kernel, self.bias, self.products if training else "float32"))


class MixedConv(layers.Conv2D):
    """A 3×3 convolution that keeps the size of its maps, and trains as one product in `products`."""

    def __init__(self, filters: int, products: str = "float32", **options: Any) -> None:
        super().__init__(filters, 3, padding="same", **options)
        self.products = products

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        if not training or self.products == "float32":
            return super().call(inputs)
        height, width, depth = inputs.shape[1:]
        table = ops.reshape(ops.transpose(self.kernel, (2, 0, 1, 3)), (depth, -1))  # the nine taps side by side
        taps = affine(ops.reshape(inputs, (-1, depth)), table, ops.zeros(9 * self.filters), self.products)
        taps = ops.reshape(taps, (-1, height, width, 3, 3, self.filters))
        taps = ops.pad(taps, ((0, 0), (1, 1), (1, 1), (0, 0), (0, 0), (0, 0)))
        return sum(taps[:, i : i + height, j : j + width, i, j] for i in range(3) for j in range(3)) + self.bias


class LayerNorm(layers.LayerNormalization):
    """Over the last axis. Written out, it takes XLA fewer passes on a CPU."""

    def call(self, inputs: Any) -> Any:
        centred = inputs - ops.mean(inputs, axis=-1, keepdims=True)
        spread = ops.mean(centred * centred, axis=-1, keepdims=True)
        return centred * ops.rsqrt(spread + self.epsilon) * self.gamma + self.beta


def affine(inputs: Any, kernel: Any, bias: Any, products: str) -> Any:
    """inputs @ kernel + bias, with that product and the two of its gradient in `products`."""
    if products == "float32":
        return ops.matmul(inputs, kernel) + bias

    def times(left: Any, right: Any) -> Any:
        return ops.cast(ops.matmul(ops.cast(left, products), ops.cast(right, products)), "float32")

    @ops.custom_gradient
    def outputs(hidden: Any, kernel: Any, bias: Any) -> Any:
        def gradients(upstream: Any) -> tuple[Any, Any, Any]:
            # On a CPU, XLA falls back to float32 for a product with a transposed side. Padding that side keeps the
            # transposition apart, and a row of ones gives the bias's gradient for free.
            both = times(ops.pad(ops.transpose(hidden), ((0, 1), (0, 0)), constant_values=1), upstream)
            back = times(upstream, ops.pad(ops.transpose(kernel), ((0, 0), (0, 16))))
            return back[:, :-16], both[:-1], both[-1]

        return times(hidden, kernel) + bias, gradients

    return outputs(inputs, ops.convert_to_tensor(kernel), ops.convert_to_tensor(bias))
