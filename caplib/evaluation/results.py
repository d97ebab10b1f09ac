"""The results folder: <experiment>/seed<N>/ holds scores.json, per_photo.csv, predictions.json and history.csv."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from caplib import store
from caplib.errors import CaplibError
from caplib.evaluation.files import read_results
from caplib.evaluation.scoring import MATCHES, METRICS, Scores

__all__: list[str] = []

SCORES, PER_PHOTO, PREDICTIONS, HISTORY = FILES = ("scores.json", "per_photo.csv", "predictions.json", "history.csv")


@dataclass(frozen=True)
class System:
    """The runs of one experiment, by seed. `folders` is empty for a system that was scored from a results file."""

    name: str
    runs: tuple[Scores, ...]
    folders: tuple[Path, ...] = ()

    @property
    def facts(self) -> dict[str, Any]:
        """The first run's scores.json. All but its scores and provenance hold for every run."""
        return self.runs[0].summary

    @property
    def title(self) -> str:
        return self.facts.get("title", self.name)

    @property
    def protocol(self) -> dict[str, Any]:
        return self.facts["protocol"]

    @property
    def trained(self) -> bool:
        """False for a baseline that has no randomness, and so needs no seeds."""
        return self.facts.get("trained", True)

    def captions(self) -> dict[str, str]:
        """The first seed's captions."""
        return read_results(self.folders[0] / PREDICTIONS)

    def histories(self) -> list[pd.DataFrame]:
        return [pd.read_csv(folder / HISTORY) for folder in self.folders if (folder / HISTORY).exists()]


def write_result(
    folder: Path,
    scores: Scores,
    facts: Mapping[str, Any],
    captions: Mapping[Any, str] | None,
    history: pd.DataFrame | None,
) -> None:
    """Write one seed's files, scores.json last. Other seeds made with other settings or data are withdrawn."""
    with store.locked(folder.parent):
        for other in seed_folders(folder.parent):
            if other == folder or store.read_manifest(other / SCORES).get("fingerprint") != facts["fingerprint"]:
                remove_result(other)
        store.write_csv(folder / PER_PHOTO, scores.per_photo.drop(columns=["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4"]))
        if captions is not None:
            entries = [{"image_id": image_id, "caption": caption} for image_id, caption in captions.items()]
            store.write_json(folder / PREDICTIONS, entries, indent=None)
        if history is not None:
            store.write_csv(folder / HISTORY, history)
        store.write_manifest(folder / SCORES, **scores.summary, **facts)


def remove_result(folder: Path) -> None:
    for name in FILES:
        (folder / name).unlink(missing_ok=True)
    if not any(folder.iterdir()):
        folder.rmdir()


def seed_folders(experiment: Path) -> list[Path]:
    """The finished seeds of an experiment, in order."""
    found = [path.parent for path in experiment.glob(f"seed*/{SCORES}") if re.fullmatch(r"seed\d+", path.parent.name)]
    return sorted(found, key=lambda folder: int(folder.name.removeprefix("seed")))


def load_system(folder: Path) -> System:
    """An experiment's folder, or the folder of one of its seeds."""
    one_seed = (folder / SCORES).exists()
    folders = [folder] if one_seed else seed_folders(folder)
    if not folders:
        raise CaplibError(f"{folder} holds no finished run: wanted seed0/{SCORES} in it. Pass an experiment's folder.")
    runs = tuple(_load_run(seed) for seed in folders)
    for seed, run in zip(folders, runs, strict=True):
        if any(run.summary.get(key) != runs[0].summary.get(key) for key in ("protocol", "settings")):
            raise CaplibError(
                f"{seed} and {folders[0].name} differ in protocol or settings, so they are not seeds of one "
                "experiment. Move one to a folder of its own."
            )
    named = folder.resolve()
    return System(f"{named.parent.name}/{named.name}" if one_seed else named.name, runs, tuple(folders))


def load_results(folder: Path) -> dict[str, System]:
    """Every finished experiment of a results folder, by name."""
    experiments = [path for path in sorted(folder.glob("*/")) if seed_folders(path)]
    if not experiments:
        raise CaplibError(
            f"{folder} holds no results: wanted <experiment>/seed0/{SCORES} in it. `caplib run` ends by naming its "
            "results folder."
        )
    return {path.name: load_system(path) for path in experiments}


def _load_run(folder: Path) -> Scores:
    summary = store.read_manifest(folder / SCORES)
    if absent := [key for key in (*METRICS, "protocol") if key not in summary]:
        raise CaplibError(f'{folder / SCORES} has no "{absent[0]}". Score that run again.')
    numbers = ["length", "reference_length", *MATCHES, "ROUGE_L", "CIDEr"]
    try:
        types = {"image_id": str} | dict.fromkeys(numbers, float)
        table = pd.read_csv(folder / PER_PHOTO, dtype=types, keep_default_na=False)[["image_id", *numbers]]
    except (OSError, ValueError, KeyError) as error:
        raise CaplibError(f"Cannot read {folder / PER_PHOTO} ({error}). Score that run again.") from error
    if not len(table) == table["image_id"].nunique() == summary["protocol"]["photos"]:
        raise CaplibError(
            f"{folder / PER_PHOTO} has {len(table):,} rows, not one for each of {summary['protocol']['photos']:,} "
            "photos. Score that run again."
        )
    return Scores(summary, table)
