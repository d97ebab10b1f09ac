"""caplib among other processes: closed pipes and locks."""

import os
import subprocess
import sys

import made_up
import pytest

from caplib import store


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("command", ["--help", "compare a b", "publish --profile demo --results published"])
def test_a_closed_pipe_ends_quietly(home, tmp_path, command, unbuffered):
    for folder in (tmp_path / "a", tmp_path / "b", home / "runs" / "demo" / "results" / "a"):
        made_up.experiment(folder, 0.5, seeds=1)
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    program = [sys.executable, "-m", "caplib", *command.split()]
    done = subprocess.run(program, cwd=tmp_path, env=environment, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b"" and done.returncode in (0, 141)


def test_a_run_that_waits_for_a_lock_says_so_once_and_then_goes_on(tmp_path, capsys):
    program = "import pathlib, caplib.store\nwith caplib.store.locked(pathlib.Path.cwd()): print('got it')"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with store.locked(tmp_path):
        waiting = subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, **pipes)
        assert waiting.stderr.readline().startswith("Waiting for another caplib run")
    assert waiting.communicate() == ("got it\n", "")
    assert capsys.readouterr().err == ""
