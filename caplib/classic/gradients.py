"""Blur and slope, which edges and corners both start from."""

import numpy as np
from scipy import ndimage

from caplib.errors import CaplibError
from caplib.util.arrays import Floats


def checked(image: Floats) -> Floats:
    image = np.asarray(image, float)
    if image.ndim != 2 or image.max() > 1.001:
        raise CaplibError(
            f"Wanted a grey image (H, W) from 0 to 1, and got shape {image.shape} with values up to {image.max():g}. "
            "Pass it through caplib.classic.grey first."
        )
    return image


def smoothed(image: Floats, sigma: float) -> Floats:
    return ndimage.gaussian_filter(checked(image), sigma)


def gradients(image: Floats) -> tuple[Floats, Floats]:
    """The change in brightness per pixel, down and across, by Sobel's filter."""
    return ndimage.sobel(image, axis=0) / 8, ndimage.sobel(image, axis=1) / 8
