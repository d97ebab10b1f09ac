"""Each documented recipe, from `caplib fetch` on a loopback server to the start of training.

The commands are read from the docs. The archives have the published layouts, and hold the demo's scenes.
"""

import json
import re
import shlex
import tempfile
from pathlib import Path

import numpy as np
import pytest
from gensim.models import Word2Vec
from loopback import cifar_archive, serving, zipped

from caplib.config.experiment import ARABIC_BERT
from caplib.course import execute
from caplib.course.lessons import find_lessons
from caplib.course.needs import needs_of
from caplib.data import arabic, flickr8k, tasks
from caplib.data.fetch.sources import DATASETS
from caplib.encoders.specs import EncoderSpec
from caplib.store.model_files import HubFiles
from caplib.systems.trained.needs import photos_to_encode
from caplib.text import clean
from caplib.util import extras
from caplib.vectors import bert

PROJECT = Path(__file__).parents[2]
PAGES = {page.name: page.read_text(encoding="utf-8") for page in (PROJECT / "README.md", *PROJECT.glob("docs/*.md"))}
FETCH, RUN = r"caplib fetch(?: [a-z][\w-]+)+", r"caplib run --profile (?:mini|full)[^#`\n]*"
# A fetch with a run on the next line, and every run on real data that needs no shell and no cluster.
PAIRS = sorted({pair for page in PAGES.values() for pair in re.findall(rf"({FETCH})[^\n]*\n({RUN})", page)})
RUNS = sorted(
    {run.strip() for page in PAGES.values() for run in re.findall(RUN, page) if not re.search(r"\$|--dis", run)}
)


@pytest.fixture(scope="module")
def published(demo):
    data, text = demo.data, demo.data / flickr8k.TEXT

    def folder(path, top):
        return {f"{top}{file.name}": file.read_bytes() for file in path.iterdir()}

    files = {name: (text / name).read_bytes() for name in arabic.FILES}
    for year in (2014, 2017):
        notes = {}
        for pool, ours in (("train", "train"), ("val", "val" if year == 2014 else "train")):  # val2017 must do alone
            files[f"{pool}{year}.zip"] = zipped(
                {
                    f"{pool}{year}/{file.stem}.jpg": file.read_bytes()
                    for file in (data / "coco" / f"{ours}demo").iterdir()
                }
            )
            for kind in ("captions", "instances"):
                index = json.loads((data / "coco" / "annotations" / f"{kind}_{ours}demo.json").read_bytes())
                for image in index["images"]:
                    image["file_name"] = image["file_name"].replace(".png", ".jpg")
                    image["flickr_url"] = f"{image['id'] + 10**6}_z.jpg"
                notes[f"annotations/{kind}_{pool}{year}.json"] = json.dumps(index)
        files[f"annotations_trainval{year}.zip"] = zipped(notes)
    photos = folder(data / flickr8k.PHOTOS, "Flicker8k_Dataset/")
    texts = {name: content for name, content in folder(text, "").items() if name not in arabic.FILES}
    words = [line.split()[0] for line in next(data.glob("vectors/*.txt")).read_text(encoding="utf-8").splitlines()]
    with tempfile.TemporaryDirectory() as scratch:
        sentences = [clean(line, lang="ar") for name in arabic.FILES for line in files[name].decode().splitlines()]
        Word2Vec(sentences, vector_size=300, epochs=1, workers=1).save(f"{scratch}/full_uni_sg_300_twitter.mdl")
        files["full_uni_sg_300_twitter.zip"] = zipped(folder(Path(scratch), ""))
    return files | {
        "Flickr8k_Dataset.zip": zipped(photos | {"Flicker8k_Dataset/unlisted.jpg": ""}),
        "Flickr8k_text.zip": zipped(texts),
        "cifar-100-binary.tar.gz": cifar_archive([*tasks.CIFAR_PEOPLE, "apple"]),
        "Stanford40_JPEGImages.zip": zipped(folder(data / "stanford40" / "JPEGImages", "JPEGImages/")),
        "Stanford40_ImageSplits.zip": zipped(folder(data / "stanford40" / "ImageSplits", "ImageSplits/")),
        "glove.6B.zip": zipped(
            {f"glove.6B.{n}d.txt": "".join(f"{word}{' 0.5' * n}\n" for word in words) for n in (50, 100, 200, 300)}
        ),
    }


