"""The work in a study's folder that changed code has outdated. The user hears of it before any is done again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from caplib.errors import CaplibError
from caplib.evaluation.ratings import Choice, rated_systems
from caplib.evaluation.results import PREDICTIONS
from caplib.runs.choosing import expected, models_of
from caplib.studies import Study
from caplib.systems.saved_captions import SavedCaptions, read_predictions, saved_versions
from caplib.systems.system import TestData
from caplib.versions.library import Code
from caplib.versions.reuse import say_why, say_why_again, what_changed
from caplib.workspace import Workspace


@dataclass(frozen=True)
class _Outdated:
    """A system whose first seed has the same settings and data as a saved result, and other code for a stage."""

    name: str
    stage: str
    stored: Code | None
    current: Code


def check_outdated(workspace: Workspace, study: Study, out: Path, choices: Sequence[Choice]) -> None:
    """Say what changed code makes the study do again. Refuse if that would replace captions which people rated."""
    outdated = list(_outdated(workspace, study))
    rated = rated_systems(choices, _captions_in(out)) if choices and outdated else set()
    if at_risk := [each for each in outdated if each.name in rated]:
        raise CaplibError(
            f"People have rated the captions of {', '.join(each.name for each in at_risk)}. This run would make new "
            f"captions, because {what_changed(at_risk[0].stored, at_risk[0].current)}, and the ratings would no longer "
            "count. Nothing was changed. Pass --keep to keep the models, the captions and the ratings. To start "
            "afresh, take `ratings` out of the study file: the old work then moves to earlier/."
        )
    for each in outdated:
        doing = "is trained again" if each.stage == "train" else "captions the photos again"
        say_why(f"{each.name} {doing}", each.stored, each.current)


def _outdated(workspace: Workspace, study: Study) -> Iterator[_Outdated]:
    assert study.data is not None
    outputs, test = workspace.outputs, TestData.of(study.data.corpus)
    for name in study.select(workspace):
        models = [models_of(workspace, study, option)[0] for option in expected(workspace, study, name)]
        saved = [each for model in models for each in saved_versions(model, model.test, outputs)]
        yield from _compared(name, saved)
        if not saved and models[0].jobs(test):
            say_why_again(f"{name} is trained again", models[0].recipe.base_folder, models[0].recipe.code)
    for name, system in study.untrained.items():
        yield from _compared(name, saved_versions(system, test, outputs))


def _compared(name: str, saved: Sequence[SavedCaptions]) -> Iterator[_Outdated]:
    if saved and all(each.outdated_stages() for each in saved):
        stage = saved[0].outdated_stages()[0]
        yield _Outdated(name, stage, saved[0].provenance().code[stage], saved[0].code()[stage])


def _captions_in(out: Path) -> dict[str, dict[str, str]]:
    """Each system's captions by photo, of the first seed, which is the one that people rate."""
    found = {}
    for file in out.glob(f"results/*/seed0/{PREDICTIONS}"):
        found[file.parts[-3]] = {str(photo): caption for photo, caption in read_predictions(file.parent).items()}
    return found
