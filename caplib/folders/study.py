"""The finished work in a study's `--out` folder, which a later run finds there on any machine.

Nothing is deleted from it. A result or a model that a run outdates is first copied to earlier/NAME-ID/.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from caplib import store
from caplib.evaluation.results import EARLIER, HISTORY, PREDICTIONS, SCORES
from caplib.store.staging import scratch_folder

SPLIT, NOTE = "split.json", "note.txt"


@dataclass(frozen=True)
class SavedStudy:
    """Each search gives the current work first, and then the earlier work, newest first.

    The `preferred` folders of earlier/ come before all others.
    """

    folder: Path
    preferred: frozenset[Path] = frozenset()

    def results(self, seed: int) -> list[Path]:
        """The folders of every system's results with this seed."""
        current = sorted(self.folder.glob(f"results/*/seed{seed}/{SCORES}"))
        return [file.parent for file in self._in_order(current, f"seed{seed}/{SCORES}")]

    def models(self) -> list[tuple[Path, Path]]:
        """Each model's folder, with the file of its training history."""
        found = []
        for file in self._in_order(sorted(self.folder.glob(f"models/*/{store.MANIFEST}")), f"model/{store.MANIFEST}"):
            model = file.parent
            results = self.folder / "results" / model.name if model.parent.name == "models" else model.parent
            found.append((model, results / "seed0" / HISTORY))
        return found

    def tunings(self) -> list[Path]:
        """The records of the settings that were tried on the validation set."""
        return self._in_order(sorted(self.folder.glob("results/data/tuning-*.json")), "tuning-*.json")

    def versions(self, system: str) -> list[Path]:
        """The folders that hold a first seed's captions under this system's name."""
        current = list(self.folder.glob(f"results/{system}/seed0/{PREDICTIONS}"))
        earlier = [file for file in self._in_order([], f"seed0/{PREDICTIONS}") if _system_of(file.parents[1]) == system]
        return [file.parent for file in (*current, *earlier)]

    def hub_commits(self) -> dict[str, str]:
        """The commit of each model of the Hugging Face hub that its results rest on, by the model's name."""
        commits = {}
        for file in self.folder.glob(f"results/*/seed0/{SCORES}"):
            facts = store.cached_manifest(file)
            if facts.get("encoder_commit"):
                commits[facts["settings"]["encoder"]] = facts["encoder_commit"]
            if facts.get("decoder_kind") == "language":
                commits[facts["settings"]["decoder"]["model"]] = facts["settings"]["decoder"]["version"]
            for model in (facts.get("source"), facts.get("started_from")):
                if model and "version" in model:
                    commits[model["name"]] = model["version"]
        return commits

    def set_aside(self, written: Iterable[str], stage: Path) -> list[Path]:
        """Copy to earlier/ what the files in `stage` would replace or leave out. Gives the new folders.

        `written` are the names of the files that caplib has written to the study's folder.
        """
        by_system: dict[str, dict[str, str]] = {}
        for system, name, new_name in self._work_among(written):
            by_system.setdefault(system, {})[name] = new_name
        places = []
        for system, names in by_system.items():
            if self._model_stays(system, stage):
                names = {name: new_name for name, new_name in names.items() if not name.startswith("models/")}
            if not all(self._stays(name, stage) for name in names):
                removed = not (stage / "results" / system).exists()
                places.append(self._copy(system, names, removed))
        return places

    def _work_among(self, written: Iterable[str]) -> Iterator[tuple[str, str, str]]:
        """For each file of a result or a model: its system, its name, and its name within a folder of earlier/."""
        for name in written:
            if not (self.folder / name).is_file():
                continue
            match name.split("/"):
                case ["results", "data", file] if file.startswith("tuning-"):
                    yield file.removeprefix("tuning-").removesuffix(".json"), name, file
                case ["results", system, seed, file]:
                    yield system, name, f"{seed}/{file}"
                case ["models", system, file]:
                    yield system, name, f"model/{file}"

    def _model_stays(self, system: str, stage: Path) -> bool:
        """Whether it is the very same model. Its search, its title and its card may still change."""
        old, new = (store.cached_manifest(top / "models" / system / store.MANIFEST) for top in (self.folder, stage))
        return bool(old) and all(old.get(key) == new.get(key) for key in ("fingerprint", "code", "training", "digests"))

    def _stays(self, name: str, stage: Path) -> bool:
        return (stage / name).is_file() and store.digest(stage / name) == store.digest(self.folder / name)

    def _copy(self, system: str, names: dict[str, str], removed: bool) -> Path:
        content = {new_name: store.digest(self.folder / name) for name, new_name in names.items()}
        place = self.folder / EARLIER / f"{system}-{store.fingerprint(content)[:8]}"
        if place.exists():
            return place
        place.parent.mkdir(exist_ok=True)
        reason = "the study no longer has this system" if removed else "its settings, its data or the code changed"
        note = f"This was the work of “{system}” until {time.strftime('%Y-%m-%d %H:%M')}, when {reason}.\n"
        with scratch_folder(self.folder) as new:
            for name, new_name in (names | {SPLIT: SPLIT}).items():
                if (self.folder / name).is_file():
                    store.write_bytes(new / new_name, (self.folder / name).read_bytes())
            store.write_text(new / NOTE, note + "If the study needs it again, caplib finds it here.\n")
            store.move(new, place)
        return place

    def _in_order(self, current: list[Path], pattern: str) -> list[Path]:
        """The current files, with those in the folders of earlier/ that match the pattern."""
        earlier = sorted(self.folder.glob(f"{EARLIER}/[!.]*/{pattern}"), key=lambda file: -file.stat().st_mtime_ns)
        return sorted([*current, *earlier], key=lambda file: self.preferred.isdisjoint(file.parents))


def _system_of(earlier: Path) -> str:
    return earlier.name.rpartition("-")[0]
