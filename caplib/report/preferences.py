"""The verdict of blind ratings, in words."""

from collections.abc import Mapping
from typing import Any


def preference_text(rated: Mapping[str, Any], first: str, second: str) -> str:
    """`rated` is one entry of a study's "ratings", and `first` and `second` are its systems' titles."""
    low, high = rated["interval"]
    if rated["share"] is None:
        return f"Raters find no photo on which {first} or {second} is better."
    verdict = f"Raters prefer {first} to {second}" if low > 0.5 else f"Raters prefer {second} to {first}"
    if low <= 0.5 <= high:
        verdict = f"Raters show no clear preference between {first} and {second}"
    alpha = "Their agreement cannot be measured."
    if rated["agreement"] is not None:
        alpha = f"Their agreement is an alpha of {rated['agreement']:.2f}."
    share = f"{first} wins {rated['share']:.0%} of the decided photos, interval {low:.0%} to {high:.0%}"
    return f"{verdict} ({share}). {alpha}"
