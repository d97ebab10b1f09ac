"""What every kind of captioner takes and gives."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from caplib.errors import CaplibError
from caplib.images import Photo


class ScoredCaption(NamedTuple):
    """A caption, and the natural logarithm of the probability that the decoder gives its tokens and the end token.

    >>> caption, log_probability = ScoredCaption("a dog runs", -2.3)
    >>> round(float(np.exp(log_probability)), 2)
    0.1
    """

    caption: str
    log_probability: float


def listed_photos(photos: Any, method: str, arguments: str = "") -> list[Photo]:
    """A path, an array and an open file can all be iterated, and would be taken for many photos."""
    is_one = isinstance(photos, str | bytes | os.PathLike | Image.Image) or hasattr(photos, "read")
    if isinstance(photos, np.ndarray) and photos.dtype.kind in "biuf":
        is_one = photos.ndim != 4
    if is_one or not isinstance(photos, Iterable):
        raise CaplibError(f"{method} takes a list of photos. For one photo, write {method}([photo]{arguments}).")
    return list(photos)


def unreadable(error: CaplibError, photo: Photo, number: int) -> CaplibError:
    """The error for one photo of a list. It has no traceback, which would hold the pixels."""
    if isinstance(photo, str | os.PathLike):
        return CaplibError(*error.args)
    return CaplibError(f"photos[{number}]: ", *error.args)
