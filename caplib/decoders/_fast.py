"""Replacements for Keras's layers that train faster. You need not read them to understand a decoder.

Each computes what the Keras layer that it derives from computes. docs/performance.md gives what they gain, and
benchmarks/layers.py measures it.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops
from keras.src.backend import rnn

from caplib.training import devices

Tensor = Any


class HashedDropout(layers.Dropout):
    """Dropout that draws one random number a step, and hashes it with each value's position.

    On a CPU, XLA is slow to draw a random number for every value. The hash is MurmurHash3's finaliser.
    """

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training or not self.rate:
            return inputs
        drawn = keras.random.randint((), 0, 2**31 - 1, seed=self.seed_generator)
        bits = ops.cast(ops.arange(ops.size(inputs)), "uint32") * np.uint32(0x9E3779B9) + ops.cast(drawn, "uint32")
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
            bits = ops.bitwise_xor(bits, ops.right_shift(bits, shift)) * np.uint32(factor)
        kept = ops.reshape(bits >= np.uint32(self.rate * 2**32), ops.shape(inputs))
        return ops.where(kept, inputs / (1 - self.rate), 0)


class MixedDense(layers.Dense):
    """A dense layer whose matrix multiplications run in the number format `precision` while it trains.

    Outside training it uses float32, so that a saved model gives the same captions on any hardware.
    """

    def __init__(self, units: int, precision: str = "float32", **options: Any) -> None:
        super().__init__(units, **options)
        self.precision = precision

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        return self.activation(affine(inputs, self.kernel, self.bias, self.precision if training else "float32"))


class MixedConv(layers.Conv2D):
    """A 3×3 convolution that keeps the size of its maps. It trains as one matrix multiplication in `precision`."""

    def __init__(self, filters: int, precision: str = "float32", **options: Any) -> None:
        super().__init__(filters, 3, padding="same", **options)
        self.precision = precision

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if not training or self.precision == "float32":
            return super().call(inputs)
        height, width, depth = inputs.shape[1:]
        table = ops.reshape(ops.transpose(self.kernel, (2, 0, 1, 3)), (depth, -1))  # the nine taps side by side
        taps = affine(inputs, table, ops.zeros(9 * self.filters), self.precision)
        taps = ops.reshape(taps, (-1, height, width, 3, 3, self.filters))
        taps = ops.pad(taps, ((0, 0), (1, 1), (1, 1), (0, 0), (0, 0), (0, 0)))
        return sum(taps[:, i : i + height, j : j + width, i, j] for i in range(3) for j in range(3)) + self.bias


class FastLSTM(layers.LSTM):
    """An LSTM that multiplies all its inputs by their kernel at once, so that its loop has half the work."""

    def inner_loop(self, sequences: Tensor, initial_state: Tensor, mask: Tensor, training: bool = False) -> Tensor:
        plain = mask is None and not (self.dropout or self.recurrent_dropout or self.go_backwards) and self.use_bias
        if not plain or devices.gpu():  # a GPU has a faster LSTM of its own
            return super().inner_loop(sequences, initial_state, mask, training)
        from_inputs = affine(sequences, self.cell.kernel, self.cell.bias, "float32")  # (B, T, 4 * units)
        recurrent_kernel = ops.copy(self.cell.recurrent_kernel)  # read in the loop, it would be kept for every step

        def step(from_input: Tensor, state: Tensor) -> tuple[Tensor, list[Tensor]]:
            hidden, cell = state
            write, keep, new, show = ops.split(from_input + ops.matmul(hidden, recurrent_kernel), 4, axis=1)
            gate = self.recurrent_activation
            cell = gate(keep) * cell + gate(write) * self.activation(new)
            hidden = gate(show) * self.activation(cell)
            return hidden, [hidden, cell]

        if sequences.shape[1] == 1:  # as in search
            hidden, state = step(from_inputs[:, 0], initial_state)
            return hidden, hidden[:, None], state
        return rnn(step, from_inputs, list(initial_state), input_length=sequences.shape[1])


def affine(inputs: Tensor, kernel: Tensor, bias: Tensor, precision: str) -> Tensor:
    """inputs @ kernel + bias, in float32. That multiplication and the two of its gradient run in `precision`."""
    rows = ops.reshape(inputs, (-1, kernel.shape[0]))  # one large multiplication is faster than a batch of small ones
    outputs = ops.matmul(rows, kernel) + bias if precision == "float32" else _in_16_bits(rows, kernel, bias, precision)
    return ops.reshape(outputs, (*ops.shape(inputs)[:-1], kernel.shape[1]))


def _in_16_bits(rows: Tensor, kernel: Tensor, bias: Tensor, precision: str) -> Tensor:
    def times(left: Tensor, right: Tensor) -> Tensor:
        return ops.cast(ops.matmul(ops.cast(left, precision), ops.cast(right, precision)), "float32")

    # On a CPU, XLA falls back to float32 when one side of a multiplication is transposed. Any operation in between
    # prevents that: a bound that no weight reaches, or a row of ones, which also gives the bias's gradient for free.
    def apart(matrix: Tensor) -> Tensor:
        return ops.maximum(ops.cast(matrix, precision), -6e4)

    @ops.custom_gradient
    def outputs(rows: Tensor, kernel: Tensor, bias: Tensor) -> Any:
        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            both = times(ops.pad(ops.transpose(rows), ((0, 1), (0, 0)), constant_values=1), upstream)
            return times(upstream, apart(ops.transpose(kernel))), both[:-1], both[-1]

        return times(rows, apart(kernel)) + bias, gradients

    return outputs(rows, ops.convert_to_tensor(kernel), ops.convert_to_tensor(bias))


def top_k(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `ops.top_k` on rows (B, N), for a small count. On a CPU, XLA would sort each whole row."""
    left, places = scores, []
    for _ in range(count):
        places.append(ops.argmax(left, axis=1))
        left = ops.where(ops.arange(scores.shape[1]) == places[-1][:, None], -np.inf, left)
    chosen = ops.stack(places, axis=1)
    return ops.take_along_axis(scores, chosen, axis=1), chosen
