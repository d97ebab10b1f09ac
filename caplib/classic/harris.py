"""Harris and Stephens's corner detector."""

from scipy import ndimage
from skimage.feature import peak_local_max

from caplib.classic.gradients import checked, gradients
from caplib.util.arrays import Floats, Ints


def harris_response(image: Floats, sigma: float = 1.5, k: float = 0.05) -> Floats:
    """det(M) - k trace(M)^2 at each pixel: positive at a corner, negative along an edge, near zero where flat.

    >>> import numpy as np
    >>> square = np.pad(np.ones((20, 20)), 10)
    >>> response = harris_response(square)
    >>> bool(response[10, 10] > 0 > response[10, 20])  # a corner, and the middle of a side
    True
    """
    down, across = gradients(checked(image))
    yy, xy, xx = (ndimage.gaussian_filter(product, sigma) for product in (down * down, down * across, across * across))
    return xx * yy - xy**2 - k * (xx + yy) ** 2


def harris_corners(response: Floats, threshold: float = 0.02, spacing: int = 5) -> Ints:
    """The (row, column) of each peak above `threshold` times the highest, strongest first.

    >>> import numpy as np
    >>> square = np.pad(np.ones((20, 20)), 10)
    >>> sorted(harris_corners(harris_response(square)).tolist())
    [[10, 10], [10, 29], [29, 10], [29, 29]]
    """
    return peak_local_max(response, min_distance=spacing, threshold_abs=max(threshold * response.max(), 1e-12))
