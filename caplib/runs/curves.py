"""Looking at some models' training curves in TensorBoard."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence

import pandas as pd

from caplib.training.loop import log_to_tensorboard
from caplib.workspace import Workspace


def tensorboard_command(workspace: Workspace, histories: Mapping[str, Sequence[pd.DataFrame]]) -> str:
    """A command that opens these curves, and no others, in TensorBoard. `histories` is what `train_study` gives.

    The command names this Python by its path, so it works in a terminal in which no environment is activated.

    >>> history = pd.DataFrame({"epoch": [1, 2], "loss": [3.0, 2.0]})
    >>> "--logdir" in tensorboard_command(Workspace(), {"mine": [history]})
    True
    """
    folder = workspace.folder / "tensorboard-selection"
    shutil.rmtree(folder, ignore_errors=True)
    for name, seeds in histories.items():
        for seed, history in enumerate(seeds):
            log_to_tensorboard(folder / name / f"seed{seed}", history.to_dict("records"))
    words = [sys.executable, "-m", "tensorboard.main", "--logdir", str(folder)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
