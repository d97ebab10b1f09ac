import itertools
import shutil
import warnings

import numpy as np
import pytest
from PIL import Image

from caplib import store, workspace
from caplib.config import Experiment, SplitConfig
from caplib.data import coco, flickr8k
from caplib.data.corpora import CORPORA
from caplib.data.examples import person_share
from caplib.data.own.splitting import read_corpus
from caplib.data.tasks import TASKS
from caplib.errors import CaplibError, InputWarning
from caplib.images import load_photo
from caplib.studies.people import SIZES
from caplib.text import Vocabulary
from caplib.vectors import word_vectors


def check_fair(arms):
    general, people = arms["coco-all"], arms["coco-people"]
    ids = [{e.id for arm in arms.values() for e in arm.splits[split]} for split in general.splits]
    assert all(a.isdisjoint(b) for a, b in itertools.combinations(ids, 2))
    assert (len(general.train), len(general.validation)) == (len(people.train), len(people.validation))
    assert general.test == people.test
    assert all(e.has_person for examples in people.splits.values() for e in examples)
    assert not all(e.has_person for e in general.train)


def test_demo_arms_are_equal_and_disjoint(demo):
    check_fair(coco.arms(demo.data, SIZES["demo"].split))


def test_one_pool_is_enough(demo, tmp_path):
    shutil.copytree(demo.data / "coco", tmp_path / "coco", ignore=shutil.ignore_patterns("*valdemo*"))
    check_fair(coco.arms(tmp_path, SplitConfig()))


def test_a_draw_with_the_wrong_share_of_people_is_repeated_and_any_other_stays(demo):
    pool, repeated = coco.read_pool(demo.data, "traindemo"), []
    for seed in range(12):
        first = sorted(pool, key=lambda example: store.fingerprint(seed, example.id))
        check_fair(arms := coco.arms(demo.data, SplitConfig(train=10, validation=5, test=8, seed=seed)))
        assert 0.3 <= person_share(arms["coco-all"].train) <= 0.6
        repeated.append(not 0.3 <= person_share(first[:10]) <= 0.6)
        if not repeated[-1]:
            assert list(arms["coco-all"].train) == first[:10]
            assert list(arms["coco-people"].train) == [example for example in first if example.has_person][:10]
    assert any(repeated) and not all(repeated)


def test_a_pool_of_people_alone_is_refused(demo, monkeypatch):
    read = coco.read_pool
    monkeypatch.setattr(coco, "read_pool", lambda *where: [example for example in read(*where) if example.has_person])
    with pytest.raises(CaplibError, match="People are in 100% of the photos"):
        coco.arms(demo.data, SIZES["demo"].split)


@pytest.mark.parametrize(
    ("settings", "short"),
    [({"split.train": 5000}, ["train"]), ({"split.test": 5000}, ["test"]), ({"split.train": 100}, []), ({}, [])],
)
def test_a_set_that_is_smaller_than_the_user_asked_for_gets_one_note(demo, settings, short):
    mine = workspace.Workspace(settings=settings)
    with warnings.catch_warnings(record=True, action="always") as notes:
        names = ("coco-all-people-only", "flickr8k", "coco-all", "coco-people")
        *_, corpus = (mine.corpus(mine.changed(Experiment(corpus=name))) for name in names)
    wanted = [(f"split.{name} is 5,000", f"The set has {len(corpus.splits[name])} photos.") for name in short]
    assert [(str(note.message).split(", ")[0], str(note.message).split(". ")[1]) for note in notes] == wanted


def test_too_few_training_photos_of_ones_own_get_a_note(demo):
    with pytest.warns(InputWarning, match="split.train is 5,000"):
        read_corpus(demo.data / flickr8k.TEXT / "Flickr8k.token.txt", demo.data / flickr8k.PHOTOS, train=5000)


def test_mini_arms(real_data):
    arms = coco.arms(real_data, SIZES["mini"].split)
    check_fair(arms)
    assert [len(examples) for examples in arms["coco-all"].splits.values()] == [2000, 250, 750]
    people = sorted(e.id for e in coco.read_pool(real_data, "valmini") if e.has_person)
    assert [e.id for e in arms["coco-all"].test] == people[:750]


def test_small_takes_the_same_part_of_flickr8k_everywhere_and_its_whole_test_set(real_data):
    small = workspace.Workspace("small", real_data)
    english, arabic, more = (small.corpus(Experiment(corpus=f"flickr8k{end}")) for end in ("", "-arabic", "-coco"))
    assert [len(examples) for examples in english.splits.values()] == [1000, 250, 1000]
    assert english.test == more.test == flickr8k.corpus(real_data).test
    assert {e.id for e in arabic.train} == {e.id for e in english.train} < {e.id for e in more.train}


