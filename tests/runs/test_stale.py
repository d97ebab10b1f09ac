"""A changed model is never answered with the one from before the change."""

import linecache
import re
import sys
import types
from dataclasses import replace

import keras
import numpy as np
import pytest

from caplib import store
from caplib.config import CustomConfig, override
from caplib.decoders import MergeDecoder
from caplib.errors import CaplibError, InputWarning
from caplib.folders.outputs import run_folder
from caplib.metrics import cider
from caplib.runs import Run
from caplib.studies import modern, people
from caplib.training.self_critical import AsSampled
from caplib.versions.reuse import keeping
from caplib.workspace import Workspace

HEAD = """
import argparse, collections, dataclasses, enum, functools, os, pathlib, types
import keras, numpy as np
@dataclasses.dataclass(frozen=True)
class Sizes:
    width: int = 1
class Slotted:
    __slots__ = ("width",)
    def __init__(self, width): self.width = width
"""
DECODER = """
class Mine(keras.Layer):
    def start(self, features, training=False): return WAY
    def advance(self, tokens, memory, state, training=False): pass
"""
# What a notebook defines, with N for the number that the student changes, and how the decoder reads it.
WAYS = {
    "a constant": ("WIDTH = N", "WIDTH"),
    "a literal": ("", "N"),
    "a dataclass": ("CFG = Sizes(width=N)", "CFG.width"),
    "a dataclass's default": ("@dataclasses.dataclass\nclass Own:\n    width: int = N", "Own().width"),
    "slots": ("CFG = Slotted(N)", "CFG.width"),
    "a namespace": ("CFG = types.SimpleNamespace(inner={'width': [N]})", "CFG"),
    "a named tuple": ("CFG = collections.namedtuple('T', 'width')(N)", "CFG"),
    "an enum": ("class Size(enum.Enum):\n    BIG = N", "Size.BIG"),
    "a set": ("CFG = {N, 'a', 'b'}", "CFG"),
    "an array": ("TABLE = np.zeros(5000); TABLE[2500] = N", "TABLE"),
    "a NumPy number": ("WIDTH = np.int64(N)", "WIDTH"),
    "a default": ("def size(width=N): return width", "size()"),
    "a keyword default": ("def size(*, width=N): return width", "size()"),
    "an object as default": ("def size(sizes=Sizes(N)): return sizes", "size()"),
    "a closure": ("def make(n): return lambda: n\nsize = make(N)", "size()"),
    "a partial": ("Wide = functools.partial(keras.layers.Dense, N)", "Wide()"),
    "a cached function": ("@functools.cache\ndef size(): return N", "size()"),
    "a wrapped ufunc": ("@functools.wraps(np.negative)\ndef size(x): return N", "size(0)"),
    "a wrapped function": ("@functools.wraps(keras.ops.relu)\ndef size(x): return N", "size(0)"),
    "a static method": ("class Own:\n    @staticmethod\n    def size(): return N", "Own.size()"),
    "a property": ("class Own:\n    @property\n    def size(self): return N", "Own().size"),
    "an initialiser": ("INIT = keras.initializers.Constant(N)", "INIT"),
    "a library's class": ("Cell = [keras.layers.GRU, keras.layers.LSTM][N - 1]", "Cell"),
    "a recursive function": ("def size(n=3): return size(n - 1) if n else N", "size()"),
    "one of two lambdas": ("SIZES = [lambda: 1, lambda: 2]\nsize = SIZES[N - 1]", "size()"),
    "a library's function": ("squash = [np.tanh, keras.ops.relu][N - 1]", "squash"),
    "a module of one's own": ("sizes = types.ModuleType('sizes'); sizes.WIDTH = N", "sizes.WIDTH"),
}


@pytest.fixture(params=["a notebook's cell", "a prompt that keeps no text"])
def notebook(monkeypatch, request):
    def run(text):
        monkeypatch.setitem(sys.modules, "notebook", module := types.ModuleType("notebook"))
        if "cell" in request.param:
            monkeypatch.setitem(linecache.cache, "<cell>", (0, None, (HEAD + text).splitlines(True), "<cell>"))
        exec(compile(HEAD + text, "<cell>", "exec"), vars(module))
        return module

    return run


@pytest.mark.parametrize(("before", "way"), WAYS.values(), ids=WAYS)
def test_a_custom_decoder_is_known_by_all_that_it_reads(notebook, before, way):
    def source(number):
        text = f"{before}\n{DECODER.replace('WAY', way)}"
        return CustomConfig(notebook(re.sub(r"\bN\b", str(number), text)).Mine).source

    assert source(1) == source(1) != source(2)


