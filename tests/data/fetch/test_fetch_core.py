"""`caplib fetch core`, against servers on this machine for the data sets and for the Hugging Face hub."""

import math
import re
from pathlib import Path

import pytest
from huggingface_hub import constants
from loopback import serving
from test_fetch import published

from benchmarks import random_encoders
from caplib.course import fetching
from caplib.course.lessons import Lesson, find_lessons
from caplib.course.needs import needs_on_real_data
from caplib.data.fetch.sources import DATASETS
from caplib.encoders.specs import SHORT_NAMES

COMMIT = "a" * 40
LESSONS = [
    Lesson(Path("30_a.ipynb"), core=True, experiments="people", encodes=("model1",), reads=("model1",)),
    Lesson(Path("40_b.ipynb"), core=True, data=("flickr8k",), encoders=(f"lab/eyes@{COMMIT}", "resnet18")),
    Lesson(Path("75_c.ipynb"), data=("stanford40",), encoders=("resnet50",)),
]


@pytest.fixture
def server(monkeypatch, hub):
    """The data sets' server, for a course of two core lessons and an optional one."""
    resnet = SHORT_NAMES["resnet18"].source
    (folder := hub.folder / resnet.repository / resnet.commit).mkdir(parents=True)
    (folder / "config.json").write_text("{}")
    (folder / "model.safetensors").write_bytes(bytes(5_000_000))
    folder = random_encoders.siglip(hub.folder / "lab/eyes" / COMMIT)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (folder / name).write_text("{}")
    monkeypatch.setattr(fetching, "find_lessons", lambda: LESSONS)
    with serving(published(), monkeypatch) as server:
        yield server


def sizes_in(out):
    return {name: int(size) for name, size in re.findall(r"^(.+?): (?:about|at least) (\d+) MB", out, re.MULTILINE)}


def data_sets_in(data):
    return {name for name, dataset in DATASETS.items() if dataset.is_in(data)}


def test_it_states_the_sizes_and_gets_what_the_core_lessons_need_once(caplib, server, hub, home):
    code, out, _ = caplib("fetch", "core")
    sizes = sizes_in(out[: out.index("Fetching")])
    eyes = math.ceil((hub.folder / "lab/eyes" / COMMIT / "model.safetensors").stat().st_size / 1e6)
    assert code == 0 and sizes.pop("Total to download") == sum(sizes.values())
    assert sizes == {"coco-val2017": 6, "flickr8k": 6, "glove": 3, "timm/resnet18.a1_in1k": 5, "lab/eyes": eyes}
    assert data_sets_in(home / "data") == {"coco-val2017", "flickr8k", "glove"}
    cached = {file.name for file in Path(constants.HF_HUB_CACHE).glob("models--lab--eyes/snapshots/*/*")}
    assert {"model.safetensors", "tokenizer.json"} <= cached and SHORT_NAMES["resnet18"].source.is_cached()

    server.asked.clear()
    hub.asked.clear()
    code, out, _ = caplib("fetch", "core")
    assert (code, sizes_in(out), server.asked, hub.asked) == (0, {"Total to download": 0}, [], [])


def test_a_dry_run_writes_nothing_and_needs_no_hub(caplib, server, home, monkeypatch):
    assert sizes_in(caplib("fetch", "core", "--dry-run")[1])["timm/resnet18.a1_in1k"] == 5
    assert not server.asked and not home.exists() and not list(Path(constants.HF_HUB_CACHE).rglob("*.safetensors"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    code, out, _ = caplib("fetch", "core", "--dry-run")
    assert code == 0 and "lab/eyes: size unknown" in out and "at least 15 MB" in out


def test_it_takes_other_names_and_a_folder_whose_data_it_keeps(caplib, server, home, tmp_path):
    (mine := tmp_path / "data" / "vectors" / "glove.6B.50d.txt").parent.mkdir(parents=True)
    mine.write_text("mine")
    code, out, _ = caplib("fetch", "cifar100", "core", "flickr8k", "--data", tmp_path / "data")
    assert code == 0 and "glove: already in" in out and out.count("flickr8k: ") == 1 and mine.read_text() == "mine"
    assert data_sets_in(tmp_path / "data") == {"coco-val2017", "flickr8k", "glove", "cifar100"}
    assert not (home / "data").exists()


def test_the_real_core_path_is_listed_in_full(caplib, server, monkeypatch):
    monkeypatch.setattr(fetching, "find_lessons", find_lessons)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    code, out, _ = caplib("fetch", "core", "--dry-run")
    needs = needs_on_real_data([lesson for lesson in find_lessons() if lesson.core])
    assert code == 0 and sizes_in(out).keys() == {*needs.downloads, "Total to download"}
    models = re.findall(r"^(\S+): size unknown", out, re.MULTILINE)
    assert len(models) == len(set(models)) == len({name.partition("@")[0] for name in needs.encoder_names}) > 0


def test_a_wrong_name_is_refused_first_and_core_is_offered(refused, server):
    assert 'Did you mean "core"? Choose from: core, coco' in refused("fetch", "core", "cor")
    assert not server.asked