def test_a_missing_photo_is_named(demo, tmp_path):
    shutil.copytree(demo.data / "coco", tmp_path / "coco")
    name = coco.arms(demo.data, SIZES["demo"].split)["coco-all"].test[0].photo.name
    (tmp_path / "coco" / "valdemo" / name).unlink()
    with pytest.raises(CaplibError, match=name):
        coco.arms(tmp_path, SIZES["demo"].split)


def test_official_flickr8k_split_and_ratings(real_data):
    assert [len(examples) for examples in flickr8k.corpus(real_data).splits.values()] == [6000, 1000, 1000]
    ratings = flickr8k.expert_ratings(real_data)
    assert not any(rating.caption in rating.references for rating in ratings)
    assert len(ratings) == 5664 and all(len(rating.references) == 5 for rating in ratings)


@pytest.mark.parametrize(
    "text",
    [
        "a.jpg#0\tone dog\na.jpg#1\ttwo dogs\n",
        "\ufeffa.jpg#0\tone dog\r\n\r\na.jpg#1\ttwo dogs",
        "a.jpg#0    one dog \n a.jpg#1 two dogs\n\n",
    ],
)
def test_token_files_as_people_save_them(tmp_path, text):
    (tmp_path / "t.txt").write_bytes(text.encode())
    assert flickr8k.read_tokens(tmp_path / "t.txt") == {"a.jpg": {"0": "one dog", "1": "two dogs"}}


def test_a_third_column_is_not_read_as_part_of_the_caption(tmp_path):
    (tmp_path / "t.txt").write_text("a.jpg#0\tone dog\t\na.jpg#1\ttwo dogs\tchecked\n")
    with pytest.raises(CaplibError, match="line 2: a second tab"):
        flickr8k.read_tokens(tmp_path / "t.txt")


def test_a_caption_broken_over_two_lines_is_joined_aloud(tmp_path):
    (tmp_path / "t.txt").write_text("a.jpg#0\tone\ndog\n")
    with pytest.warns(UserWarning, match="line 2"):
        assert flickr8k.read_tokens(tmp_path / "t.txt") == {"a.jpg": {"0": "one dog"}}


def test_word_vectors_and_their_coverage(tmp_path):
    (tmp_path / "v.txt").write_bytes(b"\xef\xbb\xbfdog 1 2\r\ncat 3 4\r\n")
    vectors = word_vectors(tmp_path / "v.txt", Vocabulary(["zebra", "dog"]))
    assert vectors.matrix[4:].tolist() == [[0, 0], [1, 2]]
    assert (vectors.missing, vectors.coverage) == (("zebra",), 0.5)


def test_a_cut_off_vector_file_names_the_line(tmp_path):
    (tmp_path / "v.txt").write_text("cat 3 4\ndog 1")
    with pytest.raises(CaplibError, match="line 2"):
        word_vectors(tmp_path / "v.txt", Vocabulary(["dog"]))


def test_photos_load_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "turned.jpg", exif=exif)
    assert load_photo(tmp_path / "turned.jpg", side=None).shape == (40, 20, 3)


def test_sixteen_bit_and_transparent_photos_keep_their_look(tmp_path):
    Image.fromarray(np.full((4, 4), 0x8000, np.uint16)).save(tmp_path / "deep.png")
    Image.new("RGBA", (4, 4)).save(tmp_path / "clear.png")
    assert (load_photo(tmp_path / "deep.png") == 128).all()
    assert (load_photo(tmp_path / "clear.png") == 255).all()


def test_mini_stays_small_however_much_has_been_fetched(demo, monkeypatch):
    monkeypatch.setitem(CORPORA["flickr8k-coco"].bounds, "mini", 50)
    for task in TASKS.values():
        monkeypatch.setitem(task.bounds, "mini", (3, 2))
    mini, full = (workspace.Workspace(profile, demo.data) for profile in ("mini", "full"))
    for task in TASKS:
        train, test = mini.task_photos(task)
        assert (len(train.photos), len(test.photos)) == (3 * len(train.classes), 2 * len(train.classes))
        assert full.task_photos(task) == demo.task_photos(task)
    union = Experiment(corpus="flickr8k-coco")
    assert (len(mini.corpus(union).train), len(full.corpus(union).train)) == (240 + 50, 240 + 400)
