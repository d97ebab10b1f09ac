"""Vision before learning: edges, corners and keypoints. Images are grey arrays (H, W) from 0 to 1."""

from caplib.classic.canny import canny
from caplib.classic.harris import harris_corners, harris_response
from caplib.classic.keypoints import grey, match_under, repeatability, sift, surf

__all__ = ["canny", "grey", "harris_corners", "harris_response", "match_under", "repeatability", "sift", "surf"]
