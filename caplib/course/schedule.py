"""Lessons two at a time. The demo's models are so small that one lesson keeps hardly more than one core busy."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress

import psutil

from caplib import host
from caplib.course.lessons import Lesson

_MEMORY = 4.5e9  # bytes that must be free for two kernels


def can_share(lessons: Sequence[Lesson]) -> bool:
    several_studies = len({lesson.study for lesson in lessons} - {None}) > 1
    return several_studies and host.cores() > 1 and psutil.virtual_memory().available > _MEMORY


def follows(lesson: Lesson, earlier: Lesson) -> bool:
    """Whether a lesson must wait for an earlier one. One that belongs to no study is about all those before it."""
    same_experiments = bool(lesson.experiments) and lesson.experiments == earlier.experiments
    same_study = lesson.study in (None, earlier.study)
    return same_study or same_experiments or earlier.number in lesson.after


def two_at_a_time(lessons: Sequence[Lesson], run: Callable[[Lesson], None]) -> None:
    """A fault stops the other lesson too."""
    waiting, running = list(lessons), dict[Future[None], Lesson]()
    others = set(psutil.Process().children(recursive=True))
    with ThreadPoolExecutor(2) as pool:
        try:
            while waiting or running:
                while len(running) < 2 and (lesson := _next(lessons, waiting, running.values())):
                    waiting.remove(lesson)
                    running[pool.submit(run, lesson)] = lesson
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    del running[future]
                    future.result()
        finally:
            while wait(running, timeout=0.2).not_done:
                for kernel in set(psutil.Process().children(recursive=True)) - others:
                    with suppress(psutil.NoSuchProcess):
                        kernel.kill()


def _next(lessons: Sequence[Lesson], waiting: Collection[Lesson], running: Collection[Lesson]) -> Lesson | None:
    """A large one if that can start, or else one of the study that is furthest behind, so that all end together."""
    unfinished = [lesson for lesson in lessons if lesson in waiting or lesson in running]
    ready = [
        lesson
        for place, lesson in enumerate(unfinished)
        if lesson in waiting
        and not any(follows(lesson, earlier) for earlier in unfinished[:place])
        and not any(lesson.large and other.large for other in running)
    ]
    left, sizes = (Counter(lesson.study for lesson in some) for some in (waiting, lessons))
    return max(ready, key=lambda lesson: (lesson.large, left[lesson.study] / sizes[lesson.study]), default=None)
