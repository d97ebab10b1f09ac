"""A library or a model that fails to load says why, and `precision` decides about TF32."""

import os
import subprocess
import sys

import pytest

from caplib.errors import CaplibError
from caplib.store import model_files
from caplib.util import extras
from caplib.vectors import elmo

SYMBOL = "libtorch_cuda.so: undefined symbol: ncclCommResume"


@pytest.fixture
def library(tmp_path, monkeypatch):
    """Writes a made-up package of the arabic extra, in place of any real one."""
    names = ("torch", "transformers", "sentencepiece", "sacremoses")
    real = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    for name in names:
        (tmp_path / f"{name}.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda name, source: (tmp_path / f"{name}.py").write_text(source)
    for name in names:
        sys.modules.pop(name, None)
    sys.modules.update(real)


def test_a_broken_pytorch_is_not_blamed_on_the_model(library, tmp_path):
    library("torch", f"raise ImportError({SYMBOL!r})")
    for name in elmo._FILES:
        (tmp_path / name).touch()
    for load in (lambda: extras.load("AutoModel", "a/b", "BERT"), lambda: elmo.embed(tmp_path, [])):
        with pytest.raises(CaplibError, match=f"torch is installed but .*{SYMBOL}"):
            load()


def test_the_first_cause_of_a_wrapped_error_is_shown_on_one_line(library):
    library(
        "transformers",
        "from unittest.mock import Mock\nlogging = Mock()\n"
        "def __getattr__(name):\n"
        "    if name != 'AutoModel': raise AttributeError(name)\n"
        "    raise OSError('Could not\\nload') from MemoryError('3 GB short')",
    )
    with pytest.raises(CaplibError, match="OSError: Could not load, caused by MemoryError: 3 GB short"):
        extras.load("AutoModel", "a/b", "BERT")


def test_an_encoder_that_cannot_be_downloaded_says_why(monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", full)
    with pytest.raises(CaplibError, match="No space left on device"):
        model_files.HubFiles("owner/absent", "0" * 40).download()


@pytest.mark.parametrize(
    ("ending", "level", "shown"),
    [
        ("", "3", []),
        ("raise ImportError('no libcudnn')", "3", ["A notice", "Keras does not load (ImportError: no libcudnn)"]),
        ("os.abort()", "3", ["Aborted", "keras.py"]),
        ("os.abort()", "0", ["A notice"]),
    ],
)
def test_what_keras_prints_as_it_loads_is_shown_only_if_it_fails(tmp_path, ending, level, shown):
    (tmp_path / "keras.py").write_text(f"import os\nos.write(2, b'A notice')\n{ending}")
    variables = os.environ | {"TF_CPP_MIN_LOG_LEVEL": level}
    command = [
        sys.executable,
        "-c",
        "from caplib import host; host.configure(); from caplib.training import backend; backend.load()",
    ]
    said = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True).stderr
    assert all(text in said for text in shown) and bool(said) == bool(shown)


@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch"])
def test_float32_turns_tf32_off_until_another_precision_is_asked_for(backend, monkeypatch):
    from caplib.training import devices

    library = pytest.importorskip(backend)
    monkeypatch.setattr(devices, "backend", lambda: backend)
    monkeypatch.setattr(devices, "gpu", lambda: None)

    def tf32():
        if backend == "jax":
            return "HIGHEST" not in str(library.make_jaxpr(lambda x: x @ x)(library.numpy.eye(2)))
        if backend == "torch":
            return library.backends.cudnn.allow_tf32
        return library.config.experimental.tensor_float_32_execution_enabled()

    found = []
    for precision in ("auto", "float32", "float32", "auto", "float32", "bfloat16"):
        devices.policy(precision)
        found.append(tf32())
    assert found == [True, False, False, True, False, True]
