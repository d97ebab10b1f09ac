"""Where SigLIPScore fails: false captions that it scores above the true ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from scipy.stats import binomtest

from caplib.data.questions import CaptionPair
from caplib.evaluation.learned import siglip_scores
from caplib.evaluation.tables import Table

__all__ = ["blind_spots", "blind_spots_table"]

# SugarCrepe's kinds of false caption.
CHANGES = {
    "replace_obj": "An object is replaced",
    "replace_att": "An attribute is replaced",
    "replace_rel": "A relation is replaced",
    "add_obj": "An object is added",
    "add_att": "An attribute is added",
    "swap_att": "Two attributes are swapped",
    "swap_obj": "Two objects are swapped",
}


def blind_spots(pairs: Sequence[CaptionPair]) -> dict[str, Any]:
    """For each kind of pair, their number, and in how many the true caption has the higher SigLIPScore.

    >>> from caplib.data.samples import sample_photos
    >>> blind_spots([CaptionPair(sample_photos()["cat"], "replace_obj", "a cat", "a rocket")])
    {'kinds': {'replace_obj': {'pairs': 1, 'right': 1}}}
    """
    photos = [pair.photo for pair in pairs]
    captions = [pair.true for pair in pairs] + [pair.false for pair in pairs]
    true, false = siglip_scores(2 * photos, captions).reshape(2, -1)
    by_kind = pd.Series(true > false).groupby(pd.Series([pair.kind for pair in pairs]))
    return {"kinds": {kind: {"pairs": len(right), "right": int(right.sum())} for kind, right in by_kind}}


def blind_spots_table(facts: Mapping[str, Any]) -> Table:
    """From what `blind_spots` gives, with the kind that SigLIP is best at first.

    >>> blind_spots_table({"kinds": {"swap_obj": {"pairs": 100, "right": 60}}}).cells.values.tolist()
    [['Two objects are swapped', '100', '60', '[50, 69]']]
    """
    rows = []
    for kind, count in sorted(facts["kinds"].items(), key=lambda item: -item[1]["right"] / item[1]["pairs"]):
        low, high = binomtest(count["right"], count["pairs"]).proportion_ci(method="wilson")
        row = {"In the false caption": CHANGES.get(kind, kind), "Pairs": f"{count['pairs']:,}"}
        row["Accuracy %"] = f"{100 * count['right'] / count['pairs']:.0f}"
        rows.append(row | {"95% interval": f"[{100 * low:.0f}, {100 * high:.0f}]"})
    note = (
        "Accuracy: how often the true caption has the higher SigLIPScore. Guessing gives 50%. "
        "The pairs are drawn from SugarCrepe, "
        "whose false captions a model wrote and people checked. The intervals are Wilson's."
    )
    return Table(pd.DataFrame(rows), (note,))
