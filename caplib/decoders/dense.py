"""Dense layers that train in 16 bits. They are most of a decoder's arithmetic."""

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
