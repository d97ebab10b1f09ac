"""Captions through ONNX Runtime: the cache of graphs, what happens when it fails, and an export of it."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from saved_models import saved_model

from caplib import Captioner, store
from caplib.captioner import ConvertedCaptioner
from caplib.data.samples import sample_photos
from caplib.errors import CaplibError
from caplib.folders.model import named_model
from caplib.portable import cache, running, runtime
from caplib.portable.graph import Graph, write_overflow_test
from caplib.portable.runtime import OVERFLOW, GraphError, Session

PHOTOS = list(sample_photos().values())[:3]
# Runs a script, with every package hidden that an export may not need.
ALONE = """
import runpy, sys
class Only:
    def find_spec(self, name, *_):
        known = {"captioning", "numpy", "onnxruntime", "PIL", "tokenizers", *sys.stdlib_module_names}
        if name.partition(".")[0] not in known and not name.startswith("_sysconfig"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Only())
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = saved_model(tmp_path_factory.mktemp("my model"), "siglip", "transformer")
    cache.converted_folder(named_model(folder), "auto")
    return folder


@pytest.fixture
def graphs(model, request):
    """The model's graphs, in a cache of this test's own."""
    original = cache.converted_folder(named_model(model), "auto")
    return shutil.copytree(original, request.getfixturevalue("home") / "onnx" / original.name)


def converted(model, precision="float32"):
    """What `Captioner.load` gives in a program that has not loaded Keras."""
    return ConvertedCaptioner(named_model(model), precision)


def by_keras(model, n=2):
    import caplib.decoders  # noqa: F401  (loads Keras)

    found = Captioner.load(model, precision="float32").best_captions(PHOTOS, n)
    return [[(text, pytest.approx(log_probability, abs=0.01)) for text, log_probability in some] for some in found]


def test_the_command_gives_the_captions_of_keras_without_loading_it(model, tmp_path):
    (tmp_path / "broken.jpg").write_text("no photo")
    program = "import os, sys; from caplib.cli import main; print(main(), 'keras' in sys.modules)"
    arguments = ["caption", "--json", "--n", "2", "--model", model, tmp_path / "broken.jpg", *PHOTOS]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=True)
    entries, *ending = done.stdout.rsplit(maxsplit=2)
    found = [(entry["caption"], entry["log_probability"]) for entry in json.loads(entries)]
    assert found == [caption for some in by_keras(model) for caption in some]
    assert ending == ["1", "False"] and "broken.jpg" in done.stderr and "Converting" not in done.stderr


def test_python_gives_the_captions_of_keras_without_loading_it(model):
    program = """import json, sys; from caplib import Captioner
captioner = Captioner.load(sys.argv[1])
print(json.dumps(captioner.best_captions(sys.argv[2:], 2)))
assert captioner.attention(sys.argv[2])[0] and captioner.vocabulary.words and "keras" not in sys.modules"""
    printed = subprocess.check_output([sys.executable, "-c", program, model, *PHOTOS])
    assert [list(map(tuple, some)) for some in json.loads(printed)] == by_keras(model)


def test_a_changed_decoder_is_the_one_that_captions_and_is_saved(model, tmp_path):
    captioner = converted(model)
    before = captioner.best_captions(PHOTOS, 2)
    captioner.decoder.set_weights([-weights for weights in captioner.decoder.get_weights()])
    captioner.save(tmp_path)
    assert before != captioner.best_captions(PHOTOS, 2) == by_keras(tmp_path)


@pytest.mark.parametrize("then", ["deleted", "replaced"])
def test_a_loaded_model_does_not_depend_on_its_folder(model, home, tmp_path, then):
    folder = shutil.copytree(model.parent, tmp_path / "with its encoder") / model.name
    captioner, other = converted(folder), converted(model)
    shutil.rmtree(folder)
    if then == "replaced":
        other.decoder.set_weights([-weights for weights in other.decoder.get_weights()])
        other.save(folder)
    assert captioner.best_captions(PHOTOS, 2) == by_keras(model) and not list(home.rglob("*.onnx"))


def test_attention_maps_are_those_of_keras(model):
    captioner = converted(model)
    words, maps = captioner.attention(PHOTOS[0])
    assert "decoder" not in vars(captioner) and captioner.decoder
    wanted_words, wanted_maps = captioner.attention(PHOTOS[0])
    assert words == wanted_words and np.allclose(maps, wanted_maps, atol=1e-3)
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


@pytest.mark.slow
def test_damaged_weights_are_converted_again(model, graphs):
    weights = bytearray((graphs / "encoder.data").read_bytes())
    weights[:400] = bytes(400)  # which ONNX Runtime would run without a word
    (graphs / "encoder.data").write_bytes(weights)
    captioner = converted(model)
    assert captioner.best_captions(PHOTOS, 2) == by_keras(model) and "decoder" not in vars(captioner)


def test_without_room_the_model_runs_in_keras(model, home, monkeypatch, capsys):
    monkeypatch.setattr(cache, "_ROOM", 1e30)
    assert converted(model).best_captions(PHOTOS, 2) == by_keras(model)
    assert "runs in Keras" in capsys.readouterr().err


def test_keras_goes_on_where_a_graph_fails(model, monkeypatch):
    def fail(*_):
        raise GraphError("no such input")

    monkeypatch.setattr("caplib.inference.captioning._BATCHES_AT_ONCE", 1)
    found = converted(model).iter_captions(PHOTOS, 2)
    first = next(found)
    monkeypatch.setattr(Session, "__call__", fail)
    assert [first, *found] == by_keras(model)
    assert converted(model).attention(PHOTOS[0])[0] == by_keras(model, 1)[0][0][0].split()