@pytest.mark.parametrize("way", ["open('sizes.txt')", "os.environ['WIDTH']", "np.load('w.npy')", "FILE.read_text()"])
def test_one_that_reads_what_cannot_be_followed_is_new_each_time_but_not_between_seeds(notebook, way):
    mine = notebook("FILE = pathlib.Path('sizes.txt')" + DECODER.replace("WAY", way)).Mine
    first = CustomConfig(mine)
    assert first.current() == first != CustomConfig(mine)


def test_a_value_that_changes_after_the_experiment_was_made_counts(notebook, demo):
    cells = notebook("CFG = Sizes(1)" + DECODER.replace("WAY", "CFG"))
    mine = replace(people.models(demo)["model3"], decoder=CustomConfig(cells.Mine))
    early = Run(demo, mine)
    cells.CFG = cells.Sizes(2)
    assert Run(demo, mine).folder != early.folder
    with pytest.raises(CaplibError, match="Make the Run again"):
        early.train()


def test_a_comment_in_a_custom_decoder_changes_nothing(notebook):
    plain = DECODER.replace("WAY", "1")
    assert CustomConfig(notebook(plain).Mine).source == CustomConfig(notebook(f"\n\n{plain[:-1]}  # new").Mine).source


def test_code_that_is_changed_in_memory_makes_another_model(demo, monkeypatch):
    model3, best = people.models(demo)["model3"], modern.ladder(demo)[modern.BEST]
    folders, untouched = [Run(demo, model3).folder], Run(demo, best).folder
    for activation in ("tanh", "elu"):
        monkeypatch.setattr(MergeDecoder, "start", lambda self, features, how=activation: how)
        folders.append(Run(demo, model3).folder)
    monkeypatch.undo()
    assert len(set(folders)) == 3 and Run(demo, model3).folder == folders[0]
    monkeypatch.setattr(cider, "SIGMA", 3)
    assert Run(demo, best).folder != untouched


def test_a_model_of_other_code_is_trained_again_unless_it_is_kept_and_the_result_says_so(demo, monkeypatch):
    changes = {"training.epochs": 1, "split.train": 30, "self_critical.epochs": 1, "self_critical.max_words": 3}
    workspace, tuned = Workspace(name="kept"), override(people.models(demo)["model3"], changes)
    plain = override(tuned, {"self_critical.epochs": 0})
    first = Run(workspace, plain).score()
    monkeypatch.setattr(MergeDecoder, "added", lambda self: None, raising=False)
    with keeping():
        kept, on_kept = Run(workspace, plain).score(), Run(workspace, tuned).folder
    assert (first["kept"], kept["kept"]) == ([], ["train"]) and kept["training"] == first["training"]
    assert on_kept != Run(workspace, tuned).folder  # what is built on kept work does not pass for this code's
    with pytest.warns(InputWarning, match="trained again, because the code of caplib.decoders has changed"):
        again = Run(workspace, plain).score()
    assert again["kept"] == [] and again["code"]["train"] != first["code"]["train"]


def test_self_critical_training_turns_off_any_dropout():
    inputs = np.ones((2, 3, 50), "float32")
    dropping = keras.Sequential([keras.layers.Dropout(0.5), keras.layers.GRU(8, return_sequences=True, dropout=0.5)])
    assert not np.allclose(dropping(inputs, training=True), dropping(inputs))
    sampled = AsSampled(dropping, 1.0)(inputs, training=True)
    np.testing.assert_allclose(sampled[..., 4:], dropping(inputs)[..., 4:], atol=1e-6)


def test_a_damaged_model_is_trained_again_and_its_old_captions_go(demo):
    run = Run(demo, override(people.models(demo)["model3"], {"training.epochs": 1, "split.train": 31}))
    said = run.captions("validation")
    (kept,) = run.folder.glob("captions/*.json")
    store.write_json(kept, ["stale"] * len(said))
    (weights := run.folder / "decoder.weights.h5").write_bytes(weights.read_bytes()[:5000])
    assert Run(demo, run.experiment).captions("validation") == said


def test_two_data_folders_never_share_a_runs_folder(home, tmp_path):
    (first := tmp_path / "first").mkdir(), (second := tmp_path / "second").mkdir()
    assert Workspace("mini", first).folder == run_folder("mini", {}) == home / "runs" / "mini"
    other = Workspace("mini", second).folder
    assert other != Workspace("mini", first).folder and other == run_folder("mini", {}, second)
    with pytest.raises(CaplibError, match=r"first and .*second.*--data"):
        run_folder("mini", {})


def test_a_run_of_the_first_release_stays_with_the_data_that_its_notebooks_name(home, tmp_path):
    (first := tmp_path / "first").mkdir(), (second := tmp_path / "second").mkdir()
    executed = {"metadata": {"papermill": {"parameters": {"data": str(first)}}}}
    store.write_json(home / "runs" / "mini" / "notebooks" / "20_data.ipynb", executed)
    assert Workspace("mini", second).folder != Workspace("mini", first).folder == home / "runs" / "mini"
