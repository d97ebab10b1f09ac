"""SIFT through OpenCV and SURF through mahotas, and how well keypoints survive a known change of the image."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from skimage.color import rgb2gray
from skimage.util import img_as_float

from caplib.classic.edges import check_grey
from caplib.errors import CaplibError, InputWarning
from caplib.util.arrays import Floats, Pixels

_GET_MAHOTAS = "To get it, run `pip install mahotas`. On Linux on Arm, that needs a C++ compiler."


@dataclass(frozen=True)
class Keypoints:
    """From the strongest: positions (N, 2) as x and y, diameters in pixels, angles in degrees, and descriptors.

    SIFT's descriptors are (N, 128), and SURF's (N, 64).
    """

    points: Floats
    sizes: Floats
    angles: Floats
    descriptors: Floats


@dataclass(frozen=True)
class Matches:
    """The moved image, matched positions (N, 2) in the original and in it, and which matches are right."""

    moved: Floats
    before: Floats
    after: Floats
    correct: NDArray[np.bool_]


def grey(photo: Pixels) -> Floats:
    """An RGB or grey photo as brightness from 0 to 1.

    >>> grey(np.array([[[0, 0, 0], [0, 255, 0], [255, 255, 255]]], "uint8")).round(2).tolist()
    [[0.0, 0.72, 1.0]]
    """
    return rgb2gray(photo) if photo.ndim == 3 else img_as_float(photo)


def sift(image: Floats) -> Keypoints:
    """Lowe's SIFT keypoints, strongest first: their `points`, `sizes`, `angles` and `descriptors`.

    >>> from skimage.data import camera
    >>> image = grey(camera()[::2, ::2])
    >>> keypoints = sift(image)
    >>> keypoints.points.shape[1], keypoints.descriptors.shape[1]
    (2, 128)
    """
    found, descriptors = cv2.SIFT.create().detectAndCompute(np.round(255 * check_grey(image)).astype(np.uint8), None)
    order = np.argsort([-point.response for point in found], kind="stable")
    return Keypoints(
        np.array([point.pt for point in found]).reshape(-1, 2)[order],
        np.array([point.size for point in found])[order],
        np.array([point.angle for point in found])[order],
        np.asarray(descriptors, "float32")[order] if found else np.zeros((0, 128), "float32"),
    )


def surf(image: Floats) -> Keypoints:
    """Bay's SURF keypoints, in the form that `sift` gives. It needs the package mahotas.

    >>> from skimage.data import camera
    >>> image = grey(camera()[::2, ::2])
    >>> if "SURF" in available_detectors():
    ...     assert surf(image).descriptors.shape[1] == 64
    """
    if not find_spec("mahotas"):
        raise CaplibError(f"SURF needs mahotas, which is not installed. {_GET_MAHOTAS}")
    from mahotas.features.surf import surf as mahotas_surf

    found = mahotas_surf(255 * check_grey(image), nr_octaves=4, nr_scales=6, initial_step_size=1, max_points=100_000)
    sizes, angles = 2 * found[:, 2], np.degrees(found[:, 5]) % 360  # a row starts with y, x, scale, score, sign, angle
    return Keypoints(found[:, 1::-1], sizes, angles, found[:, 6:].astype("float32"))


def available_detectors() -> dict[str, Callable[[Floats], Keypoints]]:
    """`sift` and `surf` by name. If mahotas is not installed, SURF is left out with a note.

    >>> available_detectors()["SIFT"] is sift
    True
    """
    if find_spec("mahotas"):
        return {"SIFT": sift, "SURF": surf}
    warnings.warn(f"SURF is left out, because mahotas is not installed. {_GET_MAHOTAS}", InputWarning, stacklevel=2)
    return {"SIFT": sift}


def repeatability(
    detect: Callable[[Floats], Keypoints],
    image: Floats,
    angle: float = 0,
    scale: float = 1,
    noise: float = 0,
    count: int = 100,
    tolerance: float = 3,
) -> float:
    """The share of keypoints that are found again after turning, scaling, and adding noise of that deviation.

    Each view gives its `count` strongest keypoints in a disc that both show, so that finding more does not pay. One is
    found again if it is within `tolerance` pixels of one from the other view, in the original's pixels.

    >>> from skimage.data import camera
    >>> image = grey(camera()[::2, ::2])
    >>> repeatability(sift, image)
    1.0
    >>> 0.5 < repeatability(sift, image, angle=30) < 1
    True
    """
    moved, affine = _transform(image, angle, scale)
    moved = np.clip(moved + np.random.default_rng(0).normal(0, noise, moved.shape), 0, 1)
    centre = (np.array(image.shape[::-1]) - 1) / 2
    radius = 0.45 * min(image.shape) / max(1, scale)
    mapped_back = np.linalg.solve(affine[:, :2], (detect(moved).points - affine[:, 2]).T).T
    kept = []
    for points in (detect(image).points, mapped_back):
        _, first_occurrences = np.unique(points, axis=0, return_index=True)  # SIFT repeats a point for each angle
        distinct = points[np.sort(first_occurrences)]
        in_disc = np.linalg.norm(distinct - centre, axis=1) < radius
        kept.append(distinct[in_disc][:count])
    before, after = kept
    if len(before) == 0 or len(after) == 0:
        return 0.0
    distances, _ = KDTree(after).query(before)
    return float(np.mean(distances <= tolerance))


def _transform(image: Floats, angle: float, scale: float) -> tuple[Floats, Floats]:
    """The image rotated and scaled about its centre, and the affine matrix (2, 3) that does that."""
    height, width = check_grey(image).shape
    affine = np.asarray(cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, scale), float)
    return np.asarray(cv2.warpAffine(check_grey(image), affine, (width, height)), float), affine


def match_under(
    image: Floats, angle: float = 0, scale: float = 1, ratio: float = 0.75, tolerance: float = 3
) -> Matches:
    """Turn the image anticlockwise by `angle` degrees, scale it, and match keypoints by their descriptors alone.

    A match is kept if its distance is under `ratio` times the runner-up's, and is correct if it lands within
    `tolerance` pixels of where the motion took its keypoint.

    >>> from skimage.data import camera
    >>> image = grey(camera()[::2, ::2])
    >>> bool(match_under(image, angle=30).correct.mean() > 0.9)
    True
    """
    moved, affine = _transform(image, angle, scale)
    first, second = sift(image), sift(moved)
    enough = len(first.points) > 0 and len(second.points) > 1
    nearest = cv2.BFMatcher().knnMatch(first.descriptors, second.descriptors, k=2) if enough else []
    kept = [best for best, runner_up in nearest if best.distance < ratio * runner_up.distance]
    before, after = first.points[[m.queryIdx for m in kept]], second.points[[m.trainIdx for m in kept]]
    expected = before @ affine[:, :2].T + affine[:, 2]
    return Matches(moved, before, after, np.linalg.norm(after - expected, axis=1) <= tolerance)
