"""The machine's matrix-multiply rate in several libraries, since none is the fastest on every processor."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.worker import Job

_SIDE, _TIMES = 2048, 20


def with_torch(folder: Path, precision: str) -> Job:
    import torch

    return _products(lambda matrix: torch.from_numpy(matrix).to(getattr(torch, precision)))


def with_tensorflow(folder: Path, precision: str) -> Job:
    import tensorflow as tf

    return _products(lambda matrix: tf.cast(matrix, precision))


def with_numpy(folder: Path, precision: str) -> Job:
    """NumPy has no 16-bit products, so this is float32 whatever is asked: a rate that 16 bits should beat."""
    return _products(np.asarray)


def _products(convert: Callable[[Any], Any]) -> Job:
    """Its amount is floating-point operations."""
    left, right = map(convert, np.random.default_rng(0).standard_normal((2, _SIDE, _SIDE), "float32"))

    def job() -> tuple[int, Any]:
        for _ in range(_TIMES):
            left @ right
        return _TIMES * 2 * _SIDE**3, None

    return job
