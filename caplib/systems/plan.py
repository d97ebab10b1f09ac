"""A plan: the jobs that are still to be done. It is also the estimate of a run, and the check before it."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from caplib import store

_EFFICIENCY = 0.5  # the share of a large matrix multiplication's speed that encoding and training reach
_SECONDS_TO_COMPILE, _SECONDS_TO_REPORT = 25, 40  # for each model; for the baselines, the paper and the pages
MODEL_BYTES = 25e6
_OTHER_BYTES = 200e6  # notebooks, figures and a checkpoint
_ORDER = ("download", "prompt", "encode", "train")


@dataclass(frozen=True)
class Job:
    """A piece of work that leaves its result on the disk, where whoever needs it finds it.

    Attributes:
        kind: Jobs run in the order "download", "prompt", "encode" and "train".
        key: Jobs of one kind with the same key are one job.
        run: Does the work. None if the job only counts in the estimate, because it is not known in full yet.
        operations: Gives its floating-point operations. That can take a while, so it is asked for only when needed.
        disk: The bytes that it adds under `$CAPLIB_HOME`.
        photos: How many photos it encodes.
        process: Names the process that may do it, or is empty if it is not worth one. Jobs that name the same one
            share what it has compiled.
        one_core: Whether a second core would hardly speed it up, so that two such jobs may run at once.
    """

    kind: Literal["download", "prompt", "encode", "train"]
    key: str
    run: Callable[[], object] | None
    operations: Callable[[], float] = float
    disk: float = 0
    photos: int = 0
    process: str = ""
    one_core: bool = False


class Plan:
    """Each job once, in the order in which they run."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        distinct: dict[tuple[str, str], Job] = {}
        for job in jobs:
            known = distinct.setdefault((job.kind, job.key), job)
            if known.run is None:
                distinct[job.kind, job.key] = job
        self.jobs = sorted(distinct.values(), key=lambda job: _ORDER.index(job.kind))

    def of_kind(self, kind: str) -> list[Job]:
        return [job for job in self.jobs if job.kind == kind]

    @property
    def disk(self) -> float:
        """The bytes that it needs under `$CAPLIB_HOME`."""
        return _OTHER_BYTES + sum(job.disk for job in self.jobs)

    def check_room(self) -> None:
        """Refuse now what would fill the disk an hour in."""
        store.home().mkdir(parents=True, exist_ok=True)
        store.check_room(store.home(), self.disk, "set CAPLIB_HOME to a folder on a larger disk")

    def seconds(self) -> float:
        """Arithmetic over this computer's measured speed. It leaves out downloads."""
        operations = sum(job.operations() for job in self.jobs)
        compiling = _SECONDS_TO_COMPILE * len(self.of_kind("train"))
        return operations / (_EFFICIENCY * _operations_a_second()) + compiling + _SECONDS_TO_REPORT

    def estimate(self, further_bytes: float = 0) -> str:
        """In words. `further_bytes` are needed outside `$CAPLIB_HOME`."""
        models, photos = len(self.of_kind("train")), max((job.photos for job in self.jobs), default=0)
        minutes = max(1, round(float(f"{self.seconds() / 60:.2g}")))
        duration = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.0f} hours"
        return (
            f"Models to train: {models:,}. Photos to encode: {photos:,}. That takes roughly {duration} on this "
            f"computer's CPU, and {(self.disk + further_bytes) / 1e9:.1f} GB of disk."
        )


def _operations_a_second() -> float:
    matrix, times = np.ones((1024, 1024), "float32"), []
    for _ in range(5):
        began = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - began)
    return 2 * len(matrix) ** 3 / min(times)
