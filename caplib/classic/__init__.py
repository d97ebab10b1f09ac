"""Vision before learning: edges, corners and keypoints. Images are grey arrays (H, W) from 0 to 1."""

from caplib.classic.edges import canny, harris_corners, harris_response
from caplib.classic.keypoints import available_detectors, grey, match_under, repeatability, sift, surf

__all__ = [
    "available_detectors",
    "canny",
    "grey",
    "harris_corners",
    "harris_response",
    "match_under",
    "repeatability",
    "sift",
    "surf",
]
