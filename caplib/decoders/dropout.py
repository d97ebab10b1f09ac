"""A faster dropout layer. It does what Keras's does, so you need not read it to understand a decoder.

docs/performance.md gives what it gains, and benchmarks/dropout.py measures that.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from caplib.training import devices

Tensor = Any


class HashedDropout(layers.Dropout):
    """Dropout that draws one random number a step, and hashes it with each value's position.

    On a CPU, XLA is slow to draw a random number for every value. The hash is MurmurHash3's finaliser. A GPU draws
    them quickly, and PyTorch lacks the hash's unsigned integers, so those two use Keras's dropout.
    """

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training or not self.rate:
            return inputs
        if devices.backend() == "torch" or devices.gpu():
            return super().call(inputs, training=True)
        drawn = keras.random.randint((), 0, 2**31 - 1, seed=self.seed_generator)
        bits = ops.cast(ops.arange(ops.size(inputs)), "uint32") * np.uint32(0x9E3779B9) + ops.cast(drawn, "uint32")
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
            bits = ops.bitwise_xor(bits, ops.right_shift(bits, shift)) * np.uint32(factor)
        kept = ops.reshape(bits >= np.uint32(self.rate * 2**32), ops.shape(inputs))
        return ops.where(kept, inputs / (1 - self.rate), 0)
