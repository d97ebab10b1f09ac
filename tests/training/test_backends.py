"""Choosing a backend, on made-up machines, and a model that moves between real backends."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import gpu
from caplib import Captioner
from caplib.data.samples import sample_photos

TORCH = """
from types import SimpleNamespace as S
cuda, backends = S(is_available=lambda: {0!r}), S(mps=S(is_available=lambda: False))
def ones(*shape, device):
    if {0!r} == "too new for the card":
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
    return S(item=lambda: 1.0)
"""
KERAS = "import os; print(os.environ.get('KERAS_BACKEND', 'tensorflow'), flush=True); os._exit(0)"


@pytest.fixture
def start(tmp_path):
    """Runs a program where Keras only prints its backend, and gives that and what else was said."""
    (tmp_path / "keras.py").write_text(KERAS)

    def run(program="import caplib.decoders", card=True, torch=True, cuda=False, saved="tensorflow", **variables):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho Tesla T4\nexit {0 if card else 9}")
        (tmp_path / "nvidia-smi").chmod(0o755)
        (tmp_path / "torch.py").write_text(TORCH.format(torch))
        (tmp_path / "keras.json").write_text(json.dumps({"backend": saved}))
        if cuda:
            (folder := tmp_path / "nvidia_cuda_nvcc_cu12-12.9.dist-info").mkdir()
            (folder / "METADATA").write_text("Name: nvidia-cuda-nvcc-cu12\nVersion: 12.9\n")
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("KERAS", "CUDA"))}
        variables = kept | {"PATH": str(tmp_path), "KERAS_HOME": str(tmp_path)} | variables
        done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=variables, capture_output=True)
        return done.stdout.decode().strip(), done.stderr.decode()

    return run


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the made-up machines run Linux")


@on_linux
def test_pytorch_is_chosen_where_only_it_can_use_the_gpu(start):
    backend, said = start()
    assert backend == "torch" and len(said.splitlines()) == 1 and "PyTorch, because it can use" in said


@on_linux
@pytest.mark.parametrize(
    ("machine", "wanted"),
    [
        ({"card": False}, "tensorflow"),
        ({"torch": False}, "tensorflow"),
        ({"torch": "too new for the card"}, "tensorflow"),
        ({"cuda": True}, "tensorflow"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "tensorflow"),
        ({"CAPLIB_DISTRIBUTE": "gpus"}, "tensorflow"),
        ({"KERAS_BACKEND": "tensorflow"}, "tensorflow"),
        ({"KERAS_BACKEND": "jax"}, "jax"),
        ({"saved": "jax"}, "tensorflow"),  # the variable stays unset, so Keras obeys its file
    ],
)
def test_otherwise_the_default_or_the_users_choice_stands(start, machine, wanted):
    assert start(**machine) == (wanted, "")


@on_linux
def test_a_misspelt_backend_is_named(start):
    assert 'Unknown KERAS_BACKEND "pytorch". Did you mean "torch"?' in start(KERAS_BACKEND="pytorch")[1]


@on_linux
@pytest.mark.parametrize(
    "program",
    [
        "from caplib import Captioner; Captioner.pretrained('ar').decoder",
        "import caplib.runs",
        "import caplib.encoders.loading",
        "import caplib.encoders.siglip_text",
        "import caplib.systems.baselines",
        "import caplib.systems.trained.features",  # the first thing that an encoding worker imports
        "import caplib.systems.trained.saved",
        "import caplib.training.objectives",
        "import caplib.training.self_critical",
        "import IPython; IPython.InteractiveShell.instance(); from caplib import host; host.configure(); import keras",
    ],
)
def test_the_choice_comes_before_keras_whatever_is_imported_first(start, program):
    assert start(program)[0] == "torch"


TRAINING = """
import json, sys
from caplib.config import Experiment, MergeConfig, TextConfig, TrainingConfig
from caplib.data import Corpus, Example
from caplib.data.samples import sample_photos
from caplib.runs import Run
from caplib.workspace import Workspace

examples = [Example(name, photo, [f"the {name} is here"] * 8) for name, photo in sample_photos().items()]
experiment = Experiment(
    encoder="resnet18",
    precision="float32",
    decoder=MergeConfig(train_words=True),
    text=TextConfig(vectors="learned", min_count=1),
    training=TrainingConfig(epochs=40, learning_rate=1e-2),
)
run = Run(Workspace(), experiment, corpus=Corpus(examples[:3], examples[3:5], examples[5:]))
model = run.train()
model.save(sys.argv[1])
captions = model.caption(list(sample_photos().values()))
losses = run.history()["loss"].tolist()
print(json.dumps({"captions": captions, "losses": losses, "tensorflow": "tensorflow" in sys.modules}))
"""


@pytest.mark.parametrize("backend", ["jax", pytest.param("torch", marks=pytest.mark.slow)])
def test_another_backend_trains_without_tensorflow_and_its_model_captions_the_same_here(backend, tmp_path):
    pytest.importorskip(backend)
    program = f"import runpy; runpy.run_path({str(Path(__file__).parents[1] / 'tensors_as_on_a_gpu.py')!r})\n"
    variables = os.environ | {"KERAS_BACKEND": backend, "CAPLIB_HOME": str(tmp_path / "home")}
    command = [sys.executable, "-c", (program if backend == "torch" else "") + TRAINING, tmp_path / "model"]
    found = json.loads(subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=True).stdout)
    assert not found["tensorflow"]
    assert found["losses"][-1] < 0.3 * found["losses"][0]
    assert Captioner.load(tmp_path / "model").caption(list(sample_photos().values())) == found["captions"]


def test_the_language_decoder_has_the_same_losses_on_jax():
    here, on_jax = (
        gpu.in_a_process("float32", {"KERAS_BACKEND": backend}, ["--small", "language"])["parts"]
        for backend in ("tensorflow", "jax")
    )
    assert gpu.disagreements(here, on_jax, gpu.TOLERANCES["float32"]) == []


@pytest.mark.slow
def test_the_steps_on_jax_are_those_of_keras():
    test = (
        f"{Path(__file__).with_name('test_steps.py')}::test_steps_on_cached_features_are_those_of_keras_on_widened_ones"
    )
    subprocess.run([sys.executable, "-m", "pytest", test], env=os.environ | {"KERAS_BACKEND": "jax"}, check=True)
