"""The work that lessons will do, from their metadata and their studies."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from caplib.config import Experiment
from caplib.course.lessons import Lesson
from caplib.studies import STUDIES, Study
from caplib.systems.trained.needs import downloads
from caplib.workspace import Workspace


@dataclass(frozen=True)
class Plan:
    """`trained` has each experiment's seeds. What is trained is also among those `read` and those `encoded`."""

    read: list[Experiment]
    encoded: list[Experiment]
    trained: dict[Experiment, range]
    encoders: list[str]

    @property
    def downloads(self) -> set[str]:
        """The data sets that it needs, by their names for `caplib fetch`."""
        for_reading = [downloads(each, tasks=False, vectors=True) for each in self.read]
        for_encoding = [downloads(each, tasks=True, vectors=False) for each in self.encoded]
        return {name for some in (*for_reading, *for_encoding) for name in some}


def plan_of(workspace: Workspace, lessons: Sequence[Lesson]) -> Plan:
    read, encoded, trained = list[Experiment](), list[Experiment](), dict[Experiment, range]()
    for lesson in (lesson for lesson in lessons if lesson.experiments):
        study = STUDIES[lesson.experiments]
        read += study.select(workspace, names(study, workspace, lesson.reads)).values()
        encoded += study.select(workspace, names(study, workspace, lesson.encodes)).values()
        for experiment, seeds in study.plan(workspace, names(study, workspace, lesson.trains)).items():
            trained[experiment] = max(seeds, trained.get(experiment, seeds), key=len)
    encoders = [encoder for lesson in lessons for encoder in lesson.encoders]
    return Plan(list(dict.fromkeys([*read, *trained])), list(dict.fromkeys([*encoded, *trained])), trained, encoders)


def names(study: Study, workspace: Workspace, patterns: Sequence[str]) -> list[str]:
    """The experiments that match. A pattern that matches none stays, for the study to refuse."""
    known = list(study.experiments(workspace))
    return [name for pattern in patterns for name in [n for n in known if fnmatchcase(n, pattern)] or [pattern]]
