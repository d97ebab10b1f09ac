"""Scores for captions, and comparisons that say how sure they are. Nothing here imports Keras."""

from typing import TYPE_CHECKING, Any

from caplib.evaluation.scoring import score

if TYPE_CHECKING:
    from caplib.evaluation.comparing import compare

__all__ = ["compare", "score"]


def __getattr__(name: str) -> Any:
    """`compare` needs SciPy and pandas, which load slowly, and `score` does not."""
    if name != "compare":
        raise AttributeError(f"module 'caplib.evaluation' has no attribute {name!r}")
    from caplib.evaluation.comparing import compare

    return compare


def __dir__() -> list[str]:
    return [*globals(), "compare"]
