"""Flickr8k with COCO: no held-out photo is trained on under its other name."""

import shutil

import pytest
from PIL import Image

from caplib import store
from caplib.data import flickr8k, union
from caplib.data.samples import sample_photos


@pytest.fixture
def data(tmp_path):
    """COCO has the test photo by address (1), the dev photo without one (2), and two others (3, 4)."""
    samples = sample_photos()
    for folder in (tmp_path / flickr8k.PHOTOS, tmp_path / "coco/train2014"):
        folder.mkdir(parents=True)
    names = {"train": ("11_a.jpg", "rocket"), "dev": ("12_b.jpg", "cat"), "test": ("13_c.jpg", "coffee")}
    for split, (name, sample) in names.items():
        shutil.copy(samples[sample], tmp_path / flickr8k.PHOTOS / name)
        store.write_text(tmp_path / flickr8k.TEXT / f"Flickr_8k.{split}Images.txt", name)
    store.write_text(tmp_path / flickr8k.TEXT / "Flickr8k.token.txt", "".join(f"{n}#0\tA\n" for n, _ in names.values()))
    images = [{"id": number, "file_name": f"{number}.jpg"} for number in range(1, 5)]
    images[0]["flickr_url"], images[2]["flickr_url"] = (
        "http://photos.example/7/13_z.jpg",
        "http://photos.example/14_z.jpg",
    )
    for image, sample in zip(images, ("admiral", "cat", "photographer", "astronaut"), strict=True):
        Image.open(samples[sample]).resize((200, 150)).save(
            tmp_path / "coco/train2014" / image["file_name"], quality=40
        )
    notes = [{"id": n, "image_id": n, "caption": "A", "category_id": 1} for n in range(1, 5)]
    for kind in ("captions", "instances"):
        content = {"images": images, "annotations": notes, "categories": [{"id": 1, "name": "person"}]}
        store.write_json(tmp_path / f"coco/annotations/{kind}_train2014.json", content)
    return tmp_path


def test_a_held_out_photo_is_known_by_its_address_or_by_its_look(data):
    assert [example.id for example in union.flickr8k_with_coco(data).train] == ["11_a.jpg", 3, 4]


def test_people_to_test_on_were_trained_on_under_neither_name(data):
    corpus = union.flickr8k_with_coco(data)
    everything = type(corpus)((*corpus.train[:2], *corpus.validation, *corpus.test), (), ())
    assert [example.id for example in union.unseen_people(data, everything)] == [4]
