"""Which lessons a data folder and this installation can serve, and what to get for the others."""

from collections.abc import Sequence
from pathlib import Path

from caplib.course.lessons import Lesson
from caplib.course.needs import needs_of
from caplib.data.fetch.sources import DATASETS
from caplib.errors import CaplibError, Option, Part
from caplib.util import extras
from caplib.workspace import Workspace


def holds(data: Path, name: str) -> bool:
    """Any COCO pool will do for the smallest."""
    others = {"coco-val2017": "coco/annotations/captions_*.json"}
    return DATASETS[name].is_in(data) or (name in others and any(data.glob(others[name])))


def runnable(workspace: Workspace, lessons: Sequence[Lesson]) -> tuple[list[Lesson], str]:
    """The lessons that have their data and their extra, and a message about the rest."""
    lacking = [lesson for lesson in lessons if lesson.extra and not extras.is_installed(lesson.extra)]
    if lacking and len(lacking) == len(lessons):
        extras.require(f"Lesson {lacking[0].number}", lacking[0].extra)
    kept, message = _with_data(workspace, [lesson for lesson in lessons if lesson not in lacking])
    notes = [f"Skipped: lesson {each.number} needs the {each.extra} extra. See docs/install.md." for each in lacking]
    return kept, "\n".join(filter(None, [message, *notes]))


def _with_data(workspace: Workspace, lessons: Sequence[Lesson]) -> tuple[list[Lesson], str]:
    """Only the profiles that run on whatever has been fetched skip any."""
    if workspace.profile not in ("small", "mini"):
        return list(lessons), ""
    wanted = {lesson: needs_of(workspace, [lesson]).downloads for lesson in lessons}
    lacking = {name for some in wanted.values() for name in some if not holds(workspace.data, name)}
    skipped = [lesson for lesson in lessons if lacking & wanted[lesson]]
    kept = [lesson for lesson in lessons if lesson not in skipped]
    if not skipped:
        return kept, ""
    numbers, cure = ", ".join(lesson.number for lesson in skipped), f"caplib fetch {' '.join(sorted(lacking))}"
    if not any(wanted[lesson] for lesson in kept):
        too_deep = (workspace.data / "annotations").is_dir()
        hint: list[Part] = [", or pass its parent as ", Option("data", str(workspace.data.parent))] if too_deep else []
        raise CaplibError(
            f"{workspace.data} lacks the data of lessons {numbers}. Run `{cure}` with this ", Option("data"), *hint, "."
        )
    return kept, f"Skipped for lack of data: lessons {numbers}. For those, run `{cure}` with this {Option('data')}."
