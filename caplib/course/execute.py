"""Running notebooks through papermill.

The demo runs two at a time, because its models are so small that one lesson keeps hardly more than one core busy.
"""

import itertools
import logging
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import papermill
import psutil
import zmq
from ipykernel.kernelspec import write_kernel_spec
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from papermill.exceptions import PapermillExecutionError

from caplib import store
from caplib.course.lessons import Lesson
from caplib.course.needs import names, needs_of
from caplib.errors import SHORT_TRACEBACK, CaplibError
from caplib.studies import STUDIES
from caplib.training import launch
from caplib.util import backends, hardware
from caplib.workspace import Workspace

_MEMORY = 7e9  # bytes that must be free for two kernels, of which one may fine-tune a language model


class LessonError(Exception):
    """A notebook stopped on something other than a user's mistake."""


def run_lessons(workspace: Workspace, lessons: Sequence[Lesson]) -> bool:
    """Run each lesson in a fresh kernel, keeping the executed copy. Progress goes to standard output.

    Gives False if another process runs them.
    """
    needs_of(workspace, lessons).check(workspace)
    if not launch.prepare(lambda: _train(workspace, lessons)):
        return False
    logging.getLogger("papermill").setLevel(logging.ERROR)
    with store.locked(workspace.folder), tempfile.TemporaryDirectory() as kernels:
        # A kernel of our own, since the user's "python3" may be another Python.
        write_kernel_spec(Path(kernels, "python3"))
        shared = workspace.profile == "demo" and not launch.mode() and can_share(lessons)
        places, manager = itertools.count(1), KernelSpecManager(kernel_dirs=[kernels])

        def run(lesson: Lesson) -> None:
            print(f"[{next(places)}/{len(lessons)}] {lesson.path.name}\n", end="", flush=True)
            began = time.monotonic()
            _execute(workspace, lesson, manager, bars=not shared)
            print(f"      {lesson.number} finished in {time.monotonic() - began:.0f} s\n", end="", flush=True)

        if shared:
            print("Lessons of different studies run two at a time.")
            two_at_a_time(lessons, run)
        else:
            for lesson in lessons:
                run(lesson)
    return True


def _train(workspace: Workspace, lessons: Sequence[Lesson]) -> None:
    """What the lessons would encode and train, without the lessons."""
    from caplib.runs import extract_features, train_study

    extract_features(workspace, needs_of(workspace, lessons).encoded)
    for lesson in lessons:
        if lesson.trains:
            study = STUDIES[lesson.experiments]
            train_study(workspace, study, names(study, workspace, lesson.trains))


def _execute(workspace: Workspace, lesson: Lesson, kernels: KernelSpecManager, bars: bool) -> None:
    executed = workspace.folder / "notebooks" / lesson.path.name
    executed.parent.mkdir(parents=True, exist_ok=True)
    parameters = {
        "profile": workspace.profile,
        "data": None if workspace.profile == "demo" else str(workspace.data),
        "seeds": len(workspace.seeds),
        "settings": workspace.settings,
    }
    try:
        papermill.execute_notebook(
            lesson.path,
            executed,
            parameters,
            kernel_name="python3",
            kernel_manager_class=_manager_of(kernels),
            progress_bar=False,
            stderr_file=sys.stdout if bars else None,
            start_timeout=180,
            extra_arguments=["--log-level=CRITICAL"],  # an idle kernel reports the signal that ends it as an error
        )
    except PapermillExecutionError as error:
        place = f"{lesson.path.name}, cell [{error.exec_count}]"
        if error.traceback and error.traceback[0].startswith(SHORT_TRACEBACK):
            raise CaplibError(f"{place}: {error.evalue}") from error
        raise LessonError(
            f"{place} failed with {error.ename}: {error.evalue}\nThe cell and its traceback are in {executed}. "
            "Finished work is kept, and the same command resumes from it."
        ) from error
    except RuntimeError as error:  # the kernel died, or never started
        cells = store.read_json(executed)["cells"] if executed.exists() else []
        started = sum(
            cell["cell_type"] == "code" and bool(cell["metadata"]["papermill"]["start_time"]) for cell in cells
        )
        raise LessonError(
            f"{lesson.path.name}, cell [{started}]: the kernel stopped ({error}), which most often means that memory "
            "ran out. Finished work is kept, and the same command resumes from it."
        ) from error


def _manager_of(kernels: KernelSpecManager) -> type[AsyncKernelManager]:
    class Manager(AsyncKernelManager):
        def _kernel_spec_manager_default(self) -> KernelSpecManager:
            return kernels

        # traitlets finds this by its name, so a jupyter-client that lacks the setting ignores it.
        def _transport_encryption_default(self) -> str:
            return "auto" if zmq.has("curve") else "disabled"

    return Manager


def can_share(lessons: Sequence[Lesson]) -> bool:
    """Whether two lessons may run at once. An NVIDIA GPU may be locked to one process, or too small for two."""
    several_studies = len({lesson.study for lesson in lessons} - {None}) > 1
    has_room = hardware.cores() > 1 and hardware.available_memory() > _MEMORY
    return several_studies and has_room and not hardware.nvidia_card() and backends.shares_cores()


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
