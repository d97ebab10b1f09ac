"""A results folder, as the parts of the report see it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from caplib import store
from caplib.evaluation.results import System, load_results
from caplib.evaluation.tables import with_baselines


class Evidence:
    """Each part takes the experiments that it reports on."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.systems = folder, load_results(folder)
        profiles = {system.facts.get("profile", "") for system in self.systems.values()}
        self.profile: str = "demo" if "demo" in profiles else min(profiles)

    def take(self, names: Sequence[str]) -> list[System]:
        """Those of the named experiments that are there, then their baselines."""
        return with_baselines(self.systems, [name for name in names if name in self.systems])

    def data(self, name: str) -> dict[str, Any]:
        """results/data/<name>.json, empty if the lesson that writes it has not run."""
        path = self.folder / "data" / f"{name}.json"
        return store.read_manifest(path) if path.exists() else {}

    def fine_tuning(self, encoder: str) -> dict[str, Any]:
        """How this encoder was fine-tuned, or nothing if it was not."""
        found = (store.read_manifest(path) for path in sorted(self.folder.glob("data/finetune*.json")))
        return next((facts for facts in found if facts["encoder"] == encoder), {})

    def picture(self, name: str) -> Path | None:
        """The stem of a figure that a notebook drew, since it needs photos."""
        stem = self.folder / "figures" / name
        return stem if all(stem.with_suffix(suffix).exists() for suffix in (".pdf", ".png")) else None
