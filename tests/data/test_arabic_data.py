"""Arabic text, the two corpora and the side tasks' photos."""

from collections import Counter
from pathlib import Path

import pytest

from caplib.data import arabic, flickr8k
from caplib.data.corpora import DataFolder
from caplib.errors import CaplibError
from caplib.evaluation import score
from caplib.text import Vocabulary
from caplib.text.cleaning import readable


def test_spellings_that_fold_alike_are_one_word_written_in_the_commonest():
    captions = ["امرأة تقف", "اِمْرَأَة تقفز", "امراه", "إمرأة"]
    vocabulary = Vocabulary.fit([readable(caption, "standard", "ar") for caption in captions], min_count=4)
    assert vocabulary.words == ("امرأة",)
    assert Vocabulary(vocabulary.words).decode(vocabulary.encode(["امراه", "إمرأة"])) == "امرأة امرأة"


def test_the_unfolded_score_counts_letters_as_written():
    said, known = {1: "امراه تقف", 2: "كرة حمراء"}, {1: ["امرأةٌ تقف."], 2: ["كرة حمراء"]}
    folded, unfolded = (score(said, known, lang="ar", cleaning=how, meteor=False) for how in ("standard", "unfolded"))
    assert (folded["Bleu_1"], unfolded["Bleu_1"]) == pytest.approx((1, 0.75))
    assert folded["protocol"]["tokenizer"] != unfolded["protocol"]["tokenizer"]
    with pytest.raises(CaplibError, match="--lang ar"):
        score(said, known, cleaning="unfolded")


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


@pytest.fixture
def data(tmp_path, json_file):
    """Flickr ids 1 to 4 train in Flickr8k, 5 validates and 6 tests. Flickr30k has 4 to 8, and COCO 6, 8 and 9 to 12."""
    names = {n: f"{n}_ab{n}.jpg" for n in range(1, 7)}
    for split, numbers in {"train": (1, 2, 3, 4), "dev": (5,), "test": (6,)}.items():
        write(tmp_path / flickr8k.TEXT / f"Flickr_8k.{split}Images.txt", "\n".join(names[n] for n in numbers))
    files = {
        flickr8k.TEXT / arabic.REFERENCES: "{}#0\tكلبٌ يجري\n",
        flickr8k.TEXT / arabic.REVISED: "{0}#0\tكلب يجري.\r\n{0}#1\tكلب\r\nيقفز\r\n",
        Path("arabic/Flickr8k.token.txt"): "{}#0\tجرو\n",
    }
    for path, line in files.items():
        write(tmp_path / path, "".join(line.format(name) for name in names.values()))
    write(tmp_path / "arabic/results_20130124.token", "".join(f"{n}.jpg#0\tقطة\n" for n in range(4, 9)))
    images = [
        {"id": number, "file_name": f"{number}.jpg", "flickr_url": f"http://photos.example/77/{n}_cd_z.jpg"}
        for number, n in enumerate((6, 8, 9, 10, 11, 12), 1)
    ]
    notes = [{"id": image["id"], "image_id": image["id"], "caption": "حصان"} for image in images]
    for folder in ("arabic", "coco/annotations"):
        json_file(f"{folder}/captions_train2014.json", {"images": images, "annotations": notes})
    for photo in (
        *(flickr8k.PHOTOS / name for name in names.values()),
        *(f"flickr30k/flickr30k-images/{n}.jpg" for n in range(4, 9)),
        *(f"coco/train2014/{image['file_name']}" for image in images),
    ):
        write(tmp_path / photo)
    return tmp_path


@pytest.mark.filterwarnings("ignore:.*names no photo")
class TestCorpora:
    def test_both_files_train_and_only_the_references_test(self, data):
        corpus = arabic.flickr8k_corpus(data)
        assert corpus.train[0].captions == ("كلبٌ يجري", "كلب يقفز")
        assert corpus.validation[0].captions == corpus.test[0].captions == ("كلبٌ يجري",)

    def test_faults_are_counted(self, data):
        found = [arabic.file_faults(data / flickr8k.TEXT / name) for name in arabic.FILES]
        assert found == [
            {"captions": 6, "broken_lines": 0, "with_diacritics": 6, "crlf_lines": 0},
            {"captions": 12, "broken_lines": 6, "with_diacritics": 0, "crlf_lines": 18},
        ]

    def test_the_union_has_each_photo_once_and_none_that_is_held_out(self, data, monkeypatch):
        drawn = [{example.id for example in arabic.combined_corpus(data, seed).train} for seed in (0, 0, 1)]
        assert len(drawn[0]) == 7 and drawn[0] == drawn[1] != drawn[2]
        monkeypatch.setattr(arabic, "SHARE", 1)
        train = {example.id: example.captions for example in arabic.combined_corpus(data, 0).train}
        assert set(train) == {"1_ab1.jpg", "2_ab2.jpg", "3_ab3.jpg", "4_ab4.jpg", "7.jpg", "8.jpg", 3, 4, 5, 6}
        assert train["4_ab4.jpg"] == ("كلبٌ يجري", "كلب يقفز", "جرو", "قطة")
        assert train["8.jpg"] == ("قطة", "حصان")

    @pytest.mark.parametrize(
        ("name", "change", "cause"),
        [
            ("arabic/results_20130124.token", None, "caplib translate results_20130124.token"),
            ("arabic/results_20130124.token", ("قطة", "a cat"), "not Arabic"),
            ("arabic/captions_train2014.json", ("flickr_url", "url"), "flickr_url"),
            (flickr8k.TEXT / arabic.REVISED, ("2_ab2", "9_ab9"), "2_ab2.jpg"),
        ],
    )
    def test_a_faulty_file_is_named(self, data, name, change, cause):
        write(data / name, (data / name).read_text(encoding="utf-8").replace(*change)) if change else (
            data / name
        ).unlink()
        with pytest.raises(CaplibError, match=cause):
            arabic.combined_corpus(data, 0)

    def test_the_published_files(self, real_data):
        references, revised = (arabic.file_faults(real_data / flickr8k.TEXT / name) for name in arabic.FILES)
        assert (references["broken_lines"], references["with_diacritics"]) == (1, 1418)
        assert revised["crlf_lines"] >= revised["captions"] - 1
        corpus = arabic.flickr8k_corpus(real_data)
        assert (len(corpus.train), {len(example.captions) for example in corpus.test}) == (6000, {3})


def test_actions_come_from_file_names_and_object_classes_are_equal_in_size(tmp_path):
    photos = {"train": ["riding_a_bike_001.jpg", "jumping_002.jpg"], "test": ["riding_a_bike_003.jpg"]}
    for split, names in photos.items():
        write(tmp_path / f"stanford40/ImageSplits/{split}.txt", "\r\n".join(names))
        for name in names:
            write(tmp_path / "stanford40/JPEGImages" / name)
        for name in ("man/1.png", "man/2.png", "man/3.png", "bus/1.png", "bus/2.png"):
            write(tmp_path / "cifar100" / split / name)
    train, test = DataFolder(tmp_path).task_photos("actions")
    assert (train.classes, train.labels, test.labels) == (("jumping", "riding_a_bike"), (1, 0), (1,))
    assert Counter(DataFolder(tmp_path).task_photos("objects")[0].labels) == {0: 2, 1: 2}
    (tmp_path / "stanford40/JPEGImages/jumping_002.jpg").unlink()
    with pytest.raises(CaplibError, match="jumping_002"):
        DataFolder(tmp_path).task_photos("actions")
