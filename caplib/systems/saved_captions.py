"""A system whose captions a study's saved folder already holds, so that no computer does its work again."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from caplib import store
from caplib.data.examples import ImageId
from caplib.evaluation.results import HISTORY, PREDICTIONS, SCORES, kept_result
from caplib.folders.outputs import Outputs
from caplib.store import legacy
from caplib.systems.system import CaptionSystem, Provenance, TestData
from caplib.versions.library import Code
from caplib.versions.reuse import accepts


@dataclass(frozen=True)
class SavedCaptions(CaptionSystem):
    """It stands in for the `original`, with the captions of the result in `folder`. It has no jobs."""

    original: CaptionSystem
    folder: Path

    def __post_init__(self) -> None:
        vars(self).update(seed=self.original.seed, cleaning=self.original.cleaning)

    def key(self, test: TestData) -> str:
        return self.original.key(test)

    def describe(self, test: TestData) -> dict[str, Any]:
        return self.original.describe(test)

    def code(self) -> dict[str, Code]:
        return self.original.code()

    def captions(self, test: TestData) -> dict[ImageId, str]:
        return read_predictions(self.folder)

    def provenance(self) -> Provenance:
        metadata = store.read_manifest(self.folder / SCORES)
        return Provenance(
            {stage: metadata.get("code", {}).get(stage) for stage in self.code()}, metadata.get("training", {})
        )

    def history(self) -> pd.DataFrame | None:
        return pd.read_csv(self.folder / HISTORY) if (self.folder / HISTORY).exists() else None

    def outdated_stages(self) -> list[str]:
        """Those that other code did, unless the user keeps such work."""
        stored = self.provenance().code
        return [stage for stage, current in self.code().items() if not accepts(stored[stage], current)]


def read_predictions(folder: Path) -> dict[ImageId, str]:
    return {entry["image_id"]: entry["caption"] for entry in store.read_json(folder / PREDICTIONS)}


def saved_versions(system: CaptionSystem, test: TestData, outputs: Outputs) -> Sequence[SavedCaptions]:
    """The whole results in the saved study that hold this system's captions, whatever code made them."""
    if outputs.saved is None or not system.costly:
        return []
    key, found = system.key(test), []
    for folder in outputs.saved.results(system.seed):
        metadata = store.cached_manifest(folder / SCORES)
        if "captions_key" in metadata:
            same = metadata["captions_key"] == key
        else:
            fingerprint = legacy.captioner_fingerprint(metadata)
            same = fingerprint is not None and fingerprint == system.describe(test)["fingerprint"]
        if same and (folder / PREDICTIONS).exists() and kept_result(folder):
            found.append(SavedCaptions(system, folder))
    return found


def reusing_saved(system: CaptionSystem, test: TestData, outputs: Outputs) -> CaptionSystem:
    """The system's saved captions if they may be used, and otherwise the system itself."""
    return next((saved for saved in saved_versions(system, test, outputs) if not saved.outdated_stages()), system)
