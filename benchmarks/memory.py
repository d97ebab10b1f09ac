"""The memory of a process with all that it has started. Linux only."""

from contextlib import suppress

import psutil


def memory_gb(process: psutil.Process) -> dict[str, float]:
    """Libraries that the processes share count once in "memory_gb", and once for each process in "summed_rss_gb"."""
    found = []
    with suppress(psutil.NoSuchProcess):
        found = [each.memory_full_info() for each in (process, *process.children(recursive=True))]
    return {"memory_gb": sum(each.pss for each in found) / 1e9, "summed_rss_gb": sum(each.rss for each in found) / 1e9}


def summed_rss_gb(process: psutil.Process) -> float:
    """As in `memory_gb`, but quick enough to ask for many times a second."""
    with suppress(psutil.NoSuchProcess):
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e9
    return 0.0
