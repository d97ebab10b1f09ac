"""The work of `make check-gpu`, the core lessons and a checkpoint, on JAX and PyTorch.

On PyTorch, tensors refuse NumPy as a GPU's do. A program that imports TensorFlow fails.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import gpu
from caplib.course.lessons import find_lessons

pytestmark = pytest.mark.slow
TESTS = Path(__file__).parents[1]
CORE_LESSONS = [lesson.number for lesson in find_lessons() if lesson.core]
NO_TENSORFLOW = "import os, sys; print('TensorFlow was imported', file=sys.stderr); os._exit(1)"


@pytest.fixture(params=["jax", "torch"])
def other_backend(request, tmp_path):
    pytest.importorskip(request.param)
    (folder := tmp_path / "site").mkdir()
    (folder / "tensorflow.py").write_text(NO_TENSORFLOW)
    if request.param == "torch":
        (folder / "sitecustomize.py").write_bytes((TESTS / "tensors_as_on_a_gpu.py").read_bytes())
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    return {"KERAS_BACKEND": request.param, "PYTHONPATH": path, "CAPLIB_HOME": str(tmp_path / "home")}


@pytest.fixture(scope="module")
def on_tensorflow():
    return gpu.in_a_process("float32", {"KERAS_BACKEND": "tensorflow"}, ["--small"])["parts"]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_every_kind_of_work_gives_tensorflows_values(other_backend, on_tensorflow, precision):
    found = gpu.in_a_process(precision, other_backend, ["--small"])["parts"]
    tolerance = gpu.TOLERANCES.get(precision, gpu.TOLERANCES["auto"])
    assert len(found) == 16 and gpu.disagreements(on_tensorflow, found, tolerance) == []


def test_the_core_lessons_run(other_backend):
    """Lesson 29 imports KerasHub as any program does, and that loads TensorFlow wherever it is installed."""
    command, variables = [sys.executable, "-m", "caplib", "run", "--only"], os.environ | other_backend
    assert subprocess.run([*command, *(n for n in CORE_LESSONS if n != "29")], env=variables).returncode == 0
    variables["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    assert subprocess.run([*command, "29"], env=variables).returncode == 0


RESUMING = """
import sys, warnings
from pathlib import Path
import numpy as np
from caplib.config import TrainingConfig, TransformerConfig
from caplib.decoders import new_decoder
from caplib.errors import InputWarning
from caplib.training.batches import CaptionBatches
from caplib.training.loop import fit
from caplib.training.objectives import caption_objective

warnings.simplefilter("error", InputWarning)
rng, folder = np.random.default_rng(0), Path(sys.argv[1])
config = TransformerConfig(side=2, layers=1, width=16, inner_width=32, region_dropout=0.2)
batches = CaptionBatches(rng.normal(size=(32, 1, 5, 8)).astype("float32"), [[[1, 4, 5, 6, 2]]] * 32, 4)
decoder = new_decoder(config, rng.normal(size=(40, 16)), 8)
objective = caption_objective(decoder, TrainingConfig(learning_rate=5e-3), len(batches), "float32")
print(*fit(objective, batches, batches, folder, label="", logs=folder, epochs=int(sys.argv[2]), seed=0)["val_loss"])
"""


def test_a_checkpoint_moves_between_backends(other_backend, tmp_path):
    def losses(epochs, variables):
        command = [sys.executable, "-c", RESUMING, tmp_path, str(epochs)]
        return list(map(float, subprocess.check_output(command, env=os.environ | variables).split()))

    here = {"KERAS_BACKEND": "tensorflow"}
    first, second, third = losses(1, here), losses(2, other_backend), losses(3, here)
    assert third[:1] == first and third[:2] == second
    assert third[2] < 0.8 * third[1] < 0.64 * third[0]
