"""The blind ratings of a user's study: their method and their results."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from caplib.evaluation import tables
from caplib.evaluation.intervals import confidence_text
from caplib.report.findings import Findings
from caplib.report.paper import Paper, cite


def write(paper: Paper, findings: Findings) -> None:
    if not (rated := findings.facts.get("ratings")):
        return
    level = confidence_text(rated[0]["confidence"])
    paper.heading("Method", "Blind rating")
    paper.say(
        "Method",
        "Raters saw a test photo with the captions of two systems' first seeds, in a random order and without names. "
        "They chose the better one, or neither. Photos on which the two captions are the same were not shown. A photo "
        "goes to the system that more of its raters chose, and the preference is a system's share of the photos that "
        f"went to either, with Wilson's {level} interval. Krippendorff's alpha {cite('krippendorff')} measures how "
        "well raters agree: 1 is always, and 0 is no more than by chance.",
    )
    rows = [
        {"Question": findings.label(each["question"]), "Raters": str(each["raters"])}
        | {"A wins": str(each["a"]), "B wins": str(each["b"]), "Ties": str(each["ties"])}
        | {"Same": str(each["same_captions"]), "A's share %": _share(each)}
        | {"Alpha": tables.ABSENT if each["agreement"] is None else f"{each['agreement']:.2f}"}
        for each in rated
    ]
    note = f"Counts of photos. A is the question's first system. Same: equal captions. The interval is {level}."
    table = paper.table("ratings", tables.Table(pd.DataFrame(rows), (note,)), f"Raters' choices. {note}")
    paper.heading("Results", "What raters prefer")
    paper.say("Results", f"{table} counts the raters' choices.", *map(findings.preference, rated))


def _share(rated: Mapping[str, Any]) -> str:
    low, high = rated["interval"]
    return (
        tables.ABSENT if rated["share"] is None else f"{100 * rated['share']:.0f} [{100 * low:.0f}, {100 * high:.0f}]"
    )
