"""Every decoder and every family of encoders, exported and run in an environment with only its requirements."""

import os
import shutil
import subprocess
import sys
import venv

import keras
import pytest
from saved_models import saved_model

from benchmarks import random_encoders
from caplib import Captioner, store
from caplib.data.samples import sample_photos
from caplib.encoders import loading
from caplib.encoders.specs import encoder_spec
from caplib.portable.export import export_model
from caplib.text.cleaning import TextConfig
from caplib.text.vocabulary import fit_vocabulary
from caplib.versions import PACKAGE

pytestmark = pytest.mark.slow
PHOTOS = list(sample_photos().values())
CHINESE = fit_vocabulary(
    [list("小狗在草地上跑"), ["一", "个", "iphone"]] * 5, TextConfig(subwords=24, vectors="learned"), "zh"
)


@pytest.fixture(scope="module")
def exported_captions(tmp_path_factory):
    environment = tmp_path_factory.mktemp("environment")
    python = environment / ("Scripts" if os.name == "nt" else "bin") / "python"

    def captions(model, **options):
        export_model(model, out := tmp_path_factory.mktemp("export"), **options)
        if not any(environment.iterdir()):
            venv.create(environment)
            pip = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "-r", out / "requirements.txt"]
            subprocess.run(pip, check=True)
            absent = "from importlib.util import find_spec; exit(any(map(find_spec, ['caplib', 'tensorflow'])))"
            subprocess.run([python, "-I", "-c", absent], check=True)
        printed = subprocess.check_output(
            [python, "-E", out / "caption.py", *PHOTOS], cwd=environment, encoding="utf-8"
        )
        shutil.rmtree(out)
        return [line.split("\t")[1] for line in printed.splitlines()]

    return captions


def by_keras(model):
    return Captioner.load(model, precision="float32").caption(PHOTOS)


def command(*arguments, **options):
    done = subprocess.run(
        [sys.executable, "-m", "caplib", *arguments], capture_output=True, encoding="utf-8", **options
    )
    return [line.split("\t")[1] for line in done.stdout.splitlines()], done.stderr


@pytest.mark.parametrize(
    ("encoder", "decoder", "options"),
    [
        ("vgg", "merge", {"feature_width": 24}),
        ("vgg", "attention", {"vocabulary": CHINESE}),
        ("resnet", "transformer", {"no_repeat": 2}),
        ("resnet", "merge", {"blocks": 1}),
        ("dinov2", "language", {}),
        ("siglip", "language", {"blocks": 1}),
        ("smolvlm", "own language", {}),
        ("vit", "attention", {}),
    ],
)
def test_a_model_of_each_kind(exported_captions, tmp_path, encoder, decoder, options):
    if encoder == "vit":
        pytest.importorskip("transformers")
    model = saved_model(tmp_path, encoder, decoder, **options)
    assert exported_captions(model) == by_keras(model)


def test_a_model_that_samples_draws_what_the_command_draws(exported_captions, tmp_path):
    model = saved_model(tmp_path, "siglip", "merge", temperature=1.0)
    drawn = exported_captions(model)
    assert drawn == command("caption", "--model", model, *PHOTOS)[0] and len(set(drawn)) > 3


def test_without_tensorflow_the_model_runs_on_another_backend(tmp_path, home):
    model = saved_model(tmp_path, "siglip", "merge")
    (tmp_path / "tensorflow.py").write_text("raise ImportError('It is broken.')")
    variables = os.environ | {"KERAS_BACKEND": "jax", "PYTHONPATH": str(tmp_path)}
    captions, said = command("caption", "--model", model, *PHOTOS, env=variables)
    assert captions == by_keras(model) and "needs TensorFlow" in said


@pytest.mark.parametrize("family", ["resnet", "siglip"])
def test_a_fine_tuned_encoder_is_in_the_export(exported_captions, tmp_path, family):
    spec = encoder_spec(getattr(random_encoders, family)(tmp_path / "base"))
    key = f"{spec.prefix}-people-{family}"
    store.write_weights(loading.folder_of(key) / loading.WEIGHTS, loading.tunable_encoder(spec, key, 12).top)
    store.finish(loading.folder_of(key), fingerprint=key, settings={"width": 12})
    model = saved_model(tmp_path, spec, "merge", key=key, feature_width=12)
    assert exported_captions(model) == by_keras(model)


def test_the_vgg16_of_keras(exported_captions, tmp_path, monkeypatch):
    """With random weights in the place of its download, which a module on the path arranges for each process."""
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if any('loky' in argument for argument in sys.orig_argv):\n"
        "    import keras\n"
        "    VGG16 = keras.applications.VGG16\n"
        f"    keras.applications.VGG16 = lambda weights: VGG16(weights={str(tmp_path / 'vgg.weights.h5')!r})\n"
    )
    (network := keras.applications.VGG16(weights=None)).save_weights(tmp_path / "vgg.weights.h5")
    monkeypatch.setattr(keras.applications, "VGG16", lambda weights: network)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    model = saved_model(tmp_path, "vgg16", "merge")
    assert exported_captions(model) == by_keras(model)


@pytest.mark.parametrize("name", ["en", "ar", "en-large"])
def test_caplibs_own_captioners(exported_captions, name):
    assert exported_captions(name, precision="float32") == by_keras(PACKAGE / "pretrained" / name)
    assert exported_captions(name) == command("caption", "--model", name, *PHOTOS)[0]


def test_an_edit_that_the_graphs_lack_is_noticed_once_and_the_model_runs_in_keras(tmp_path, home):
    model = saved_model(tmp_path, "smolvlm", "own language")
    shutil.copytree(PACKAGE, tmp_path / "caplib", ignore=shutil.ignore_patterns("pretrained"))
    file = tmp_path / "caplib" / "decoders" / "language.py"
    file.write_text(file.read_text("utf-8").replace("gate * ops.sigmoid(gate)", "ops.tanh(gate)"), "utf-8")

    arguments = ("caption", "--model", model, "--set", "precision=float32", "--", *PHOTOS)
    (first, said_first), (second, said_second) = (command(*arguments, cwd=tmp_path) for _ in range(2))
    assert len(first) == len(PHOTOS) and first == second != by_keras(model)
    assert "Converting" in said_first and "Converting" not in said_second and "runs in Keras" in said_second
    assert "gives other values" in command("export", model, "--out", tmp_path / "out", cwd=tmp_path)[1]
    assert not (tmp_path / "out").exists()
