"""Which profile runs on which data, and where its output goes. Every lesson begins by making one."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from caplib import store
from caplib.config import Experiment, override, settings_of, typed
from caplib.data import Corpus, arabic, coco, flickr8k, union
from caplib.data.demo import demo_data
from caplib.data.examples import Labelled, photos_of
from caplib.data.tasks import task_photos
from caplib.encoders.specs import MIRRORED
from caplib.errors import CaplibError, unknown
from caplib.profiles import ARABIC_PROFILES, MINI_CLASS_SIZES, MINI_COCO_PHOTOS, MODERN_PROFILES, PROFILES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Workspace"]

_DATA = "data-folder.json"
_CORPORA = ("coco-all", "coco-people", "flickr8k", "flickr8k-coco", "flickr8k-arabic", "combined-arabic")


class Workspace:
    """A profile, a data folder, a number of seeds, and changed settings such as `{"training.epochs": 3}`.

    Output goes to `$CAPLIB_HOME/runs/<profile>`, or to a folder beside it for other settings or other data. A
    workspace with a `name` keeps its results, figures and report apart, and shares trained models and features.
    """

    def __init__(
        self,
        profile: str = "demo",
        data: str | Path | None = None,
        seeds: int = 1,
        settings: Mapping[str, Any] | None = None,
        *,
        name: str = "",
    ) -> None:
        if not re.fullmatch(r"[\w-]*", name):
            raise CaplibError(f'"{name}" cannot name a workspace\'s folder. Use letters, digits and hyphens.')
        self.settings = _typed(profile, settings or {})
        if isinstance(seeds, bool) or not isinstance(seeds, int) or not 1 <= seeds <= 100:
            raise CaplibError(f"seeds is {seeds!r}, but it must be a whole number from 1 to 100.")
        self.profile, self.seeds = profile, range(seeds)
        self._data = _checked_data(profile, data)
        self.base = self.changed(PROFILES[profile])
        self._name = name
        self._corpora: dict[tuple[str, object], Corpus] = {}
        self._tasks: dict[str, tuple[Labelled, Labelled]] = {}

    @cached_property
    def data(self) -> Path:
        """The data folder. The demo draws its own."""
        return self._data or demo_data()

    @cached_property
    def folder(self) -> Path:
        """Where its output goes. The first data folder to use a run's folder keeps it."""
        with store.locked(store.home() / "runs"):
            folder = run_folder(self.profile, self.settings, self._data)
            if self._data and not store.cached_manifest(folder / _DATA):
                store.write_manifest(folder / _DATA, data=str(self._data))
        return folder / "named" / self._name if self._name else folder

    @property
    def results(self) -> Path:
        return self.folder / "results"

    @property
    def figures(self) -> Path:
        return self.folder / "figures"

    def changed(self, experiment: Experiment, *, but: Collection[str] = ()) -> Experiment:
        """The experiment under those of the workspace's changed settings that its decoder has, `but` for some."""
        wanted = settings_of(experiment).keys() - but
        return override(experiment, {key: value for key, value in self.settings.items() if key in wanted})

    def corpus(self, experiment: Experiment) -> Corpus:
        key = (experiment.corpus, experiment.split)
        if key not in self._corpora:
            if experiment.corpus == "flickr8k":
                self._corpora[key] = flickr8k.corpus(self.data)
            elif experiment.corpus == "flickr8k-coco":
                self._corpora[key] = union.flickr8k_with_coco(
                    self.data, MINI_COCO_PHOTOS if self.profile == "mini" else None
                )
            elif experiment.corpus == "flickr8k-arabic":
                self._corpora[key] = arabic.flickr8k_corpus(self.data)
            elif experiment.corpus == "combined-arabic":
                self._corpora[key] = arabic.combined_corpus(self.data, experiment.split.seed)
            elif experiment.corpus in ("coco-all", "coco-people"):
                arms = coco.arms(self.data, experiment.split)
                self._corpora |= {(name, experiment.split): arm for name, arm in arms.items()}
            else:
                raise unknown("corpus", experiment.corpus, _CORPORA)
        if not self._corpora[key].files:
            self._corpora[key] = replace(self._corpora[key], files=_caption_files(self.data, experiment.corpus))
        return self._corpora[key]

    def task_photos(self, task: str) -> tuple[Labelled, Labelled]:
        """The training and test pictures of "people", "actions" or "objects", at the profile's size."""
        if task not in self._tasks:
            most = MINI_CLASS_SIZES[task] if self.profile == "mini" else (None, None)
            self._tasks[task] = task_photos(self.data, task, most)
        return self._tasks[task]

    def _photos(self, experiment: Experiment) -> dict[str, list[Path]]:
        """The photos that an experiment encodes, by the suffix of their features' key."""
        corpus = self.corpus(experiment)
        side = [photo for task in experiment.side_tasks for split in self.task_photos(task) for photo in split.photos]
        mirrored = {MIRRORED: photos_of(corpus.train)} if experiment.training.mirror else {}
        return {"": photos_of(*corpus.splits.values()) + side, **mirrored}

    def record(self, name: str, facts: Mapping[str, Any]) -> None:
        """Keep facts for the report, in results/data/<name>.json."""
        store.write_manifest(self.results / "data" / f"{name}.json", profile=self.profile, **facts)

    def remember(self, name: str, inputs: object, measure: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
        """`record` what `measure` gives, unless it is there for the same `inputs`. Gives the record."""
        path, fingerprint = self.results / "data" / f"{name}.json", store.fingerprint(inputs)
        if store.cached_manifest(path).get("fingerprint") != fingerprint:
            self.record(name, {**measure(), "fingerprint": fingerprint})
        return store.read_manifest(path)

    def show(self, figure: "Figure", name: str, *, for_report: bool = False, real: bool = False) -> None:
        """Display a figure in the notebook and save it as PNG and PDF. The demo's figures are marked as such.

        The report cannot redraw a figure that needs photos: `for_report` keeps a copy among the results. A `real`
        figure owes nothing to the demo's scenes, and is not marked.
        """
        from caplib.plots import style  # matplotlib is slow to import, and checking a command's arguments needs none

        if not real:
            style.stamp(figure, self.profile)
        style.save(figure, self.figures / name, *([self.results / "figures" / name] if for_report else []))
        style.display(figure)

    def __repr__(self) -> str:
        return f"Workspace(profile={self.profile!r}, seeds={len(self.seeds)}, settings={self.settings})"


def run_folder(profile: str, settings: Mapping[str, Any], data: str | Path | None = None) -> Path:
    """The folder of the run with these settings on this data. `data` is needed only where there has been other data."""
    changes = _typed(profile, settings)
    first = store.home() / "runs" / (f"{profile}-{store.fingerprint(changes)[:6]}" if changes else profile)
    if data:
        wanted = str(Path(data).expanduser().resolve())
        own = first.with_name(f"{first.name}-data-{store.fingerprint(wanted)[:6]}")
        return own if own.exists() or _data_of(first) not in (None, wanted) else first
    folders = [folder for folder in (first, *sorted(first.parent.glob(f"{first.name}-data-*"))) if folder.exists()]
    if len(folders) > 1:
        places = " and ".join(str(_data_of(folder)) for folder in folders)
        raise CaplibError(f"The {profile} profile has been run on {places}. Say which, with --data DIR.")
    return folders[0] if folders else first


def _data_of(run: Path) -> str | None:
    """A run without the note of its data has it among the parameters of its executed notebooks."""
    if noted := store.cached_manifest(run / _DATA).get("data"):
        return noted
    for notebook in sorted(run.glob("notebooks/*.ipynb"), key=lambda path: -path.stat().st_mtime):
        with suppress(CaplibError, KeyError):
            return store.read_json(notebook)["metadata"]["papermill"]["parameters"]["data"]
    return None


def _caption_files(data: Path, corpus: str) -> tuple[Path, ...]:
    def pools(*kinds: str) -> list[Path]:
        return list(dict.fromkeys(coco.captions_file(data, kind) for kind in kinds))

    if corpus.startswith("coco"):
        return tuple(pools("train", "val"))
    if not corpus.endswith("-arabic"):
        return (data / flickr8k.TEXT / "Flickr8k.token.txt", *(pools("train") if corpus == "flickr8k-coco" else ()))
    translated = sorted((data / arabic.TRANSLATED).glob("[!.]*")) if corpus == "combined-arabic" else []
    return (*(data / flickr8k.TEXT / name for name in arabic.FILES), *filter(Path.is_file, translated))


def _typed(profile: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The changed settings, checked, with "3" read as 3."""
    if profile not in PROFILES:
        raise unknown("profile", profile, PROFILES)
    bases = [profiles[profile] for profiles in (PROFILES, ARABIC_PROFILES, MODERN_PROFILES)]
    found = typed(settings, {key: value for base in bases for key, value in settings_of(base).items()})
    for key in found:  # the first study that has a setting checks its value
        owner = next(base for base in bases if key in settings_of(base))
        override(owner, {name: value for name, value in found.items() if name in settings_of(owner)})
    return found


def _checked_data(profile: str, data: str | Path | None) -> Path | None:
    if profile == "demo":
        if data:
            raise CaplibError("The demo profile draws its own data. To use the data folder, add --profile mini.")
        return None
    if not data and not store.data_home().is_dir():
        raise CaplibError(
            f"The {profile} profile needs real data. Get some with `caplib fetch`, or pass --data DIR, laid out as "
            "docs/data.md shows."
        )
    folder = Path(data or store.data_home()).expanduser().resolve()
    if not folder.is_dir():
        raise CaplibError(f"The data folder {folder} does not exist or is not a folder. Check --data.")
    return folder
