"""Weights in safetensors files, read one at a time, so that a tower that is not used takes no memory."""

from collections.abc import Iterable
from pathlib import Path

import keras
import numpy as np
from safetensors import safe_open

from caplib.util.arrays import Floats


class Checkpoint:
    """Gives a weight by its PyTorch name, less the `prefix`, as float32."""

    def __init__(self, files: Iterable[Path], prefix: str = "") -> None:
        self._places: dict[str, tuple[Path, str]] = {}
        for file in files:
            with safe_open(file, "np") as opened:
                names = opened.keys()
            self._places |= {name.removeprefix(prefix): (file, name) for name in names}

    def __getitem__(self, name: str) -> Floats:
        file, stored_as = self._places[name]
        with safe_open(file, "np") as opened:
            return np.asarray(opened.get_tensor(stored_as), "float32")

    def fill(self, layer: keras.Layer, name: str) -> None:
        """Give a built Dense, Conv2D or LayerNormalization layer the weight and the bias of this name."""
        fill(layer, self[f"{name}.weight"], self[f"{name}.bias"])


def fill(layer: keras.Layer, weight: Floats, bias: Floats) -> None:
    """PyTorch keeps a kernel as (out, in, height, width), and Keras as (height, width, in, out)."""
    kernel = weight.transpose(2, 3, 1, 0) if weight.ndim == 4 else weight.T
    layer.set_weights([kernel.reshape(layer.weights[0].shape), bias.reshape(layer.weights[1].shape)])
