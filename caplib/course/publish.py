"""Copying a run's finished results into a folder that is meant to be committed."""

from pathlib import Path
from typing import NamedTuple

from caplib import store
from caplib.errors import CaplibError
from caplib.evaluation.results import (
    FILES,
    SCORES,
    kept_result,
    load_results,
    repeats,
    same_code,
    same_experiment,
    seed_folders,
)
from caplib.plots import style
from caplib.store.staging import Destination

# Figures whose photos may be redistributed. The data sets' photos may not.
_OPEN_FIGURES = ("classic_*", "*_samples.*", "attention_pretrained.*")


class Published(NamedTuple):
    experiments: list[str]
    discarded: list[str]


def publish(source: Path, target: Path, *, with_photos: bool = False, replace: bool = False) -> Published:
    """Add the source's seeds, records and figures to the target, and keep the rest of what is there.

    Where that would discard something, it is refused unless `replace` is set.
    """
    if target.resolve() == source.resolve():
        raise CaplibError(f"{target} is the run's own results folder. Pass another as --results.")
    results = load_results(source)
    check_profile({system.facts["profile"] for system in results.values()}, target)
    new_seeds, old_seeds = [], []
    for name, system in results.items():
        new_seeds += [seed for seed in system.folders if not _adds_nothing(seed, target / name / seed.name)]
        old_seeds += _outdated(system.folders, target / name)
    patterns = ("[!.]*",) if with_photos else _OPEN_FIGURES
    others = [*source.glob("data/[!.]*.json"), *(file for p in patterns for file in source.glob(f"figures/{p}"))]
    old_others = [old for file in others if _differs(file, old := target / file.relative_to(source))]
    files = [*(seed / name for seed in new_seeds for name in FILES if (seed / name).exists()), *others]
    if damaged := [file for file in files if not store.is_whole(file, {})]:
        raise CaplibError(f"{damaged[0]} is damaged, so nothing was copied. Run its lesson again.")

    advice = "Move them away, or pass another folder as --results."
    destination = Destination(target, exempt=_is_result, advice=advice)
    gone = _names([*old_others, *(seed / name for seed in old_seeds for name in FILES)], target)
    destination.check(gone)
    discarded = _names([*old_seeds, *old_others], target)
    if discarded and not replace:
        raise CaplibError(
            f"{target} holds results with other settings, data, code or scores under the same names: "
            f"{', '.join(discarded)}. Nothing was copied. Pass another folder as --results, or pass --replace to "
            "discard them."
        )
    with destination.staged(remove=gone, last=[SCORES]) as stage:
        for file in files:
            store.write_bytes(stage / file.relative_to(source), file.read_bytes())
    return Published(list(results), discarded)


def _names(paths: list[Path], folder: Path) -> list[str]:
    return sorted({path.relative_to(folder).as_posix() for path in paths})


def check_profile(profiles: set[str], target: Path) -> None:
    seeds = [seed for experiment in target.glob("*/") for seed in seed_folders(experiment)]
    if others := {store.cached_manifest(seed / SCORES).get("profile") for seed in seeds} - profiles - {None}:
        raise CaplibError(
            f"{target} holds results of the {others.pop()} profile, and these are of {profiles.pop()}. "
            "Pass another folder as --results."
        )


def _adds_nothing(new: Path, old: Path) -> bool:
    """Whether the published seed has all that the new one has. It may have more, where the new one lacks METEOR."""
    return bool(kept_result(old)) and repeats(old, new)


def _outdated(new_seeds: tuple[Path, ...], published: Path) -> list[Path]:
    """An experiment's published seeds that cannot stay beside the new ones."""
    by_name, outdated = {seed.name: seed for seed in new_seeds}, []
    # Seeds of other code may stand beside these only if this code gives the published scores again.
    reproduced = any(repeats(seed, published / seed.name) for seed in new_seeds)
    for old in seed_folders(published):
        new = by_name.get(old.name)
        if new:
            stays = repeats(new, old) or _adds_nothing(new, old)
        else:
            stays = same_experiment(old, new_seeds[0]) and (reproduced or same_code(old, new_seeds[0]))
        if not stays:
            outdated.append(old)
    return outdated


def _differs(new: Path, old: Path) -> bool:
    if not old.is_file():
        return False
    if new.suffix == ".json":  # git may have changed the line endings
        return store.cached_json(new) != store.cached_json(old)
    return store.digest(new) != store.digest(old)


def _is_result(file: Path) -> bool:
    """Whether a published file is of caplib's making. The ledger cannot tell, since git changes these folders too."""
    if file.parent.name == "figures":
        return style.looks_saved(file)
    return "profile" in store.cached_manifest(file if file.parent.name == "data" else file.with_name(SCORES))
