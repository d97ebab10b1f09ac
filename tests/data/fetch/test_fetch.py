"""`caplib fetch`, against a server on this machine whose archives have the real ones' layout."""

import numpy as np
import pytest
from loopback import cifar_archive, serving, zipped

from caplib.course.lessons import find_lessons
from caplib.course.needs import runnable
from caplib.data import arabic, coco, flickr8k, tasks
from caplib.data.corpora import DataFolder
from caplib.data.fetch.sources import DATASETS
from caplib.images import load_photo
from caplib.vectors import glove
from caplib.workspace import Workspace

ARAVEC = "full_uni_sg_300_twitter.zip"


def published():
    index = '{"images": [{"id": 1, "file_name": "1.jpg"}], "categories": [{"id": 1, "name": "person"}], '
    index += '"annotations": [{"id": 1, "image_id": 1, "caption": "a man", "category_id": 1}]}'
    splits = ("train", "dev", "test")
    english, said = ("".join(f"{s}.jpg#0\t{text}\n" for s in splits) for text in ("a dog", "كلب"))
    kinds, pools = ("captions", "instances", "person_keypoints"), ("train", "val")
    return {
        **{f"{p}{year}.zip": zipped({f"{p}{year}/1.jpg": "x"}) for p in pools for year in (2014, 2017)},
        **{
            f"annotations_trainval{year}.zip": zipped(
                {f"annotations/{k}_{p}{year}.json": index for k in kinds for p in pools}
            )
            for year in (2014, 2017)
        },
        "Flickr8k_Dataset.zip": zipped(
            {f"{top}/{s}.jpg": "x" for s in splits for top in ("Flicker8k_Dataset", "__MACOSX")}
        ),
        "Flickr8k_text.zip": zipped(
            {"Flickr8k.token.txt": english} | {f"Flickr_8k.{s}Images.txt": f"{s}.jpg" for s in splits}
        ),
        **dict.fromkeys(arabic.FILES, said.encode()),
        "cifar-100-binary.tar.gz": cifar_archive(tasks.CIFAR_PEOPLE),
        "Stanford40_JPEGImages.zip": zipped({"JPEGImages/cooking_001.jpg": "x"}),
        "Stanford40_ImageSplits.zip": zipped({f"ImageSplits/{s}.txt": "cooking_001.jpg" for s in ("train", "test")}),
        "glove.6B.zip": zipped({f"glove.6B.{width}d.txt": "dog 1 2" for width in (50, 100, 200, 300)}),
        ARAVEC: zipped({"full_uni_sg_300_twitter.mdl": np.random.default_rng(0).bytes(3_000_000)}),
    }


@pytest.fixture
def server(monkeypatch, home):
    with serving(published(), monkeypatch) as server:
        yield server


def test_what_is_fetched_is_what_the_readers_expect_and_is_fetched_once(caplib, server, home):
    code, out, _ = caplib("fetch", *DATASETS)
    assert code == 0 and out.index("CC BY 4.0") < out.index("Fetching") and "sign-up" in out
    data = Workspace("mini").data
    assert coco.read_pool(data, "val2017")[0].has_person and len(coco.pools(data)) == 4
    assert flickr8k.corpus(data).test[0].captions == ("a dog",)
    assert arabic.flickr8k_corpus(data).train[0].captions == ("كلب",)
    assert DataFolder(data).task_photos("actions")[0].classes == ("cooking",)
    assert (load_photo(tasks.cifar_people(data, "train").photos[9]) == [255, 0, 0]).all()
    assert glove.vectors_file(data, "glove.6B.50d").is_file() and len(list(data.glob("vectors/*"))) == 3
    lessons = [lesson for lesson in find_lessons() if not lesson.extra]
    assert runnable(Workspace("mini"), lessons) == (lessons, "")
    server.asked.clear()
    (data / "coco" / "val2017" / "1.jpg").unlink()
    assert (caplib("fetch", *DATASETS)[0], len(server.asked)) == (0, 1)


