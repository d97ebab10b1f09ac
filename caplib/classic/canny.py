"""Canny's edge detector, with every stage kept."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from caplib.classic.gradients import gradients, smoothed
from caplib.errors import CaplibError
from caplib.util.arrays import Floats

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class CannyStages:
    """Each stage (H, W), in order: the blurred image, its gradient's size, the ridges of that, and three masks."""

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
    blurred = smoothed(image, sigma)
    down, across = gradients(blurred)
    magnitude = np.hypot(down, across)
    thinned = _ridges(magnitude, np.arctan2(down, across))
    strong, candidates = thinned >= high, thinned >= low
    # Hysteresis: grow the strong pixels through the weak ones that touch them.
    edges = ndimage.binary_propagation(strong, structure=np.ones((3, 3)), mask=candidates)
    return CannyStages(blurred, magnitude, thinned, strong, candidates & ~strong, edges)


def _ridges(magnitude: Floats, angle: Floats) -> Floats:
    """Keep a pixel only if it tops both its neighbours along the gradient, rounded to 45 degrees."""
    step = np.array([(0, 1), (1, 1), (1, 0), (1, -1)])[np.round(angle / (np.pi / 4)).astype(int) % 4]
    rows, columns = np.indices(magnitude.shape) + 1
    padded = np.pad(magnitude, 1)
    ahead, behind = (padded[rows + way * step[..., 0], columns + way * step[..., 1]] for way in (1, -1))
    return np.where((magnitude >= ahead) & (magnitude > behind), magnitude, 0)
