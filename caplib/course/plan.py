"""The experiments that lessons will run, from what their metadata says that they need."""

from collections.abc import Collection

from caplib.config import Experiment
from caplib.studies import arabic, modern
from caplib.workspace import Workspace


def on_regions(workspace: Workspace, needs: Collection[str]) -> list[tuple[Experiment, range]]:
    """Those of the Arabic study and the ladder, each with its seeds."""
    planned = []
    if "maps" in needs:
        rows = arabic.rows(workspace)
        chosen = rows.values() if "side-tasks" in needs else [rows[arabic.BASELINE]]
        planned += [(row, arabic.seeds_of(workspace, row.name)) for row in (*chosen, arabic.english(workspace))]
    if "ladder" in needs:
        planned += [(rung, modern.seeds_of(workspace, name)) for name, rung in modern.ladder(workspace).items()]
    if "arabic-best" in needs:
        planned += [(candidate, range(1)) for candidate in modern.arabic_candidates(workspace).values()]
        planned.append((modern.arabic_best(workspace), workspace.seeds))
    return planned