def test_mini_runs_what_it_can_and_says_what_to_fetch(caplib, server):
    caplib("fetch", "coco-val2017", "glove")
    kept, told = runnable(Workspace("mini"), [lesson for lesson in find_lessons() if lesson.number in ("20", "30")])
    assert [lesson.number for lesson in kept] == ["20"]
    assert "lessons 30" in told and "`caplib fetch cifar100`" in told


def test_a_dry_run_asks_for_nothing(caplib, server, home):
    assert "about 6 MB" in caplib("fetch", "flickr8k", "--dry-run")[1]
    assert not server.asked and not home.exists()


def test_a_dropped_connection_resumes_where_it_stopped(caplib, server, home):
    server.drop_at = 2_000_000
    code, _, error = caplib("fetch", "aravec")
    assert code == 2 and "connection" in error and not (home / "data" / "vectors").exists()
    server.drop_at = None
    assert caplib("fetch", "aravec")[0] == 0
    assert server.asked[-1] > 1_000_000
    assert (home / "data" / "vectors" / ARAVEC).read_bytes() == server.files[ARAVEC]


@pytest.mark.parametrize("resumes", [False, True], ids=["ignores Range", "now has a shorter file"])
def test_a_download_that_cannot_be_resumed_starts_again(caplib, server, home, resumes):
    server.drop_at, server.resumes = 2_000_000, resumes
    assert caplib("fetch", "aravec")[0] == 2
    server.drop_at = None
    if resumes:
        server.files[ARAVEC] = zipped({"short.mdl": "x"})
    assert caplib("fetch", "aravec")[0] == 0
    assert (home / "data" / "vectors" / ARAVEC).read_bytes() == server.files[ARAVEC]
    assert not list(home.rglob("*.part"))


def test_a_server_that_always_breaks_and_never_resumes_is_given_up(caplib, server, monkeypatch):
    monkeypatch.setattr("caplib.data.fetch.job.RETRIES", 1)
    monkeypatch.setattr("time.sleep", lambda _: None)
    server.drop_at, server.resumes = 2_000_000, False
    code, _, error = caplib("fetch", "aravec")
    assert code == 2 and "cannot resume" in error and "save it as" in error


@pytest.mark.parametrize("first", [None, b"<html>", bytes(3_000_000)], ids=["404", "web page", "breaks off"])
def test_glove_comes_from_its_mirror_when_the_first_address_fails(caplib, server, home, first):
    server.files |= {"mirror/glove.6B.zip": server.files["glove.6B.zip"], "glove.6B.zip": first}
    server.drop_at = 2_000_000
    assert caplib("fetch", "glove")[0] == 0
    assert (home / "data" / "vectors" / "glove.6B.50d.txt").read_text() == "dog 1 2"
    assert server.asked == [0, 0] and not list(home.rglob("*.part"))


@pytest.mark.parametrize(
    ("name", "file", "content", "cause"),
    [
        ("glove", "glove.6B.zip", None, "404"),
        ("glove", "glove.6B.zip", b"\n<!DOCTYPE html><p>Log in", "web page"),
        ("glove", "glove.6B.zip", b"PK", "damaged"),
        ("glove", "glove.6B.zip", zipped({"other.txt": ""}), "contains no"),
        ("glove", "glove.6B.zip", zipped({"glove.6B.50d.txt": "", "../../out.txt": ""}), "outside"),
        ("flickr8k-arabic", "Flickr8k.arabic.full.txt", b"<html>", "web page"),
        ("flickr8k", "Flickr8k_Dataset.zip", zipped({"Flicker8k_Dataset/other.jpg": ""}), "checksum"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_answer_leaves_nothing_and_a_second_try_works(caplib, server, home, name, file, content, cause):
    right, server.files[file] = server.files[file], content
    code, _, error = caplib("fetch", name)
    assert code == 2 and cause in error and file in error
    assert [path.name for path in home.parent.rglob("[!.]*") if path.is_file()] == []
    server.files[file] = right
    assert caplib("fetch", name)[0] == 0
