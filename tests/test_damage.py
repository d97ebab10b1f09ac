"""A damaged file in the cache is found and made again."""

import shutil
from pathlib import Path

import pytest

from caplib import store
from caplib.captioner import Captioner, write_model
from caplib.errors import CaplibError
from caplib.training.loop import log_to_tensorboard

STORED = Path(__file__).parent / "stored" / "format1"


def cut(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def empty(file):
    file.write_bytes(b"")


def alter(file):
    content = bytearray(file.read_bytes())
    content[-2] ^= 1
    file.write_bytes(content)


@pytest.fixture(params=["with digests", "first release"])
def model(request, tmp_path):
    folder = shutil.copytree(STORED / "merge", tmp_path / "model")
    (folder / "history.csv").write_text("epoch,loss\n1,2.5\n2,1.5\n")
    details = {"fingerprint": "abc", "training": {}}
    if request.param == "with digests":
        (folder / store.CHECKPOINT).touch()
        write_model(Captioner.load(folder), folder, **details)
        (folder / store.CHECKPOINT).unlink()
    else:
        store.write_json(folder / store.MANIFEST, store.read_manifest(folder / store.MANIFEST) | details)
    return folder


@pytest.mark.parametrize("damage", [cut, empty, Path.unlink])
def test_a_model_with_any_damaged_file_is_not_finished(model, damage):
    for file in sorted(model.iterdir()):
        assert store.is_finished(model, "abc") and not store.is_finished(model, "other")
        whole = file.read_bytes()
        damage(file)
        assert not store.is_finished(model, "abc"), file.name
        file.write_bytes(whole)


@pytest.mark.parametrize("model", ["with digests"], indirect=True)
@pytest.mark.parametrize("damage", [cut, alter])
def test_damaged_weights_are_refused(model, damage):
    damage(model / "decoder.weights.h5")
    assert not store.is_finished(model, "abc")
    with pytest.raises(CaplibError, match=r"decoder\.weights\.h5 is cut off or has changed"):
        Captioner.load(model)


def test_a_cached_file_is_none_when_absent_or_damaged_but_a_newer_one_is_refused(tmp_path):
    path = tmp_path / store.MANIFEST
    assert store.cached_json(path) is None
    for content in (b"", b'["a dog", "a c', b"\0\0\0", '["كلب'.encode()[:-1]):
        path.write_bytes(content)
        assert store.cached_json(path) is None and store.cached_manifest(path) == {}
    path.write_text('["a dog"]')
    assert store.cached_json(path) == ["a dog"] and store.cached_manifest(path) == {}
    path.write_text('{"format": 99}')
    with pytest.raises(CaplibError, match="Upgrade"):
        store.is_finished(tmp_path, "abc")


@pytest.mark.parametrize("model", ["first release"], indirect=True)
def test_a_disk_that_fills_while_weights_are_saved_gives_an_error_and_keeps_the_model(model):
    resource = pytest.importorskip("resource")
    captioner, limits = Captioner.load(model), resource.getrlimit(resource.RLIMIT_FSIZE)
    before = {file: file.read_bytes() for file in model.iterdir()}
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"^\[Errno \d+\] File too large$"):
            captioner.save(model)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file: file.read_bytes() for file in model.iterdir()} == before


def test_a_disk_that_fills_while_the_log_is_written_gives_the_same_error(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            log_to_tensorboard(tmp_path, [{"epoch": 1, "loss": 2.0}])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
