"""The counts and the table of blind ratings. `rated` is one entry of a study's "ratings"."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from caplib.evaluation import tables
from caplib.evaluation.ratings import Tally
from caplib.report.prose import single_spaced


def tally_of(rated: Mapping[str, Any]) -> Tally:
    return Tally(rated["a"], rated["b"], rated["ties"], rated["confidence"])


def any_undecided(ratings: Sequence[Mapping[str, Any]]) -> bool:
    """Whether a question has too few photos with a winner for a share."""
    return any(tally_of(rated).share is None for rated in ratings)


def alpha_text(alpha: float) -> str:
    return f"{alpha:z.2f}".replace("-", "−")


def ratings_table(ratings: Sequence[Mapping[str, Any]], labels: Mapping[str, str], note: str) -> tables.Table:
    """`labels` has each question's name for its row."""
    rows = [_row(labels[rated["question"]], rated) for rated in ratings]
    return tables.Table(pd.DataFrame(rows), (single_spaced(note),))


def _row(question: str, rated: Mapping[str, Any]) -> dict[str, str]:
    tally = tally_of(rated)
    share = tables.ABSENT
    if tally.share is not None:
        low, high = tally.interval
        share = f"{100 * tally.share:.0f} [{100 * low:.0f}, {100 * high:.0f}]"
    return {
        "Question": question,
        "Raters": str(rated["raters"]),
        "A wins": str(tally.a),
        "B wins": str(tally.b),
        "Ties": str(tally.ties),
        "Same": str(rated["same_captions"]),
        "A's share %": share,
        "Alpha": tables.ABSENT if rated["agreement"] is None else alpha_text(rated["agreement"]),
    }
