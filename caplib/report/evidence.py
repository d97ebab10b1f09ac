"""A results folder, as the paper's templates see it."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from caplib import store
from caplib.encoders.specs import encoder_title
from caplib.evaluation.results import System, load_results
from caplib.evaluation.tables import with_baselines


def with_metadata(system: System, **metadata: str) -> System:
    return replace(system, runs=tuple(replace(run, summary=run.summary | metadata) for run in system.runs))


def titled(system: System, title: str) -> System:
    return with_metadata(system, title=title)


def quoted(system: System) -> System:
    """A title may be any phrase, so in a sentence it needs quotation marks."""
    return titled(system, f"“{system.title}”")


def with_encoders(systems: Iterable[System]) -> list[System]:
    """With the encoder in the titles of the baselines that depend on it, for a paper that has several."""
    return [
        titled(system, f"{system.title} ({encoder_title(system.facts['settings']['encoder'])})")
        if system.facts.get("baseline") in ("shuffled", "nearest")
        else system
        for system in systems
    ]


def baseline(systems: Iterable[System], kind: str) -> System | None:
    return next((system for system in systems if system.facts.get("baseline") == kind), None)


class Evidence:
    """Each template takes the experiments that it reports on, and names the test sets that they were scored on."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.systems = folder, load_results(folder)
        profiles = {system.facts.get("profile", "") for system in self.systems.values()}
        self.profile: str = "demo" if "demo" in profiles else min(profiles)
        self.test_sets: dict[str, System] = {}
        self.all_systems = self.systems

    def about(self, names: Iterable[str]) -> "Evidence":
        """For a paper on these experiments and their baselines alone. `all_systems` still has the others."""
        part = copy(self)
        part.systems, part.test_sets = {system.name: system for system in self.take(names)}, {}
        return part

    @property
    def real(self) -> bool:
        """Whether scores may stand beside published ones."""
        return self.profile != "demo"

    @property
    def models(self) -> list[System]:
        """All but the baselines."""
        return [system for system in self.systems.values() if "baseline" not in system.facts]

    def take(self, names: Iterable[str]) -> list[System]:
        """Those of the named experiments that are there, then their baselines."""
        return with_baselines(self.systems, [name for name in names if name in self.systems])

    def test_set(self, name: str, system: System) -> str:
        """A phrase for a system's test set. One that has a name keeps it, and two never share one."""
        known = next((known for known, other in self.test_sets.items() if other.protocol == system.protocol), None)
        if known is None:
            known = f"{name} {len(self.test_sets) + 1}" if name in self.test_sets else name
            self.test_sets[known] = system
        return f"the test set “{known}”"

    def data(self, name: str) -> dict[str, Any]:
        """results/data/<name>.json, empty if the lesson that writes it has not run."""
        path = self.folder / "data" / f"{name}.json"
        return store.read_manifest(path) if path.exists() else {}

    def fine_tuning(self, encoder: str, stopped_early: bool = False) -> dict[str, Any]:
        """How this encoder was fine-tuned, or nothing if it was not. `stopped_early` asks for that kind of run."""
        for path in sorted(self.folder.glob("data/finetune*.json")):
            record = store.read_manifest(path)
            if record["encoder"] == encoder and bool(record.get("settings", {}).get("patience")) == stopped_early:
                return record
        return {}

    def pictures(self) -> list[Path]:
        """The stems of the figures that lessons drew, since they need photos."""
        return [pdf.with_suffix("") for pdf in sorted(self.folder.glob("figures/*.pdf"))]

    def picture(self, name: str) -> Path | None:
        stem = self.folder / "figures" / name
        return stem if stem.with_suffix(".pdf").exists() else None
