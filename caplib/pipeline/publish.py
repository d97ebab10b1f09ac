"""Copying a run's finished results into a folder that is meant to be committed."""

from pathlib import Path

from caplib import store
from caplib.errors import CaplibError
from caplib.evaluation.results import FILES, load_results, remove_result, seed_folders

__all__: list[str] = []

# Figures whose photos may be redistributed. The data sets' photos may not.
_OPEN_FIGURES = ("classic_*", "*_samples.*")


def publish(source: Path, target: Path, *, with_photos: bool = False) -> list[str]:
    """Replace the target's copy of each of the source's experiments, leave its others alone, and name those copied."""
    if target.resolve() == source.resolve():
        raise CaplibError(f"{target} is the run's own results folder. Pass another as --results.")
    results = load_results(source)
    profiles = {system.facts["profile"] for system in results.values()}
    if any(seed_folders(path) for path in target.glob("*/")):
        others = {system.facts.get("profile") for system in load_results(target).values()} - profiles
        if others:
            raise CaplibError(
                f"{target} holds results of the {others.pop()} profile, and these are of {profiles.pop()}. "
                "Pass another folder as --results."
            )
    for name, system in results.items():
        for old in seed_folders(target / name):
            remove_result(old)
        for file in (folder / file for folder in system.folders for file in reversed(FILES)):  # scores.json last
            if file.exists():
                _copy(file, source, target)
    patterns = ("[!.]*",) if with_photos else _OPEN_FIGURES
    for file in [*source.glob("data/[!.]*.json"), *(file for p in patterns for file in source.glob(f"figures/{p}"))]:
        _copy(file, source, target)
    return list(results)


def _copy(file: Path, source: Path, target: Path) -> None:
    store.write_bytes(target / file.relative_to(source), file.read_bytes())
