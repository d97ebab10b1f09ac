"""Whether a rerun of an experiment gives the score that caplib published for it."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from caplib.evaluation.metrics import DECIDING
from caplib.evaluation.published import published_table
from caplib.evaluation.results import System
from caplib.evaluation.tables import Table, design_of

_TABLE = "all_scores"


def against_published(systems: Iterable[System], *, changed_settings: bool = False) -> Table | str:
    """A score is reproduced if it lies within the published 95% interval, which covers seeds and test photos."""
    published = published_table(_TABLE).cells.set_index("Experiment").to_dict("index")
    rows = [_row(system, published[system.name], changed_settings) for system in systems if system.name in published]
    if not rows:
        return "caplib has published no scores of these experiments, so there is nothing to compare with."
    verdicts = [row["Reproduced"] for row in rows]
    tested, notes = verdicts.count("Yes") + verdicts.count("No"), ["CIDEr ×100."]
    if tested:
        notes.append(f"Reproduced within our 95% interval: {verdicts.count('Yes')} of {tested}.")
    if tested < len(rows):
        notes.append(
            "Scores on other photos or with other settings do not test ours, even where they are close. Ours are "
            "from the mini profile, on the data that docs/data.md describes."
        )
    if "No" in verdicts:
        notes.append("Our interval is for a mean over seeds, so with fewer seeds yours may miss it by chance.")
    return Table(pd.DataFrame(rows), tuple(notes))


def _row(system: System, ours: dict[str, Any], changed_settings: bool) -> dict[str, str]:
    yours = round(100 * system.interval(DECIDING).value, 1)
    is_within = float(ours["Low"]) <= yours <= float(ours["High"])
    if system.protocol["fingerprint"][:8] != ours["Test set"]:
        verdict = "Other test set"
    elif changed_settings or design_of(system) != ours["Settings"]:
        verdict = "Other settings"
    else:
        verdict = "Yes" if is_within else "No"
    return {
        "Experiment": system.name,
        "Yours": f"{yours:.1f}",
        "Ours": ours[DECIDING],
        "Our interval": f"[{ours['Low']}, {ours['High']}]",
        "Within it": "Yes" if is_within else "No",
        "Reproduced": verdict,
    }
