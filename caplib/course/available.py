"""Which lessons a data folder can serve, and what to fetch for the others."""

from collections.abc import Sequence
from pathlib import Path

from caplib.course.lessons import Lesson
from caplib.course.plan import plan_of
from caplib.data.fetch.sources import DATASETS
from caplib.errors import CaplibError
from caplib.workspace import Workspace


def holds(data: Path, name: str) -> bool:
    """Any COCO pool will do for the smallest."""
    others = {"coco-val2017": "coco/annotations/captions_*.json"}
    return DATASETS[name].is_in(data) or (name in others and any(data.glob(others[name])))


def runnable(workspace: Workspace, lessons: Sequence[Lesson]) -> tuple[list[Lesson], str]:
    """The lessons whose data is there, and a message about the rest. Only `mini` skips any."""
    if workspace.profile != "mini":
        return list(lessons), ""
    wanted = {lesson: plan_of(workspace, [lesson]).downloads for lesson in lessons}
    lacking = {name for some in wanted.values() for name in some if not holds(workspace.data, name)}
    skipped = [lesson for lesson in lessons if lacking & wanted[lesson]]
    kept = [lesson for lesson in lessons if lesson not in skipped]
    if not skipped:
        return kept, ""
    numbers, cure = ", ".join(lesson.number for lesson in skipped), f"caplib fetch {' '.join(sorted(lacking))}"
    if not any(wanted[lesson] for lesson in kept):
        too_deep = (workspace.data / "annotations").is_dir()
        hint = f", or pass its parent as --data {workspace.data.parent}" if too_deep else ""
        raise CaplibError(f"{workspace.data} lacks the data of lessons {numbers}. Run `{cure}` with this --data{hint}.")
    return kept, f"Skipped for lack of data: lessons {numbers}. For those, run `{cure}` with this --data."
