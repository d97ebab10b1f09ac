"""The blind ratings of a user's study: their method and their results."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from caplib.evaluation import tables
from caplib.evaluation.intervals import confidence_text
from caplib.report.findings import Findings
from caplib.report.paper import Paper, cite
from caplib.report.preferences import alpha_text, tally_of
from caplib.report.prose import spelled


def write(paper: Paper, findings: Findings) -> None:
    if not (rated := findings.facts.get("ratings")):
        return
    level = confidence_text(rated[0]["confidence"])
    widened = ""
    if len(rated) > 1:
        widened = f" The level is raised from 95% because {spelled(len(rated))} questions were rated (Bonferroni)."
    paper.heading("Method", "Blind rating")
    paper.say(
        "Method",
        "Raters saw a test photo with the captions of two systems' first seeds, in a random order and without names. "
        "They chose the better one, or neither. Photos on which the two captions are the same were not shown. A system "
        "wins a photo if its caption got more votes than each of the other two answers. Any other photo is a tie. The "
        "preference is a system's share of the photos that have a winner, with the exact (Clopper-Pearson) "
        f"{level} interval.{widened} The interval covers the choice of photos, and not the choice of raters or seeds. "
        f"Krippendorff's alpha {cite('krippendorff')} measures how well raters agree: 1 is always, and 0 is no more "
        "than by chance.",
    )
    rows = [_row(findings.label(each["question"]), each) for each in rated]
    note = (
        f"Counts of photos. A is the question's first system. Same: equal captions. In brackets: the {level} interval."
    )
    if any(tally_of(each).share is None for each in rated):
        note += f" A share needs at least {spelled(tally_of(rated[0]).needed)} photos with a winner."
    table = paper.table("ratings", tables.Table(pd.DataFrame(rows), (note,)), f"Raters' choices. {note}")
    paper.heading("Results", "What raters prefer")
    paper.say("Results", f"{table} counts the raters' choices.", *map(findings.preference, rated))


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
