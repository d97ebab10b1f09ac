"""A job's share of a machine."""

import threading
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from caplib import store
from caplib.encoders import cache
from caplib.util import hardware

SLURM = {
    "proc/self/cgroup": "0::/slurm/job_7/step_0\n",
    "sys/fs/cgroup/slurm/job_7/step_0/memory.max": "max\n",
    "sys/fs/cgroup/slurm/job_7/memory.max": "4000\n",
    "sys/fs/cgroup/slurm/job_7/memory.stat": "anon 1000\nfile 2900\n",  # cached files give way
}
OLD_CONTAINER = {
    "proc/self/cgroup": "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "2000\n",
    "sys/fs/cgroup/memory/memory.stat": "cache 900\ntotal_rss 500\n",
}
LARGE_LIMIT = SLURM | {"sys/fs/cgroup/slurm/job_7/memory.max": "99000\n"}


@pytest.mark.parametrize(("files", "free"), [({}, 9000), (SLURM, 3000), (OLD_CONTAINER, 1500), (LARGE_LIMIT, 9000)])
def test_available_memory_is_the_jobs(tmp_path, monkeypatch, files, free):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=9000))
    for name, text in files.items():
        store.write_text(tmp_path / name, text)
    assert hardware.available_memory(tmp_path) == free


@pytest.mark.parametrize(("memory", "at_once"), [(64e9, 16), (2e9, 4)])
def test_photos_are_decoded_on_every_core_that_memory_allows(monkeypatch, memory, at_once):
    monkeypatch.setattr(hardware, "cores", lambda: 16)
    monkeypatch.setattr(hardware, "available_memory", lambda: memory)
    together, threads = threading.Barrier(at_once, timeout=60), set()

    def load(number):
        threads.add(threading.get_ident())
        together.wait()
        return np.array([number])

    encoder = SimpleNamespace(batch=64, load=load, frozen_output=lambda pixels: pixels, finish=lambda frozen: frozen)
    assert cache.encode([encoder], range(128))[0].ravel().tolist() == list(range(128))
    assert len(threads) == at_once
