"""One experiment carried out: features, training, search, scores."""

from caplib.runs.features import extract_features, fine_tune
from caplib.runs.run import Run

__all__ = ["Run", "extract_features", "fine_tune"]
