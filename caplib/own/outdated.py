"""The work in a study's folder that a run would outdate. The user hears of it first, and rated captions are kept."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from caplib.errors import CaplibError, Option
from caplib.evaluation.ratings import Choice, are_rated, rated_systems
from caplib.evaluation.results import EARLIER, PREDICTIONS
from caplib.folders.outputs import Outputs
from caplib.runs.choosing import first_model_of, open_trials, possible
from caplib.studies import Study
from caplib.systems.saved_captions import SavedCaptions, read_predictions, saved_versions
from caplib.systems.system import TestData
from caplib.versions.library import Code, code_of
from caplib.versions.reuse import keeps, say_why, say_why_again, what_changed
from caplib.workspace import Workspace

_AFRESH = "To start again, take `ratings` out of the study file: the old work then moves to earlier/."


@dataclass(frozen=True)
class _ChangedCode:
    """Why a system with saved captions is `doing` some work again."""

    doing: str
    stored: Code | None
    current: Code


def with_rated_work_first(outputs: Outputs, study: Study, choices: Sequence[Choice]) -> Outputs:
    """Ratings may arrive after a run has moved their captions to earlier/. With `--keep`, those come back."""
    assert outputs.saved is not None
    preferred: set[Path] = set()
    for pair in study.questions.values() if choices and keeps() else ():
        for folders in itertools.product(*map(outputs.saved.versions, pair)):
            if are_rated(choices, {name: _captions_in(folder) for name, folder in zip(pair, folders, strict=True)}):
                preferred |= {folder.parent for folder in folders if folder.parents[1].name == EARLIER}
                break
    return replace(outputs, saved=replace(outputs.saved, preferred=frozenset(preferred)))


def check_outdated(workspace: Workspace, study: Study, choices: Sequence[Choice]) -> None:
    """Say what changed code makes the study do again. Refuse if the run would replace captions that people rated."""
    assert study.data is not None and workspace.outputs.saved is not None
    outputs, test = workspace.outputs, TestData.of(study.data.corpus)
    current = workspace.outputs.saved.folder.glob(f"results/*/seed0/{PREDICTIONS}")
    rated = rated_systems(choices, {file.parts[-3]: _captions_in(file.parent) for file in current}) if choices else ()
    changes = {}
    for name in study.select(workspace):
        models = [first_model_of(workspace, study, option) for option in possible(workspace, study, name)]
        saved = [each for model in models for each in saved_versions(model, model.test, outputs)]
        changes[name] = _changed_stage(saved) or _changed_choice(workspace, study, name)
        if not saved and name in rated:
            raise _other_captions(name)
        if not saved and models[0].jobs(test):
            say_why_again(f"{name} is trained again", models[0].recipe.base_folder, models[0].recipe.code)
    for name, system in study.untrained.items():
        forms = list(system.candidates().values()) or [system]
        changes[name] = _changed_stage([each for form in forms for each in saved_versions(form, test, outputs)])

    for name, change in changes.items():
        if change and name in rated:
            raise CaplibError(
                f"People have rated the captions of {name}. This run could replace them, because "
                f"{what_changed(change.stored, change.current)}, and the ratings would no longer count. Nothing was "
                "changed. ",
                Option("keep", verb="Pass"),
                f" to keep the models, the captions and the ratings. {_AFRESH}",
            )
    for name, change in changes.items():
        if change:
            say_why(f"{name} {change.doing}", change.stored, change.current)


def _changed_stage(saved: Sequence[SavedCaptions]) -> _ChangedCode | None:
    if not saved or not all(each.outdated_stages() for each in saved):
        return None
    stage = saved[0].outdated_stages()[0]
    doing = "is trained again" if stage == "train" else "captions the photos again"
    return _ChangedCode(doing, saved[0].provenance().code[stage], saved[0].code()[stage])


def _changed_choice(workspace: Workspace, study: Study, name: str) -> _ChangedCode | None:
    trials = open_trials(workspace, study, name)
    if trials and (record := trials.recorded(any_code=True)):
        return _ChangedCode("chooses its settings on the validation set again", record["code"], code_of("validate"))
    return None


def _other_captions(name: str) -> CaplibError:
    return CaplibError(
        f"People have rated the captions of {name}. Its settings or its data are no longer the same, so this run would "
        f"replace them, and the ratings would no longer count. Nothing was changed. Undo that change, or add it as a "
        f"new system. {_AFRESH}"
    )


def _captions_in(result: Path) -> dict[str, str]:
    return {str(photo): caption for photo, caption in read_predictions(result).items()}
