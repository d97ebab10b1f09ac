"""The verdict of `make check-gpu`, on made-up losses. tests/slow runs its training."""

import importlib
from pathlib import Path

import pytest

from caplib import store

CPU = {"gpu": False, "backend": "jax", "device": "CPU", "networks": {"model1": {"losses": [4.0, 3.0]}}}


@pytest.fixture
def check(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    gpu = importlib.import_module("benchmarks.gpu")

    def run(other):
        monkeypatch.setattr(gpu, "in_a_process", lambda _, hidden: CPU if hidden else other)
        return gpu.main(tmp_path), list(tmp_path.iterdir())

    return run


def on_a_gpu(losses):
    return CPU | {"gpu": True, "device": "GPU (made up)", "networks": {"model1": {"losses": losses}}}


def test_without_a_gpu_it_says_so_and_writes_nothing(check, capsys):
    assert check(CPU) == (2, [])
    assert "no GPU" in capsys.readouterr().out


@pytest.mark.parametrize("losses", [[4.0, 3.05], [4.0, float("nan")]])
def test_other_losses_fail_and_write_nothing(check, capsys, losses):
    assert check(on_a_gpu(losses)) == (1, [])
    assert "precision=float32, model1" in capsys.readouterr().out


def test_the_same_losses_record_the_device(check):
    code, (file,) = check(on_a_gpu([4.001, 2.999]))
    assert (code, file.name, store.read_json(file)["device"]) == (0, "gpu-jax.json", "GPU (made up)")
