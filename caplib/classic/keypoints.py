"""SIFT keypoints through OpenCV, and how well they match after a known rotation and scaling."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.color import rgb2gray
from skimage.util import img_as_float

from caplib._arrays import Floats, Pixels
from caplib.classic.gradients import checked

__all__: list[str] = []


@dataclass(frozen=True)
class Keypoints:
    """Positions (N, 2) as x and y, diameters in pixels, angles in degrees, and descriptors (N, 128)."""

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
    """An RGB or grey photo as brightness from 0 to 1."""
    return rgb2gray(photo) if photo.ndim == 3 else img_as_float(photo)


def sift(image: Floats) -> Keypoints:
    found, descriptors = cv2.SIFT.create().detectAndCompute(np.round(255 * checked(image)).astype(np.uint8), None)
    return Keypoints(
        np.array([point.pt for point in found]).reshape(-1, 2),
        np.array([point.size for point in found]),
        np.array([point.angle for point in found]),
        np.asarray(descriptors, "float32") if found else np.zeros((0, 128), "float32"),
    )


def match_under(
    image: Floats, angle: float = 0, scale: float = 1, ratio: float = 0.75, tolerance: float = 3
) -> Matches:
    """Turn the image anticlockwise by `angle` degrees, scale it, and match keypoints by their descriptors alone.

    A match is kept if its distance is under `ratio` times the runner-up's, and is correct if it lands within
    `tolerance` pixels of where the motion took its keypoint.
    """
    height, width = checked(image).shape
    motion = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, scale)
    moved = np.asarray(cv2.warpAffine(checked(image), motion, (width, height)), float)
    first, second = sift(image), sift(moved)
    enough = len(first.points) > 0 and len(second.points) > 1
    nearest = cv2.BFMatcher().knnMatch(first.descriptors, second.descriptors, k=2) if enough else []
    kept = [best for best, runner_up in nearest if best.distance < ratio * runner_up.distance]
    before, after = first.points[[m.queryIdx for m in kept]], second.points[[m.trainIdx for m in kept]]
    expected = before @ motion[:, :2].T + motion[:, 2]
    return Matches(moved, before, after, np.linalg.norm(after - expected, axis=1) <= tolerance)
