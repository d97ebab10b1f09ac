"""`caplib caption` as a process of its own, which keeps its graphs and later runs them without Keras."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from caplib import Captioner
from caplib.data.samples import sample_photos
from caplib.quick import captions
from caplib.store import provenance

pytestmark = pytest.mark.skipif(
    not provenance.processor("flags") or shutil.which("nvidia-smi") or os.environ.get("KERAS_BACKEND") == "jax",
    reason="needs TensorFlow on an x86 CPU under Linux",
)
PHOTOS = list(sample_photos().values())[:3]
PROGRAM = "import sys; from caplib.cli import main; print(main(), 'keras' in sys.modules)"


@pytest.fixture(scope="module")
def spaced_home(tmp_path_factory):
    return tmp_path_factory.mktemp("my home")


def caption(home, *arguments):
    """The captions with their log-probabilities, the exit code, and whether Keras was loaded."""
    command = [sys.executable, "-c", PROGRAM, "caption", "--json", "--n", "2", *arguments]
    out = subprocess.check_output(command, env=os.environ | {"CAPLIB_HOME": str(home)}, text=True)
    entries, code, loaded = out.rsplit(maxsplit=2)
    return [(entry["caption"], entry["log_probability"]) for entry in json.loads(entries)], int(code), loaded == "True"


def by_keras(lang="en"):
    found = Captioner.pretrained(lang).best_captions(PHOTOS, 2)
    return [(text, pytest.approx(log_probability, abs=2e-4)) for some in found for text, log_probability in some]


def test_kept_graphs_give_the_captions_of_keras_and_compile_nothing_again(spaced_home, tmp_path):
    wanted = by_keras()
    assert caption(spaced_home, "--model", "en", *PHOTOS) == (wanted, 0, True)
    (tmp_path / "broken.jpg").write_text("no photo")
    assert caption(spaced_home, "--model", "en", tmp_path / "broken.jpg", *PHOTOS) == (wanted, 1, False)
    assert len(list(spaced_home.rglob("xla_compile_cache*"))) == 1


@pytest.mark.slow
@pytest.mark.parametrize("damaged", ["advance.pb", "xla_compile_cache*"])
def test_a_second_model_shares_the_encoder_and_a_damaged_graph_is_made_again(spaced_home, damaged):
    caption(spaced_home, "--model", "en", *PHOTOS)
    wanted = by_keras("ar")
    assert caption(spaced_home, "--lang", "ar", *PHOTOS)[0] == wanted
    assert len(list(spaced_home.rglob("trunk.pb"))) == 1
    for file in spaced_home.rglob(damaged):
        file.write_bytes(file.read_bytes()[:-100])
    assert caption(spaced_home, "--lang", "ar", *PHOTOS) == (wanted, 0, True)


def test_an_edit_to_the_code_deletes_the_graphs_of_the_old_code(home, tmp_path, monkeypatch):
    monkeypatch.setattr(captions, "_PACKAGE", tmp_path)
    monkeypatch.setattr(captions, "_ROOM", 0)
    (tmp_path / "decoder.py").write_text("A = 1")
    (before := captions._own_folder()).mkdir()
    assert captions._own_folder() == before and before.exists()
    (tmp_path / "decoder.py").write_text("A = 22")
    assert captions._own_folder() != before and not before.exists()


def test_a_folder_that_others_can_write_to_or_that_has_no_room_is_not_used(home, monkeypatch):
    monkeypatch.setattr(captions, "_ROOM", 1e30)
    assert captions._own_folder() is None
    monkeypatch.setattr(captions, "_ROOM", 0)
    captions._own_folder().parent.chmod(0o770)
    assert captions._own_folder() is None