@pytest.fixture
def follow(published, home, monkeypatch, caplib):
    """Runs commands until training would start. Gives what they printed, and the experiments that are ready."""
    from caplib.runs import Run

    ready = {}

    def until_training(workspace, lessons):
        (planned := needs_of(workspace, lessons)).check(workspace)
        for experiment in planned.trained:
            run = Run(workspace, experiment)
            assert run.vectors.coverage > 0.9 and run.folder.parent == home / "models"
            photos = photos_to_encode(experiment, run.corpus, workspace.data_folder)
            assert all(photo.is_file() for some in photos.values() for photo in some)
            ready[experiment.name] = experiment
        return True

    def embed(source, words):
        assert source == ARABIC_BERT
        return dict.fromkeys(words, np.ones(4))

    def follow(*commands):
        printed = ""
        for command in commands:
            words = [home / "data" if word == "DIR" else word for word in shlex.split(command)[1:]]
            code, out, error = caplib(*words)
            assert code == 0, error
            printed += out
        return printed, ready

    monkeypatch.setattr(execute, "run_lessons", until_training)
    # What comes from the hub or needs an extra has tests of its own.
    monkeypatch.setattr(EncoderSpec, "download", lambda _: None)
    for name in ("require", "imported", "load"):
        monkeypatch.setattr(extras, name, lambda *_, **__: None)
    monkeypatch.setattr(extras, "is_installed", lambda _: True)
    monkeypatch.setattr(bert, "embed", embed)
    with serving(published, monkeypatch):
        yield follow


def test_the_docs_have_a_recipe_for_each_study():
    runs = " ".join(run for _, run in PAIRS)
    assert all(part in runs for part in ("mini --seeds", "full --seeds", "--study arabic", "--study modern"))


def test_the_fetch_that_a_class_is_given_is_enough_for_the_core_path(follow, monkeypatch):
    monkeypatch.setattr(HubFiles, "is_cached", lambda *_: True)
    core = " ".join(lesson.number for lesson in find_lessons() if lesson.core)
    printed, ready = follow(re.search(FETCH, PAGES["teaching.md"])[0], f"caplib run --profile small --only {core}")
    assert "Skipped" not in printed and {"model4", "ladder-transformer"} <= ready.keys()


def test_the_schedule_links_to_every_lesson_and_has_the_core_path_in_bold():
    schedule = PAGES["teaching.md"].partition("## All the lessons")[2].partition("\n## ")[0]
    links = re.findall(r"\]\(\.\./notebooks/(.+?)\)(\*\*)?", schedule)
    assert {name: bool(bold) for name, bold in links} == {lesson.path.name: lesson.core for lesson in find_lessons()}


@pytest.mark.parametrize(("fetch", "run"), PAIRS)
def test_a_recipes_fetch_is_enough_for_its_run(follow, fetch, run):
    printed, ready = follow(fetch, run)
    assert "Skipped" not in printed and len(ready) >= 4


def test_every_documented_run_starts_after_fetching_everything_and_loads_no_pickle(follow, monkeypatch):
    monkeypatch.setattr(Word2Vec, "load", lambda *_: pytest.fail("loaded a pickle that nobody named"))
    printed, ready = follow(f"caplib fetch {' '.join(DATASETS)}", *RUNS)
    assert "Skipped" not in printed and {"model4", "arabic-both", "arabic-bert", "flickr8k-best"} <= ready.keys()


def test_the_settings_that_fetch_prints_for_aravec_work(follow):
    fetch, run = next(pair for pair in PAIRS if "--study arabic" in pair[1])
    settings = re.search("--set .*", follow(f"{fetch} aravec")[0])[0]
    assert follow(f"{run} {settings}")[1]["arabic-control"].text.vectors == "aravec"
