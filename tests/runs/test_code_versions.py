"""Which edits to caplib's files make which stage run again."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import caplib
from caplib.data.samples import sample_photos
from caplib.encoders import cache, preprocessing
from caplib.encoders.loading import load_encoder
from caplib.errors import InputWarning
from caplib.versions.library import STAGES

VERSIONS = """
import json
from caplib.versions.library import STAGES, code_of
{}
print(json.dumps({{stage: code_of(stage) for stage in STAGES}}))
"""


def copy_of_caplib(folder):
    only_code = shutil.ignore_patterns("pretrained", "__pycache__")
    return shutil.copytree(Path(caplib.__file__).parent, folder / "caplib", ignore=only_code)


def versions(package, before=""):
    done = subprocess.run([sys.executable, "-c", VERSIONS.format(before)], cwd=package.parent, capture_output=True)
    return json.loads(done.stdout) if done.returncode == 0 else done.stderr.decode()


@pytest.fixture(scope="module")
def unedited(tmp_path_factory):
    return versions(copy_of_caplib(tmp_path_factory.mktemp("unedited")))


@pytest.mark.parametrize(
    ("file", "stages"),
    [
        ("systems/baselines.py", {"score"}),
        ("evaluation/a_new_metric.py", {"validate", "score"}),
        ("search.py", {"search", "validate", "score"}),
        ("text/english.py", {"embed", "train", "train-typical", "search", "validate", "score"}),
        ("encoders/preprocessing.py", {"encode", "train", "train-typical", "search", "validate", "score"}),
        ("training/classifiers.py", {"encode", "train", "train-typical", "search", "validate", "score"}),
        ("vision_language/network.py", {"prompt", "score"}),
        ("plots/curves.py", set()),
    ],
)
def test_an_edit_outdates_the_stages_that_depend_on_it(tmp_path, unedited, file, stages):
    package = copy_of_caplib(tmp_path)
    with (package / file).open("a") as text:
        text.write("\nadded = 1\n")
    edited = versions(package)
    assert {stage for stage in STAGES if edited[stage] != unedited[stage]} == stages


def test_comments_docstrings_line_endings_and_editors_copies_outdate_nothing(tmp_path, unedited):
    package = copy_of_caplib(tmp_path)
    file = package / "decoders" / "merge.py"
    text = file.read_text("utf-8").replace('"""', '"""Reworded. ', 1) + "# A comment.\n"
    file.write_text(text, "utf-8", newline="\r\n")
    (package / "decoders" / ".ipynb_checkpoints").mkdir()
    shutil.copy(file, package / "decoders" / ".ipynb_checkpoints" / "merge-checkpoint.py")
    assert versions(package) == unedited


def test_importing_the_modules_changes_no_version(tmp_path, unedited):
    everything = "import caplib.runs, caplib.own, caplib.translation.job, caplib.encoders.siglip"
    assert versions(copy_of_caplib(tmp_path), everything) == unedited


def test_an_edit_that_python_has_not_loaded_is_not_taken_for_the_running_code(tmp_path):
    edit = "with open('caplib/search.py', 'a') as file: file.write('added = 1')"
    assert "restart the kernel" in versions(copy_of_caplib(tmp_path), edit)


def mean_colour(pixels):
    return pixels.mean(axis=(1, 2))


def test_features_of_other_code_are_kept_only_if_a_few_photos_still_give_them(home, monkeypatch):
    photos, encoder = list(sample_photos().values()), load_encoder(mean_colour)
    cache.extract([encoder], photos)
    first, shards = cache.Features(encoder.cache_key, photos)[:], list(home.rglob("*.npy"))

    monkeypatch.setattr(preprocessing, "harmless", lambda: None, raising=False)
    assert cache.missing(encoder.cache_key, photos) == photos
    cache.extract([encoder], photos)
    assert cache.missing(encoder.cache_key, photos) == [] and list(home.rglob("*.npy")) == shards

    load = preprocessing.Preprocessing.load
    with monkeypatch.context() as patch, pytest.warns(InputWarning, match="the code of caplib.encoders has changed"):
        patch.setattr(preprocessing.Preprocessing, "load", lambda self, photo: 255 - load(self, photo))
        cache.extract([load_encoder(mean_colour)], photos)
        np.testing.assert_allclose(cache.Features(encoder.cache_key, photos)[:], 255 - first, atol=0.2)
    np.testing.assert_array_equal(cache.Features(encoder.cache_key, photos)[:], first)
