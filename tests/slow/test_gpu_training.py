"""The training of `make check-gpu`, with JAX on the CPU standing in for a second device."""

import importlib
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
PROJECT = Path(__file__).parents[2]


def test_both_backends_reach_the_same_losses(monkeypatch):
    pytest.importorskip("jax")
    monkeypatch.syspath_prepend(PROJECT)
    monkeypatch.chdir(PROJECT)
    gpu = importlib.import_module("benchmarks.gpu")
    first, second = (gpu.in_a_process("float32", {"KERAS_BACKEND": name})["networks"] for name in ("tensorflow", "jax"))
    assert len(first) == 6 and gpu.disagreements(first, second, gpu.TOLERANCES["float32"]) == []
