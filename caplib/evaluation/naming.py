"""How often a caption names the subject of a photo."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from caplib.data import Example
from caplib.evaluation.tables import ABSENT, Table


def count_named(captions: Sequence[str], things: Sequence[Example]) -> int:
    """The captions that hold the last word of their photo's label, as a whole word."""
    return sum(_words(thing.captions[0])[-1] in _words(said) for said, thing in zip(captions, things, strict=True))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold()) or [""]


def naming_table(systems: Sequence[Mapping[str, Any]]) -> Table:
    """Each system has its "title", the number of "photos", and how many each seed "named"."""
    rows = []
    for system in systems:
        named, photos = np.mean(system["named"]), system["photos"]
        low, high = binomtest(round(named), photos).proportion_ci(method="wilson")
        row = {"System": system["title"], "Seeds": str(len(system["named"])) if system["trained"] else ABSENT}
        row |= {"Photos": f"{photos:,}", "Named %": f"{100 * named / photos:.1f}"}
        rows.append(row | {"95% interval": f"[{100 * low:.0f}, {100 * high:.0f}]"})
    note = (
        "Named: the caption holds the last word of the photo's label, as a mean over seeds. A true but more general "
        'word, such as "bird" for a magpie, does not count. The intervals are Wilson\'s, over photos.'
    )
    return Table(pd.DataFrame(rows), (note,))
