"""Other backends, several devices and several processes, each against one process on one device."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
TESTS = Path(__file__).parents[1]
JAX = {"KERAS_BACKEND": "jax", "WITHOUT_TENSORFLOW": "1"}
# oneDNN's rounding varies with the processor, and Adam enlarges it past the tolerance even on one device.
TENSORFLOW = {"TF_ENABLE_ONEDNN_OPTS": "0"}


@pytest.fixture(scope="module")
def data(demo, tmp_path_factory):
    """The demo's data with three pictures a class."""
    folder = shutil.copytree(demo.data, tmp_path_factory.mktemp("few") / "data")
    for pictures in folder.glob("cifar100/*/*"):
        for picture in sorted(pictures.iterdir())[3:]:
            picture.unlink()
    return folder


def start(command, home, **variables):
    return subprocess.Popen([sys.executable, *command], env=os.environ | {"CAPLIB_HOME": str(home)} | variables)


def finish(*processes):
    try:
        return [process.wait(timeout=900) for process in processes]
    finally:
        for process in processes:
            process.kill()


def alone(data, home, **variables):
    assert finish(start([TESTS / "slow" / "job.py", data, home / "0.json"], home, **variables)) == [0]
    return json.loads((home / "0.json").read_text())


def on_loopback():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        shared = {"JOB_ADDRESSES": f"127.0.0.1:{free.getsockname()[1]}", "NUM_PROCESSES": "2"}
    return [{f"KERAS_DISTRIBUTION_{k}": v for k, v in (shared | {"PROCESS_ID": n}).items()} for n in "01"]


def pair(data, home, *kill):
    return [
        start([TESTS / "slow" / "job.py", data, home / f"{n}.json", *kill], home, CAPLIB_DISTRIBUTE="machines", **each)
        for n, each in enumerate(on_loopback())
    ]


def reports(home):
    return [json.loads((home / f"{n}.json").read_text()) for n in range(2)]


@pytest.fixture(scope="module")
def on_tensorflow(data, tmp_path_factory):
    home = tmp_path_factory.mktemp("tensorflow")
    return alone(data, home, **TENSORFLOW) | {"home": home}


@pytest.fixture(scope="module")
def on_jax(data, tmp_path_factory):
    home = tmp_path_factory.mktemp("jax")
    return alone(data, home, **JAX) | {"home": home}


@pytest.fixture(scope="module")
def on_two_machines(data, tmp_path_factory):
    home = tmp_path_factory.mktemp("machines")
    assert finish(*pair(data, home)) == [0, 0]
    return reports(home)


def assert_same_training(got, wanted):
    for name in ("loss", "val_loss"):
        assert got["history"][name] == pytest.approx(wanted["history"][name], rel=1e-3)
        assert got["tuning"]["history"][0][name] == pytest.approx(wanted["tuning"]["history"][0][name], rel=1e-4)
    assert got["history"]["accuracy"] == pytest.approx(wanted["history"]["accuracy"], abs=0.01)
    assert got["history"]["loss"][-1] < 0.7 * got["history"]["loss"][0]


def test_two_mirrored_devices_train_as_one_does(data, tmp_path, on_tensorflow):
    mirrored = alone(data, tmp_path, CAPLIB_DISTRIBUTE="gpus", **TENSORFLOW)
    assert mirrored["tuning"]["device"] == "2 x CPU"
    assert_same_training(mirrored, on_tensorflow)


def test_two_processes_train_as_one_does(on_two_machines, on_jax):
    assert on_two_machines[0]["tuning"]["device"] == "2 x CPU"
    assert_same_training(on_two_machines[0], on_jax)


@pytest.mark.parametrize("work", ["rows", "encoded"])
def test_each_process_reads_its_own_share(on_two_machines, on_jax, work):
    shares = [process[work] for process in on_two_machines]
    assert sum(shares) == on_jax[work]
    assert min(shares) > on_jax[work] / 3


def test_only_the_leader_writes_models(on_two_machines):
    leader, other = (set(process["written"]) for process in on_two_machines)
    assert leader >= {"features", "encoders", "models"}
    assert other == {"features"}


def test_a_killed_job_resumes_and_ends_as_an_unbroken_one(data, tmp_path, on_two_machines):
    leader, other = pair(data, tmp_path, "2")
    try:
        assert finish(leader) == [-9]
    finally:
        other.kill()  # as a scheduler would
        other.wait()
    assert finish(*pair(data, tmp_path)) == [0, 0]
    resumed = reports(tmp_path)[0]
    assert (resumed["epochs"], resumed["encoded"]) == (1, 0)
    assert resumed["history"] == on_two_machines[0]["history"]


def test_a_model_captions_the_same_under_the_other_backend(on_tensorflow, on_jax):
    program = (
        "import json, sys; from caplib import Captioner, decoders; "
        "print(json.dumps(Captioner.load(sys.argv[1], precision='float32').caption(sys.argv[2:])))"
    )
    for made, backend in ((on_tensorflow, "jax"), (on_jax, "tensorflow")):
        variables = os.environ | {"KERAS_BACKEND": backend, "CAPLIB_HOME": str(made["home"])}
        command = [sys.executable, "-c", program, made["model"], *made["photos"]]
        said = subprocess.run(command, env=variables, capture_output=True, check=True).stdout
        assert json.loads(said) == made["captions"]


def test_the_model_tests_pass_on_jax(tmp_path):
    names = [f"decoders/test_{name}" for name in ("attention", "decoder", "dropout", "transformer")]
    names += ["test_search", "encoders/test_encoders", "encoders/test_encoder_families", "training/test_self_critical"]
    files = [TESTS / f"{name}.py" for name in names]
    assert finish(start(["-m", "pytest", "-q", *files], tmp_path, KERAS_BACKEND="jax")) == [0]


def test_the_run_command_on_two_machines(data, tmp_path):
    settings = "encoder=resnet18 text.vectors=demo-word2vec text.min_count=1 training.epochs=1 finetune.epochs=1 "
    settings += "finetune.width=32 split.train=24 split.validation=5 split.test=8 split.seed=1"
    command = ["-m", "caplib", "run", "--profile", "mini", "--data", data, "--only", "50", "--distribute", "machines"]
    assert finish(*(start([*command, "--set", *settings.split()], tmp_path, **each) for each in on_loopback())) == [
        0,
        0,
    ]
    results = [json.loads(file.read_text()) for file in tmp_path.glob("runs/*/results/model?/seed0/scores.json")]
    assert [result["training"]["device"] for result in results] == ["2 x CPU"] * 4
