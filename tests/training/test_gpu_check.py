"""The verdicts of the checks for a GPU, on made-up values. tests/slow/test_other_backends.py runs their work."""

from pathlib import Path

import pytest

from benchmarks import gpu, gpu_study
from caplib import store

RESULTS = Path(__file__).parents[2] / "report" / "results"
SKIPPED = {"skipped": "keras_hub is not installed"}


def device(is_gpu, **merge):
    parts = {"merge": {"values": [4.0, 3.0], "per_second": 900 if is_gpu else 30, "unit": "captions"} | merge}
    found = {"gpu": is_gpu, "backend": "jax", "device": "GPU (made up)" if is_gpu else "CPU", "precision": "float32"}
    return found | {"parts": parts | {"resnet": SKIPPED}}


@pytest.fixture
def check(monkeypatch, tmp_path):
    monkeypatch.setenv("KERAS_BACKEND", "jax")

    def run(other):
        monkeypatch.setattr(gpu, "in_a_process", lambda _, hidden, *parts: device(False) if hidden else other)
        return gpu.main(tmp_path), list(tmp_path.iterdir())

    return run


def test_without_a_gpu_it_says_so_and_writes_nothing(check, capsys):
    assert check(device(False)) == (2, [])
    assert "no GPU" in capsys.readouterr().out


@pytest.mark.parametrize("merge", [{"values": [4.0, 3.05]}, {"values": [4.0, float("nan")]}, {"failed": "TypeError"}])
def test_other_values_or_an_error_fail_and_write_nothing(check, capsys, merge):
    assert check(device(True, **merge)) == (1, [])
    assert "precision=float32: merge" in capsys.readouterr().out


def test_the_same_values_record_the_device_the_rates_and_what_was_skipped(check, capsys):
    code, (file,) = check(device(True, values=[4.001, 2.999]))
    saved = store.read_json(file)
    assert (code, file.name, saved["device"]) == (0, "gpu-jax.json", "GPU (made up)")
    assert (saved["parts"]["merge"]["speedup"], saved["parts"]["resnet"]) == (30, SKIPPED)
    assert "resnet was not checked" in capsys.readouterr().out


def test_scores_agree_with_the_committed_ones_only_within_the_seeds_spread():
    runs = [store.read_json(file) for file in sorted(RESULTS.glob("model1/seed*/scores.json"))]
    rows = gpu_study.compared({"model1": [run | {"CIDEr": run["CIDEr"] / 2} for run in runs]}, RESULTS)
    assert {name: row["agrees"] for name, row in rows.items()} == {"model1 Bleu_4": True, "model1 CIDEr": False}
