"""Scores for captions, and comparisons that say how sure they are. Nothing here imports Keras."""

from caplib.evaluation.comparing import compare
from caplib.evaluation.scoring import score

__all__ = ["compare", "score"]
