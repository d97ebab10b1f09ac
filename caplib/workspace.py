"""What a lesson runs with: a profile, a data folder, seeds and changed settings. Every lesson begins by making one."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from caplib import store
from caplib.config import Experiment
from caplib.config.settings import checked_settings, override, settings_of
from caplib.data import Corpus
from caplib.data.corpora import OWN, DataFolder
from caplib.data.examples import Labelled
from caplib.encoders.specs import check_name
from caplib.errors import CaplibError, Option, unknown
from caplib.folders.outputs import OUT, Outputs, claim_run_folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Workspace"]

PROFILES = ("demo", "small", "mini", "full")


class Workspace:
    """A profile, a data folder, a number of seeds, and changed settings such as `{"training.epochs": 3}`.

    Output goes to `$CAPLIB_HOME/runs/<profile>`, or to a folder beside it for other settings or other data. A
    workspace with a `name` keeps its results, figures and report apart, and shares trained models and features.

    >>> workspace = Workspace("demo", seeds=3, settings={"training.epochs": "5"})
    >>> list(workspace.seeds), workspace.changed(Experiment()).training.epochs
    ([0, 1, 2], 5)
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
        if profile not in PROFILES:
            raise unknown("profile", profile, PROFILES)
        if not re.fullmatch(r"[\w-]*", name):
            raise CaplibError(f'"{name}" cannot name a workspace\'s folder. Use letters, digits and hyphens.')
        if isinstance(seeds, bool) or not isinstance(seeds, int) or not 1 <= seeds <= 100:
            raise CaplibError(f"seeds is {seeds!r}, but it must be a whole number from 1 to 100.")
        if settings and not isinstance(settings, Mapping):
            raise CaplibError(f'settings is {settings!r}, but it must be a dictionary, as in {{"training.epochs": 5}}.')
        self.profile, self.seeds, self.name = profile, range(seeds), name
        self.settings = checked_settings(settings or {})
        if "encoder" in self.settings:
            if callable(self.settings["encoder"]):
                raise CaplibError("`settings` takes an encoder's name. Give a function as Experiment(encoder=...).")
            check_name(self.settings["encoder"])
        self.data_folder = DataFolder(_checked_data(profile, data), profile, self.settings)

    @classmethod
    def for_output(cls, out: str | Path, command: str = "study") -> "Workspace":
        """Where a command works on a user's own data, before it copies what it made to the folder `out`.

        A study uses the finished work that `out` already holds.
        """
        from caplib.folders.study import SavedStudy  # pandas is slow to import, and checking arguments needs none

        workspace, place = cls(), str(Path(out).expanduser().resolve())
        folder = store.home() / "runs" / f"{command}-{store.fingerprint(place)[:6]}"
        workspace.profile, workspace.data_folder = OWN, DataFolder(store.data_home())
        workspace.outputs = Outputs(folder, OWN, SavedStudy(Path(place)) if command == "study" else None)
        store.write_manifest(workspace.folder / OUT, out=place)
        return workspace

    @property
    def data(self) -> Path:
        """The data folder. The demo draws its own."""
        return self.data_folder.path

    @cached_property
    def outputs(self) -> Outputs:
        folder = claim_run_folder(self.profile, self.settings, self.data_folder.given)
        return Outputs(folder / "named" / self.name if self.name else folder, self.profile)

    @property
    def folder(self) -> Path:
        return self.outputs.folder

    @property
    def results(self) -> Path:
        return self.outputs.results

    @property
    def figures(self) -> Path:
        return self.outputs.figures

    def changed(self, experiment: Experiment, *, but: Collection[str] = ()) -> Experiment:
        """The experiment under those of the workspace's changed settings that its decoder has, `but` for some."""
        wanted = settings_of(experiment).keys() - but
        return override(experiment, {key: value for key, value in self.settings.items() if key in wanted})

    def corpus(self, experiment: Experiment) -> Corpus:
        """The built-in corpus that an experiment names, at the profile's size."""
        return self.data_folder.corpus(experiment.corpus, experiment.split)

    def task_photos(self, task: str) -> tuple[Labelled, Labelled]:
        """The training and test pictures of "people", "actions" or "objects", at the profile's size."""
        return self.data_folder.task_photos(task)

    def record(self, name: str, facts: Mapping[str, Any]) -> None:
        """Keep facts for the report, in results/data/<name>.json."""
        self.outputs.write_metadata(name, facts)

    def remember(self, name: str, inputs: object, measure: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
        """`record` what `measure` gives, unless it is there for the same `inputs` and code. Gives those facts."""
        return self.outputs.cached_metadata(name, inputs, measure)

    def show(self, figure: "Figure", name: str, *, for_report: bool = False, real: bool = False) -> None:
        """Display a figure in the notebook and save it as PNG and PDF. The demo's figures are marked as such.

        The report cannot redraw a figure that needs photos: `for_report` keeps a copy among the results. A `real`
        figure is not a result of the demo, as a diagram is not, and it is not marked. In JupyterLab, links under the
        figure download the two files.
        """
        self.outputs.show(figure, name, for_report=for_report, real=real)

    def __repr__(self) -> str:
        return f"Workspace(profile={self.profile!r}, seeds={len(self.seeds)}, settings={self.settings})"


def _checked_data(profile: str, data: str | Path | None) -> Path | None:
    if data and not isinstance(data, str | os.PathLike):
        raise CaplibError(f"data is {data!r}, but it must be the path of a folder, in quotes, or None.")
    if profile == "demo":
        if data:
            raise CaplibError(
                "The demo profile draws its own data. To use the data folder, ",
                Option("profile", "small", verb="add"),
                ".",
            )
        return None
    if not data and not store.data_home().is_dir():
        raise CaplibError(
            f"The {profile} profile needs real data. Get some with `caplib fetch`, or ",
            Option("data", "DIR", verb="pass"),
            ", laid out as docs/data.md shows.",
        )
    folder = Path(data or store.data_home()).expanduser().resolve()
    if not folder.is_dir():
        raise CaplibError(f"The data folder {folder} does not exist or is not a folder. Check ", Option("data"), ".")
    return folder
