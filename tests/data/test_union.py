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


def test_karpathys_photos_join_their_own_sets_and_no_held_out_one_is_trained_on(data):
    """5 is Flickr8k's test photo again, 3 is also in the training pool, and 8 is Flickr8k's training photo."""
    splits = {3: "test", 4: "restval", 5: "train", 6: "train", 7: "val", 8: "test"}
    samples = dict(zip(splits, ("photographer", "astronaut", "coffee", "admiral", "admiral", "rocket"), strict=True))
    (folder := data / "coco-more/images/val2014").mkdir(parents=True)
    for number, sample in samples.items():
        Image.open(sample_photos()[sample]).rotate(180 * (number == 7)).save(folder / f"{number}.jpg")
    entry = {"filepath": "val2014", "sentences": [{"raw": "A"}]}
    images = [entry | {"cocoid": n, "filename": f"{n}.jpg", "split": split} for n, split in splits.items()]
    store.write_json(data / "coco-more/dataset_coco.json", {"images": images})
    corpus = union.flickr8k_with_more_coco(data)
    assert [example.id for example in corpus.train] == ["11_a.jpg", 4, 6]
    assert [example.id for example in corpus.validation] == ["12_b.jpg", 7]
    assert [example.id for example in union.unseen_test_photos(data, corpus)] == [3]
