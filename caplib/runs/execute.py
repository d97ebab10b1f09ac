"""Running a plan's jobs, here or in worker processes.

TensorFlow never frees what XLA has compiled, about 0.5 GB for each model, and PyTorch stays loaded. A process that ends
gives it all back. A worker trains exactly as this process would, so no model depends on where it was trained.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from threading import Thread
from typing import Any

from caplib import host
from caplib.systems.plan import Job, Plan
from caplib.training import devices, launch
from caplib.util import backends, hardware
from caplib.util.progress import status

_WORKERS_MEMORY = 3e9  # bytes that must be free for a second job


def run_jobs(plan: Plan, *, in_workers: bool = False) -> None:
    """Do the jobs that are known in full. With `in_workers`, the long ones get processes of their own.

    Jobs that need only one core run two at a time. A job that fails in a worker is done again here, where its error
    reaches the user. With a GPU all jobs run here, since a second process may find it locked or its memory taken.
    """
    jobs = [job for job in plan.jobs if job.run]
    small = [job for job in jobs if job.process and job.one_core]
    if len(small) < 2 or not _has_room_for_two():
        small = []
    with _Worker() as worker:
        run = worker.run_or_here if in_workers and _on_one_cpu() else _run_here
        for job in jobs:
            if job not in small:
                run(job)
        if small:
            status(f"Training {len(small)} models, two at a time. The progress bars show only one of the two.")
            _two_at_a_time(small, run)


def _run_here(job: Job) -> None:
    assert job.run is not None
    job.run()


def _on_one_cpu() -> bool:
    return not (devices.gpu() or launch.mode())


def _has_room_for_two() -> bool:
    has_room = hardware.cores() > 1 and hardware.available_memory() >= _WORKERS_MEMORY
    return has_room and _on_one_cpu() and backends.shares_cores()


def _two_at_a_time(jobs: Sequence[Job], run: Callable[[Job], None]) -> None:
    """The two take their jobs from opposite ends, so that a model's seeds mostly share a compiled step."""
    waiting, failed = deque(jobs), list[Job]()

    def work(worker: _Worker) -> None:
        for job in _taking(waiting.pop):
            if not worker.run(job):
                failed.append(job)
                return

    with _Worker(quiet=True) as second:
        thread = Thread(target=work, args=(second,), daemon=True)
        thread.start()
        try:
            for job in _taking(waiting.popleft):
                run(job)
        finally:
            waiting.clear()
        thread.join()
    for job in failed:
        _run_here(job)


def _taking(pop: Callable[[], Job]) -> Iterator[Job]:
    while True:
        try:
            yield pop()
        except IndexError:
            return


class _Worker:
    """A process that ends with this one. It is started anew whenever a job names another process."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet, self._process = quiet, ""
        self._pool: Any = None

    def __enter__(self) -> "_Worker":
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
        self._pool, self._process = None, ""

    def run(self, job: Job) -> bool:
        """Whether the job was done. It is not if a notebook has changed caplib's code in memory, for instance."""
        if job.process != self._process or self._pool is None:
            self.__exit__()
            self._pool = host.worker(quiet=self._quiet)
            self._process = job.process
        with suppress(Exception):
            self._pool.submit(job.run).result()
            return True
        self.__exit__()
        return False

    def run_or_here(self, job: Job) -> None:
        if not (job.process and self.run(job)):
            _run_here(job)
