"""The folder that gets a run's results, figures and logs, and how it is named."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from caplib import store
from caplib.errors import CaplibError, Option
from caplib.store import legacy
from caplib.versions.library import code_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from caplib.folders.study import SavedStudy

_DATA = "data-folder.json"
OUT = "out-folder.json"  # in a run on a user's own data: the folder that they named with --out


@dataclass(frozen=True)
class Outputs:
    """All that is written here is labelled with the `profile`. A `saved` study holds finished work."""

    folder: Path
    profile: str
    saved: "SavedStudy | None" = None

    @property
    def results(self) -> Path:
        return self.folder / "results"

    @property
    def figures(self) -> Path:
        return self.folder / "figures"

    @property
    def logs(self) -> Path:
        return self.folder / "tensorboard"

    def metadata_file(self, name: str) -> Path:
        return self.results / "data" / f"{name}.json"

    def write_metadata(self, name: str, metadata: Mapping[str, Any]) -> None:
        store.write_manifest(self.metadata_file(name), profile=self.profile, **metadata)

    def cached_metadata(self, name: str, inputs: object, measure: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
        fingerprint = store.fingerprint(inputs, code_of("score"))
        if store.cached_manifest(self.metadata_file(name)).get("fingerprint") != fingerprint:
            self.write_metadata(name, {**measure(), "fingerprint": fingerprint})
        return store.read_manifest(self.metadata_file(name))

    def show(self, figure: "Figure", name: str, *, for_report: bool, real: bool) -> None:
        from caplib.plots import links, style  # matplotlib is slow to import, and checking arguments needs none

        if not real:
            style.stamp(figure, self.profile)
        style.save(figure, self.figures / name, *([self.results / "figures" / name] if for_report else []))
        style.display(figure)
        links.offer_figure(self.figures / name)


def run_folder(profile: str, settings: Mapping[str, Any], data: str | Path | None = None) -> Path:
    """The folder of the run with these checked settings on this data, which is needed only if there was other data."""
    first = store.home() / "runs" / (f"{profile}-{store.fingerprint(settings)[:6]}" if settings else profile)
    if data:
        wanted = str(Path(data).expanduser().resolve())
        own = first.with_name(f"{first.name}-data-{store.fingerprint(wanted)[:6]}")
        return own if own.exists() or _data_of(first) not in (None, wanted) else first
    folders = [folder for folder in (first, *sorted(first.parent.glob(f"{first.name}-data-*"))) if folder.exists()]
    if len(folders) > 1:
        places = " and ".join(str(_data_of(folder)) for folder in folders)
        raise CaplibError(
            f"The {profile} profile has been run on {places}. Choose one with ", Option("data", "DIR"), "."
        )
    return folders[0] if folders else first


def claim_run_folder(profile: str, settings: Mapping[str, Any], data: Path | None) -> Path:
    """`run_folder`, which from now on belongs to this data folder."""
    with store.locked(store.home() / "runs"):
        folder = run_folder(profile, settings, data)
        if data and not store.cached_manifest(folder / _DATA):
            store.write_manifest(folder / _DATA, data=str(data))
    return folder


def _data_of(run: Path) -> str | None:
    return store.cached_manifest(run / _DATA).get("data") or legacy.data_folder(run)
