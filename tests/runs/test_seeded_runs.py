"""Whole seeded runs give the captions, losses and scores that `seeded_runs.json` records."""

import json
from pathlib import Path

import pytest
from seeded_runs import EXPERIMENTS, outcome, stripes

RECORDED = json.loads(Path(__file__).with_name("seeded_runs.json").read_text(encoding="utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_seeded_run_gives_its_recorded_captions_losses_and_scores(name, tmp_path):
    found, recorded = outcome(EXPERIMENTS[name], stripes(tmp_path)), RECORDED[name]
    assert found["captions"] == recorded["captions"]
    assert found["numbers"] == {key: pytest.approx(values, abs=1e-4) for key, values in recorded["numbers"].items()}
