"""Long trainings run in other processes, so that a study's memory does not grow with its models."""

import pytest
from made_up_study import TOP, lay_out, study_file

from caplib import store
from caplib.evaluation import meteor
from caplib.own import write_study

pytestmark = pytest.mark.slow

SWEEP = """
[systems.mine]
decoder = "merge"
[systems.mine.settings]
encoder = "resnet18"
decoder.width = 16
training = { epochs = 600, batch_size = 8, patience = 1, learning_rate = [1e30, 1e-2] }  # long, until it stops early
"""


@pytest.mark.filterwarnings("ignore:.*no longer finite")
def test_the_studys_own_process_trains_no_long_model(home, tmp_path, monkeypatch, forbid_training):
    monkeypatch.setattr(meteor, "available", lambda: False)
    forbid_training()
    write_study(study_file(lay_out(tmp_path / "with spaces"), SWEEP, TOP + "seeds = 2\n"), tmp_path / "out")
    for seed in (0, 1):
        scores = store.read_json(tmp_path / "out" / "results" / "mine" / f"seed{seed}" / "scores.json")
        assert scores["settings"]["training"]["learning_rate"] == 1e-2