@pytest.mark.slow
def test_files_that_were_edited_after_the_import_are_not_converted(model, home, monkeypatch):
    monkeypatch.setattr(cache, "SOURCES_AT_IMPORT", {"decoder.py": b"as it was"})
    with pytest.raises(cache.NotConvertedError, match="have changed since Python loaded them"):
        cache.converted_folder(named_model(model), "auto")
    assert not list(home.rglob(store.MANIFEST))


def test_the_graphs_that_were_used_longest_ago_make_room(graphs, monkeypatch):
    older, unfinished = (shutil.copytree(graphs, graphs.with_name(name)) for name in ("older", "unfinished"))
    (unfinished / store.MANIFEST).unlink()
    os.utime(older, (0, 0))
    monkeypatch.setattr(cache, "_MOST_BYTES", 1.5 * sum(file.stat().st_size for file in graphs.iterdir()))
    cache._make_room(graphs.parent)
    assert list(graphs.parent.iterdir()) == [graphs]


@pytest.mark.parametrize(("photos", "precision", "in_keras"), [(5, "auto", 0), (999, "auto", 1), (999, "float32", 0)])
def test_keras_takes_many_photos_where_it_has_bfloat16(model, monkeypatch, photos, precision, in_keras):
    monkeypatch.setattr(running.provenance, "has_bfloat16", lambda: True)
    monkeypatch.setattr(running.hardware, "nvidia_card", lambda: None)
    monkeypatch.setattr(running.hardware, "is_apple_silicon", lambda: False)
    assert (running.Graphs(named_model(model), precision).runner(photos) is None) == in_keras


def test_only_the_measured_model_is_quantised_and_never_in_float32(model):
    models = [named_model(name) for name in ("en-large", "en", "ar", model)]
    assert [cache.is_quantised(each, "auto") for each in models] == [True, False, False, False]
    assert not cache.is_quantised(models[0], "float32")


def test_eight_bits_keep_small_values_beside_a_large_one_and_photos_apart(tmp_path):
    rng = np.random.default_rng(0)
    kernel, vectors = rng.normal(size=(64, 40)).astype("float32"), rng.normal(size=(2, 3, 64)).astype("float32")
    vectors[..., 5], vectors[1] = 20, 1000 * vectors[1]
    write_overflow_test(tmp_path / OVERFLOW)
    graph = Graph(tmp_path / "dense.onnx", quantised=True)
    graph.save(graph.dense(graph.input("vectors", "float32", ["B", "T", 64]), kernel))
    session, wanted = Session(tmp_path / "dense.onnx"), vectors[0] @ kernel
    (together,), (alone,) = session(vectors), session(vectors[:1])
    assert 0 < np.linalg.norm(alone - wanted) < 0.015 * np.linalg.norm(wanted)
    assert np.array_equal(together[:1], alone)


def test_a_kernel_is_used_twice_on_a_processor_whose_sums_overflow(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "_sums_overflow", lambda test: True)
    kernel, vectors = np.random.default_rng(0).normal(size=(2, 64, 64)).astype("float32")
    graph = Graph(tmp_path / "twice.onnx", quantised=True)
    graph.save(graph.dense(graph.dense(graph.input("vectors", "float32", ["B", "T", 64]), kernel), kernel))
    (found,), wanted = Session(tmp_path / "twice.onnx")(vectors[None]), vectors @ kernel @ kernel
    assert np.linalg.norm(found - wanted) < 0.02 * np.linalg.norm(wanted)
    assert (tmp_path / "twice.data").stat().st_size < 3 * kernel.size  # the rotation's bytes, and the kernel's once


@pytest.mark.slow
def test_the_quantised_captioner_runs_on_a_processor_whose_sums_overflow(monkeypatch):
    folder = cache.converted_folder(named_model("en-large"), "auto")

    def features(overflows):
        monkeypatch.setattr(runtime, "_sums_overflow", lambda test: overflows)
        model = runtime.ConvertedModel(folder)
        return model.encode(model.preprocessing.load(PHOTOS[0])[None])

    here = features(runtime._sums_overflow(folder / OVERFLOW))
    assert np.linalg.norm(features(True) - here) < 0.1 * np.linalg.norm(here)


def test_an_export_gives_the_same_captions_with_four_packages(model, caplib, tmp_path):
    assert caplib("export", model, "--out", tmp_path / "out")[0] == 0
    (tmp_path / "broken.jpg").write_text("no photo")
    command = [sys.executable, "-c", ALONE, "caption.py", *PHOTOS, tmp_path / "broken.jpg"]
    done = subprocess.run(command, cwd=tmp_path / "out", capture_output=True, encoding="utf-8")
    assert [line.split("\t")[1] for line in done.stdout.splitlines()] == [best[0] for (best,) in by_keras(model, 1)]
    assert done.returncode == 1 and "Cannot read the photo" in done.stderr
    texts = [file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file() and file.suffix != ".pyc"]
    assert not any(str(place).encode() in text for text in texts for place in (model.parent, store.home()))


def test_an_export_replaces_an_earlier_one_and_nothing_else(model, caplib, refused, tmp_path):
    command = ("export", model, "--out", tmp_path)
    assert caplib(*command)[0] == caplib(*command)[0] == 0
    (tmp_path / "caption.py").write_text("mine")
    assert "caption.py" in refused(*command)
    assert (tmp_path / "caption.py").read_text() == "mine"
    assert "a folder of its own" in refused("export", model, "--out", model)


@pytest.mark.parametrize(("setting", "message"), [("precision=int4", "auto, float32"), ("search.beams=1", "Only prec")])
def test_other_settings_are_refused(refused, setting, message):
    assert message in refused("caption", PHOTOS[0], "--set", setting)


def test_python_refuses_an_unknown_precision(model):
    with pytest.raises(CaplibError, match="auto, float32"):
        Captioner.load(model, precision="int4")
