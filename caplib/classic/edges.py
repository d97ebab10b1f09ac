"""Canny's edge detector and Harris and Stephens's corner detector. Both start from the image's gradients."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.feature import peak_local_max

from caplib.errors import CaplibError
from caplib.util.arrays import Floats, Ints

Mask = NDArray[np.bool_]


def check_grey(image: Floats) -> Floats:
    image = np.asarray(image, float)
    if image.ndim != 2 or image.max() > 1.001:
        raise CaplibError(
            f"Expected a grey image (H, W) from 0 to 1, and got shape {image.shape} with values up to {image.max():g}. "
            "Pass it through caplib.classic.grey first."
        )
    return image


def gradients(image: Floats) -> tuple[Floats, Floats]:
    """The change in brightness per pixel, down and across, by Sobel's filter."""
    return ndimage.sobel(image, axis=0) / 8, ndimage.sobel(image, axis=1) / 8


@dataclass(frozen=True)
class CannyStages:
    """Each stage (H, W), in order: the blurred image, its gradient's size, its local maxima, and three masks."""

    blurred: Floats
    magnitude: Floats
    thinned: Floats
    strong: Mask
    weak: Mask
    edges: Mask


def canny(image: Floats, low: float = 0.02, high: float = 0.06, sigma: float = 1.5) -> CannyStages:
    """Find edges. The thresholds are in brightness per pixel, after a blur of `sigma` pixels.

    >>> image = np.zeros((9, 12))
    >>> image[:, 6:] = 1  # dark on the left, bright on the right
    >>> canny(image).edges.sum(axis=1).tolist()  # one pixel of edge in each row
    [1, 1, 1, 1, 1, 1, 1, 1, 1]
    """
    if not 0 < low <= high:
        raise CaplibError(f"Canny's thresholds are low={low} and high={high}, but they must satisfy 0 < low <= high.")
    blurred = ndimage.gaussian_filter(check_grey(image), sigma)
    dy, dx = gradients(blurred)
    magnitude = np.hypot(dy, dx)
    thinned = _non_maximum_suppression(magnitude, np.arctan2(dy, dx))
    strong, candidates = thinned >= high, thinned >= low
    # Hysteresis: grow the strong pixels through the weak ones that touch them.
    edges = ndimage.binary_propagation(strong, structure=np.ones((3, 3)), mask=candidates)
    return CannyStages(blurred, magnitude, thinned, strong, candidates & ~strong, edges)


def _non_maximum_suppression(magnitude: Floats, angle: Floats) -> Floats:
    """Keep a pixel only if it is higher than both its neighbours along the gradient, rounded to 45 degrees."""
    direction = np.round(angle / (np.pi / 4)).astype(int) % 4
    row_step = np.array([0, 1, 1, 1])[direction]
    column_step = np.array([1, 1, 0, -1])[direction]
    rows, columns = np.indices(magnitude.shape) + 1
    padded = np.pad(magnitude, 1)
    ahead = padded[rows + row_step, columns + column_step]
    behind = padded[rows - row_step, columns - column_step]
    return np.where((magnitude >= ahead) & (magnitude > behind), magnitude, 0)


def harris_response(image: Floats, sigma: float = 1.5, k: float = 0.05) -> Floats:
    """det(M) - k trace(M)^2 at each pixel: positive at a corner, negative along an edge, near zero where flat.

    >>> square = np.pad(np.ones((20, 20)), 10)
    >>> response = harris_response(square)
    >>> bool(response[10, 10] > 0 > response[10, 20])  # a corner, and the middle of a side
    True
    """
    dy, dx = gradients(check_grey(image))
    # The entries of the structure tensor M: products of the gradients, averaged around each pixel.
    xx = ndimage.gaussian_filter(dx * dx, sigma)
    xy = ndimage.gaussian_filter(dy * dx, sigma)
    yy = ndimage.gaussian_filter(dy * dy, sigma)
    determinant, trace = xx * yy - xy**2, xx + yy
    return determinant - k * trace**2


def harris_corners(response: Floats, threshold: float = 0.02, spacing: int = 5) -> Ints:
    """The (row, column) of each peak above `threshold` times the highest, strongest first.

    >>> square = np.pad(np.ones((20, 20)), 10)
    >>> sorted(harris_corners(harris_response(square)).tolist())
    [[10, 10], [10, 29], [29, 10], [29, 29]]
    """
    return peak_local_max(response, min_distance=spacing, threshold_abs=max(threshold * response.max(), 1e-12))
