"""No photo that a model has trained on validates or tests, at any size and under any name."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from caplib import store
from caplib.config import override
from caplib.data import Example, flickr8k
from caplib.data.own.inspection import inspect
from caplib.data.own.splitting import own_corpus
from caplib.data.samples import sample_photos
from caplib.data.seen import SEEN, SeenPhotos
from caplib.errors import CaplibError
from caplib.folders.lineage import seen_by
from caplib.folders.model import ModelFolder, pretrained_folder
from caplib.runs import Run
from caplib.studies import own, people
from caplib.text.vocabulary import Vocabulary, load_vocabulary
from caplib.workspace import Workspace

pytestmark = pytest.mark.filterwarnings("ignore::caplib.errors.InputWarning")


def examples(photos):
    return [Example(photo.name, photo, ()) for photo in photos]


def resized(photo, target, size=(150, 100)):
    Image.open(photo).convert("RGB").resize(size).save(target, quality=60)
    return target


@pytest.fixture
def photos(tmp_path):
    rng = np.random.default_rng(0)
    for n in range(40):
        Image.fromarray(rng.integers(256, size=(20, 20, 3), dtype="uint8")).resize((200, 200)).save(
            tmp_path / f"{n}.png"
        )
    return [tmp_path / f"{n}.png" for n in range(40)]


def corpus_of(photos, splits=None, seen=None, text="a thing", **split):
    named = zip(photos, splits or [""] * len(photos), strict=True)
    rows = [f"{photo.name},{text.upper() if n % 2 else text},{name}" for n, (photo, name) in enumerate(named)]
    store.write_text(file := photos[0].with_name("captions.csv"), "\n".join(["image,caption,split", *rows]))
    return own_corpus(
        file, inspect(file, file.parent, "en"), lang="en", skip_missing=False, split=split, seen=seen or SeenPhotos()
    )


@pytest.mark.parametrize("text", ["", " ", "..."])
def test_captions_without_words_are_not_blamed_on_the_photos(photos, text):
    with pytest.raises(CaplibError, match=r"No caption in .* has a word"):
        corpus_of(photos, text=text)


def sizes(corpus):
    return [len(each) for each in corpus.splits.values()]


@pytest.mark.parametrize("size", [(224, 224), (100, 80), (1200, 900)])
def test_a_photo_is_known_at_any_size_and_no_other_is_taken_for_it(tmp_path, size):
    originals = list(sample_photos().values())
    SeenPhotos.of(originals[:3]).write(tmp_path / SEEN)
    copies = [resized(photo, tmp_path / f"{n}.jpg", size) for n, photo in enumerate(originals)]
    assert SeenPhotos.read(tmp_path / SEEN).includes(examples(copies)) == [True] * 3 + [False] * 3


def test_plain_photos_differ_by_their_colour(tmp_path):
    for level in (100, 105):
        Image.new("RGB", (50, 50), (level, 30, 30)).save(tmp_path / f"{level}.png")
    asked = examples([resized(tmp_path / "100.png", tmp_path / "copy.jpg"), tmp_path / "105.png"])
    assert SeenPhotos.of([tmp_path / "100.png"]).includes(asked) == [True, False]


@pytest.mark.parametrize("seed", range(3))
def test_seen_photos_only_train_whatever_the_draw(photos, seed):
    corpus = corpus_of(photos, seen=SeenPhotos.of(photos[:34]), seed=seed)
    assert sizes(corpus) == [34, 3, 3]
    assert {example.photo for example in corpus.train} == set(photos[:34])


@pytest.mark.parametrize("seed", range(3))
def test_a_starting_models_validation_photos_may_validate_again_and_never_test(photos, tmp_path, seed):
    (SeenPhotos() | SeenPhotos.of(photos[:20], validation=photos[20:36])).write(tmp_path / SEEN)
    corpus = corpus_of(photos, seen=SeenPhotos.read(tmp_path / SEEN), seed=seed)
    assert {example.photo for example in corpus.test} == set(photos[36:])
    assert {example.photo for example in corpus.validation} <= set(photos[20:36])


def test_an_older_models_validation_photos_are_known_by_the_split_beside_it(tmp_path):
    old = shutil.copytree(pretrained_folder("ar"), tmp_path / "study" / "models" / "old")
    SeenPhotos().write(old / SEEN)
    store.write_json(tmp_path / "study" / "split.json", {"train": [], "validation": ["chelsea.png"]})
    seen, asked = seen_by(ModelFolder(old)), examples([sample_photos()["cat"], sample_photos()["rocket"]])
    assert seen.barred_from("test").includes(asked) == [True, False]
    assert seen.barred_from("validation").includes(asked) == [False, False]


def test_they_leave_the_sets_that_a_file_gives_and_too_few_others_are_refused(photos):
    splits = ["train"] * 30 + ["val"] * 5 + ["test"] * 5
    assert sizes(corpus_of(photos, splits, SeenPhotos.of(photos[34:37]))) == [30, 4, 3]
    for given, seen in ((splits, photos[36:]), (None, photos[1:])):
        with pytest.raises(CaplibError, match=r"has seen .* too few"):
            corpus_of(photos, given, SeenPhotos.of(seen))


def test_a_resized_copy_of_a_test_photo_does_not_train(photos):
    copy = resized(photos[-1], photos[0].with_name("small.jpg"))
    corpus = corpus_of([copy, *photos], ["train"] * 31 + ["val"] * 5 + ["test"] * 5)
    assert sizes(corpus) == [30, 5, 5] and copy not in {example.photo for example in corpus.train}


def test_the_sizes_of_the_sets_apply_or_are_refused(photos):
    splits = ["train"] * 30 + ["val"] * 5 + ["test"] * 5
    assert sizes(corpus_of(photos)) == [32, 4, 4]
    assert sizes(corpus_of(photos, test=12, validation=3)) == [25, 3, 12]
    assert sizes(corpus_of(photos, splits, train=10, test=3)) == [10, 5, 3]
    for split in ({"test": 6}, {"seed": 1}):
        with pytest.raises(CaplibError, match=rf"split\.{next(iter(split))}"):
            corpus_of(photos, splits, **split)


def test_the_length_limit_and_the_window_fit_long_captions(photos):
    for words, room in ((5, 20), (45, 45)):
        fitted = own.fitted_to(corpus_of(photos, text=" ".join(["word"] * words)), own.experiment())
        assert (fitted["search.max_words"], fitted["decoder.window"]) == (room, room)


@pytest.mark.parametrize("lang", ["en", "ar"])
def test_the_shipped_captioners_know_their_training_photos_and_no_test_photo(real_data, tmp_path, lang):
    seen, corpus = seen_by(ModelFolder(pretrained_folder(lang))), flickr8k.corpus(real_data)
    trained = [*(e.photo for e in corpus.train[::150]), *sorted((real_data / "coco" / "trainmini").iterdir())[::150]]
    copies = [resized(photo, tmp_path / f"{n}.jpg", (500, 375)) for n, photo in enumerate(trained)]
    assert all(seen.includes(examples(copies))) and not any(seen.barred_from("test").includes(corpus.test))
    assert all(seen.barred_from("test").includes(corpus.validation[::50]))


def test_a_model_of_the_first_release_is_known_by_its_split_and_its_ancestor(tmp_path):
    old = shutil.copytree(pretrained_folder("en"), tmp_path / "old", ignore=shutil.ignore_patterns(SEEN))
    with pytest.raises(CaplibError, match="cannot keep its training photos out"):
        seen_by(ModelFolder(old))
    store.write_json(old / "split.json", {"train": ["chelsea.png"]})
    model = ModelFolder(old)
    first = load_vocabulary(Path(__file__).parents[1] / "stored" / "format1" / "en-vocabulary.json", "en").words
    for words, inherits in (((*first, "wombat"), True), (("wombat", *first), False)):
        model.vocabulary = Vocabulary(words)
        seen = seen_by(model)
        assert seen.includes(examples([sample_photos()["cat"], sample_photos()["rocket"]])) == [True, False]
        assert (len(seen.hashes) > 9000) == inherits


def test_an_experiment_does_not_validate_on_what_the_one_before_it_trained_on(demo):
    first = replace(people.models(demo)["model3"], corpus="flickr8k")
    trained = demo.corpus(first).train
    leaky = Workspace()
    corpus = replace(demo.corpus(first), train=trained[10:], validation=(*trained[:10], *demo.corpus(first).validation))
    leaky.corpus = lambda experiment: corpus if experiment.after else demo.corpus(experiment)
    later = Run(leaky, override(replace(first, name="later", after=first), {"training.epochs": 1}))
    assert later.corpus.validation == demo.corpus(first).validation
