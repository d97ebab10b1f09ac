"""Array types, and the padding that keeps a compiled step at one shape.

Shape letters throughout: N photos, B batch, D feature width, T tokens, V vocabulary, K beams.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Pixels = NDArray[np.uint8]


def pad_rows(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """Add rows of zeros until there are `rows`."""
    if len(array) == rows:
        return array
    return np.pad(array, [(0, rows - len(array))] + [(0, 0)] * (array.ndim - 1))


def rescaled(vectors: Floats, size: float) -> Floats:
    """Word vectors at a root mean square of `size`, so that kinds differ in content alone. Zeros do not count."""
    present = vectors[vectors.any(axis=1)]
    return vectors * size / np.sqrt(np.mean(present**2)) if len(present) else vectors


def unit_rows(vectors: Floats) -> Floats:
    """Each row divided by its length, so that the product of two rows is their cosine."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
