"""Running a study's experiments without its lessons."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from caplib import store
from caplib.config.settings import no_effect, settings_in_use
from caplib.course.needs import Needs, holds
from caplib.data.fetch.job import fetch
from caplib.errors import CaplibError, Option, unknown
from caplib.evaluation.results import System
from caplib.studies import STUDIES
from caplib.workspace import Workspace

# The other two have no paper: one needs a user's files, and one is a lesson's exercise.
_STUDIES = {name: study for name, study in STUDIES.items() if name not in ("own", "fine-tuning")}


def with_data(name: str, only: Sequence[str], agree: Callable[[str], bool], **options: Any) -> Workspace:
    """The workspace of these `options`, with the study's data. What it lacks is fetched, if the user `agree`s."""
    folder = Path(options["data"] or store.data_home()).expanduser()
    is_new = options["profile"] != "demo" and not folder.exists() and (folder.parent.is_dir() or not options["data"])
    if is_new:  # the study's experiments say what it needs, and they need a workspace
        folder.mkdir(parents=True)
    try:
        workspace = Workspace(**options)
        needed = _needs(workspace, name, only).downloads if workspace.profile != "demo" else set()
        if lacking := sorted(each for each in needed if not holds(workspace.data, each)):
            _offer(lacking, workspace.data, agree)
    finally:
        if is_new and not any(folder.iterdir()):
            folder.rmdir()
    return Workspace(**options)


def _offer(names: Sequence[str], data: Path, agree: Callable[[str], bool]) -> None:
    sizes_and_terms = list[str]()
    fetch(names, data, sizes_and_terms.append, dry_run=True)
    if not agree("\n".join([f"{data} lacks this data:", *sizes_and_terms, "Download it now?"])):
        raise CaplibError(
            f"{data} lacks {', '.join(names)}. Pass --yes to download that, or run `caplib fetch {' '.join(names)}` "
            "with the same ",
            Option("data"),
            ".",
        )
    fetch(names, data, lambda text: print(text, flush=True))


def reproduce(workspace: Workspace, name: str, only: Sequence[str] = ()) -> dict[str, System]:
    """Check the settings, the data and the disk, then train and score the study's experiments, or those in `only`."""
    _needs(workspace, name, only).check(workspace)
    from caplib.runs import run_study

    return run_study(workspace, _STUDIES[name], only or None)


def _needs(workspace: Workspace, name: str, only: Sequence[str]) -> Needs:
    """Refuses an option that would change nothing."""
    if name not in _STUDIES:
        raise unknown("study", name, _STUDIES)
    study = _STUDIES[name]
    study.check(workspace)
    trained = study.plan(workspace, only or None)
    if len(workspace.seeds) > 1 and workspace.seeds not in trained.values():
        raise CaplibError(
            Option("seeds"), f" would change nothing, since {study.title} fixes these seeds. Leave it out."
        )
    in_use = {key for experiment in trained for key in settings_in_use(experiment)} | set(study.switches)
    if unused := [key for key in workspace.settings if key not in in_use]:
        raise no_effect(unused[0], ", ".join(only))
    return Needs(list(trained), list(trained), trained, [])
