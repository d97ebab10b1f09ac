"""The work in a study's folder that changed code has outdated. The user hears of it before any is done again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from caplib.errors import CaplibError
from caplib.evaluation.ratings import Choice, rated_systems
from caplib.evaluation.results import PREDICTIONS
from caplib.runs.choosing import expected, run_of
from caplib.runs.untrained import untrained_code, untrained_results
from caplib.studies import Study
from caplib.systems.trained.saved import (
    CodeByStage,
    current_code,
    first_accepted,
    must_train,
    results_of,
    saved_captions,
)
from caplib.versions.library import Code
from caplib.versions.reuse import say_why, say_why_again, what_changed
from caplib.workspace import Workspace

_DOING = {"train": "is trained again", "search": "captions the photos again", "prompt": "captions the photos again"}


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
        say_why(f"{each.name} {_DOING[each.stage]}", each.stored, each.current)


def _outdated(workspace: Workspace, study: Study) -> Iterator[_Outdated]:
    assert study.data is not None
    outputs = workspace.outputs
    for name in study.select(workspace):
        recipes = [run_of(workspace, study, each).recipe for each in expected(workspace, study, name)]
        results = [result for recipe in recipes for result in results_of(recipe, outputs)]
        if results:
            yield from _compared(name, results, current_code(recipes[0]))
        elif must_train(recipes[0], outputs):
            say_why_again(f"{name} is trained again", recipes[0].base_folder, recipes[0].code)
    for name, system in study.untrained.items():
        if results := untrained_results(outputs, system, study.data.corpus):
            yield from _compared(name, results, untrained_code(system))


def _compared(name: str, results: Sequence[tuple[Path, CodeByStage]], current: dict[str, Code]) -> Iterator[_Outdated]:
    if first_accepted(results, current) is None:
        _, stored = results[0]
        stage = next(stage for stage in current if stored.get(stage) != current[stage])
        yield _Outdated(name, stage, stored.get(stage), current[stage])


def _captions_in(out: Path) -> dict[str, dict[str, str]]:
    """Each system's captions by photo, of the first seed, which is the one that people rate."""
    found = {}
    for file in out.glob(f"results/*/seed0/{PREDICTIONS}"):
        found[file.parts[-3]] = {str(photo): caption for photo, caption in saved_captions(file.parent).items()}
    return found
