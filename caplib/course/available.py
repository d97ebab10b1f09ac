"""Which lessons a data folder can serve, and what to fetch for the others."""

from collections.abc import Sequence
from pathlib import Path

from caplib.errors import CaplibError
from caplib.data.fetch.sources import DATASETS
from caplib.course.lessons import Lesson
from caplib.workspace import Workspace

# The data sets behind each of a lesson's needs.
_SETS = {
    "coco": ["coco-val2017"],
    "cifar100": ["cifar100"],
    "vectors": ["glove"],
    "flickr8k": ["flickr8k"],
    "arabic": ["flickr8k", "flickr8k-arabic"],
    "side-tasks": ["stanford40", "cifar100"],
    "ladder": ["flickr8k", "coco-val2017", "glove"],
    "arabic-best": ["flickr8k", "flickr8k-arabic"],
}


def holds(data: Path, name: str) -> bool:
    """Any COCO pool will do for the smallest."""
    others = {"coco-val2017": "coco/annotations/captions_*.json"}
    return DATASETS[name].is_in(data) or (name in others and any(data.glob(others[name])))


def runnable(workspace: Workspace, lessons: Sequence[Lesson]) -> tuple[list[Lesson], str]:
    """The lessons whose data is there, and a message about the rest. Only `mini` skips any."""
    if workspace.profile != "mini":
        return list(lessons), ""
    named = {"glove": workspace.settings.get("text.vectors")}
    wanted = {lesson: [name for need in sorted(lesson.needs) for name in _SETS.get(need, ())] for lesson in lessons}
    lacking = {
        name for some in wanted.values() for name in some if not (named.get(name) or holds(workspace.data, name))
    }
    skipped = [lesson for lesson in lessons if lacking.intersection(wanted[lesson])]
    kept = [lesson for lesson in lessons if lesson not in skipped]
    numbers, cure = ", ".join(lesson.number for lesson in skipped), f"caplib fetch {' '.join(sorted(lacking))}"
    if skipped and not any(wanted[lesson] for lesson in kept):
        hint = f", or pass its parent as --data {workspace.data.parent}" * (workspace.data / "annotations").is_dir()
        raise CaplibError(f"{workspace.data} lacks the data of lessons {numbers}. Run `{cure}` with this --data{hint}.")
    return kept, f"Skipped for lack of data: lessons {numbers}. For those, run `{cure}` with this --data." * bool(
        skipped
    )
