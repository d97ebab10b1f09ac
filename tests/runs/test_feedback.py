"""What a student is told about training: that a model is reused, and how to see its curves."""

import shlex
import shutil
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from caplib import store
from caplib.encoders.finetuned import tuned_key
from caplib.runs import Run, fine_tune, run_study, tensorboard_command, train_study
from caplib.studies import Study, people
from caplib.workspace import Workspace

TINY = {"split.train": 6, "split.validation": 2, "split.test": 2, "training.epochs": 1, "text.min_count": 1}


def mean_colour(pixels):
    return pixels.mean(axis=(1, 2)) / 255


@pytest.mark.filterwarnings("ignore::caplib.errors.InputWarning")  # so small a model writes one caption for all photos
def test_a_model_is_said_to_be_reused_only_if_it_is(demo, capsys, monkeypatch, without_meteor):
    workspace = Workspace(settings=TINY)
    model = replace(people.models(workspace)["model3"], encoder=mean_colour)
    shutil.rmtree(Run(workspace, model).folder, ignore_errors=True)
    study = Study("one model", lambda _: {"model3": model})

    def said(action):
        action()
        return [line for line in capsys.readouterr().err.splitlines() if line.startswith("Reusing")]

    assert said(lambda: train_study(workspace, study)) == []
    assert said(Run(workspace, model).history) == []  # this process has just trained it
    (line,) = said(lambda: train_study(workspace, study))
    assert line.endswith(": Model 3.") and said(lambda: run_study(workspace, study)) == [line]
    monkeypatch.setattr("caplib.runs.run._models_met", set())  # as in a new kernel
    assert said(Run(workspace, model).history) == [line]
    assert said(Run(workspace, model).history) == []


@pytest.mark.parametrize("finished", [False, True])
def test_a_fine_tuned_encoder_is_said_to_be_reused_only_if_it_is(demo, tmp_path, capsys, monkeypatch, finished):
    model = people.models(demo)["model4"]
    monkeypatch.setattr("caplib.runs.features.folder_of", lambda _: tmp_path)
    monkeypatch.setattr("caplib.runs.features.fine_tune_encoder", lambda *_: {})
    if finished:
        store.finish(tmp_path, fingerprint=tuned_key(model, *demo.task_photos("people")))
    fine_tune(demo, model)
    assert ("Reusing the encoder" in capsys.readouterr().err) == finished


@pytest.mark.skipif(sys.platform == "win32", reason="the command is quoted for another shell")
def test_the_tensorboard_command_needs_no_path_and_opens_only_the_given_curves(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPLIB_HOME", str(tmp_path / "my home"))
    workspace, history = Workspace(), pd.DataFrame({"epoch": [1, 2], "loss": [3.0, 2.0], "val_loss": [3.5, 3.0]})
    tensorboard_command(workspace, {"earlier": [history]})
    command = shlex.split(tensorboard_command(workspace, {"model1": [history, history]}))
    shown = subprocess.run([*command, "--inspect"], env={"PATH": ""}, capture_output=True, text=True, check=True).stdout
    assert shown.count("Event statistics for") == 4 and "model1/seed1/validation" in shown and "earlier" not in shown
