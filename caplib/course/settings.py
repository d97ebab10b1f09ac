"""Which of a run's lessons each changed setting applies to."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from caplib.config.settings import no_effect
from caplib.course.lessons import Lesson
from caplib.studies import STUDIES
from caplib.studies.study import CHECKED
from caplib.workspace import Workspace


@contextmanager
def settings_checked(workspace: Workspace, lessons: Sequence[Lesson]) -> Iterator[None]:
    """Say where each setting applies. Within this, a lesson accepts the settings that are meant for the others."""
    for key, numbers in lessons_by_setting(workspace, lessons).items():
        print(f"{key} applies to lessons {', '.join(numbers)}.")
    os.environ[CHECKED] = "1"
    try:
        yield
    finally:
        del os.environ[CHECKED]


def lessons_by_setting(workspace: Workspace, lessons: Sequence[Lesson]) -> dict[str, list[str]]:
    """Refuses a setting that applies to none. For the report alone, the settings say which run it is about."""
    names = {lesson.experiments for lesson in lessons if lesson.experiments}
    if not names and any(lesson.study is None for lesson in lessons):
        return {}
    applied = {name: STUDIES[name].applied(workspace) for name in sorted(names)}
    found = {
        key: [lesson.number for lesson in lessons if key in applied.get(lesson.experiments, ())]
        for key in workspace.settings
    }
    if unused := [key for key, numbers in found.items() if not numbers]:
        raise no_effect(unused[0], f"lessons {', '.join(lesson.number for lesson in lessons)}")
    return found
