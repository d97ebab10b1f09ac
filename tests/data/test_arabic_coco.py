"""COCO's translated captions, and the count of people and dogs that an Arabic caption names."""

import shutil

import pytest

from caplib import store
from caplib.data import arabic, flickr8k
from caplib.data.demo import demo_data
from caplib.data.samples import sample_photos
from caplib.errors import CaplibError
from caplib.evaluation.invented import count_kinds, kinds_named
from caplib.images import thumbnail


@pytest.fixture
def data(tmp_path):
    shutil.copytree(demo_data() / "flickr8k", tmp_path / "flickr8k")
    (tmp_path / "more").mkdir()
    for number, photo in enumerate(list(sample_photos().values())[:3], 1):
        thumbnail(photo, 100).save(tmp_path / "more" / f"{number:012}.jpg")
    return tmp_path


def write(data, *rows):
    lines = [f"more/{number:012}.jpg,قطة على طاولة,{split}" for number, split in rows]
    store.write_text(data / arabic.COCO, "\n".join(["image,caption,split", *lines]))


@pytest.mark.filterwarnings("ignore")
def test_coco_joins_training_and_validation_but_no_test_photo_does(data):
    shutil.copy(flickr8k.corpus(data).test[0].photo, data / "more" / f"{4:012}.jpg")
    write(data, (1, "train"), (2, "val"), (3, "test"), (4, "train"))
    base, both = arabic.flickr8k_corpus(data), arabic.flickr8k_with_coco(data)
    assert [example.id for example in both.train[len(base.train) :]] == [1]
    assert [example.id for example in both.validation[len(base.validation) :]] == [2]
    assert both.test == base.test


def test_a_row_without_a_split_is_named(data):
    write(data, (1, "train"), (2, "val"), (3, ""))
    with pytest.raises(CaplibError, match="line 4"):
        arabic.coco_corpus(data)


@pytest.mark.parametrize(
    ("caption", "kinds"),
    [
        ("مجموعة من الناس", {"person"}),
        ("امرأتان وكلبها", {"person", "dog"}),
        ("المرأة تنظر", {"person"}),
        ("حمام فيه مرآة بجانب المرآة", set()),
        ("قطار ركاب وحاسوب شخصي", set()),
        ("جرو صغير", {"dog"}),
    ],
)
def test_a_noun_is_found_with_its_prefixes_and_endings(caption, kinds):
    assert kinds_named(caption) == kinds


def test_a_caption_with_both_counts_once():
    assert count_kinds(["رجل وكلب", "كلب", "قطة"]) == {"person": 1, "dog": 2, "either": 2}
