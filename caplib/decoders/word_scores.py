"""The layer that scores every word of the vocabulary. It is most of a decoder's arithmetic."""

from typing import Any

from keras import layers, ops

__all__: list[str] = []


class WordScores(layers.Dense):
    """A dense layer from (N, width) to float32 logits (N, V), which trains with its three products in `products`.

    Outside training it is exact, so that a saved model gives the same captions on any hardware.
    """

    def __init__(self, units: int, products: str = "float32", **options: Any) -> None:
        super().__init__(units, **options)
        self.products = products

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        if not training or self.products == "float32":
            return super().call(inputs)

        def times(left: Any, right: Any) -> Any:
            return ops.cast(ops.matmul(ops.cast(left, self.products), ops.cast(right, self.products)), "float32")

        @ops.custom_gradient
        def logits(hidden: Any, kernel: Any, bias: Any) -> Any:
            def gradients(upstream: Any) -> tuple[Any, Any, Any]:
                # On a CPU, XLA falls back to float32 for a product with a transposed side. Padding that side keeps the
                # transposition apart, and a row of ones gives the bias's gradient for free.
                both = times(ops.pad(ops.transpose(hidden), ((0, 1), (0, 0)), constant_values=1), upstream)
                back = times(upstream, ops.pad(ops.transpose(kernel), ((0, 0), (0, 16))))
                return back[:, :-16], both[:-1], both[-1]

            return times(hidden, kernel) + bias, gradients

        return logits(inputs, ops.convert_to_tensor(self.kernel), ops.convert_to_tensor(self.bias))
