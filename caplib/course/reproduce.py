"""Running a study's experiments without its lessons."""

from collections.abc import Sequence

from caplib.config.settings import no_effect, settings_in_use
from caplib.course.needs import Needs
from caplib.errors import CaplibError, Option, unknown
from caplib.evaluation.results import System
from caplib.studies import STUDIES
from caplib.workspace import Workspace

_STUDIES = {name: study for name, study in STUDIES.items() if name != "own"}  # that one needs a user's files


def reproduce(workspace: Workspace, name: str, only: Sequence[str] = ()) -> dict[str, System]:
    """Check the settings, the data and the disk, then train and score the study's experiments, or those in `only`."""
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
    Needs(list(trained), list(trained), trained, []).check(workspace)
    from caplib.runs import run_study

    return run_study(workspace, study, only or None)
