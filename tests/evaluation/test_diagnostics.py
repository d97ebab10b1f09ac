from pathlib import Path

import made_up
import numpy as np
import pytest

from caplib.data import Corpus, Example
from caplib.data.flickr8k import Rating
from caplib.evaluation import gallery
from caplib.evaluation.diagnostics import diagnose
from caplib.evaluation.experts import rank_correlations
from caplib.evaluation.objects import named_objects
from caplib.evaluation.results import load_system
from caplib.systems import baselines


def example(number, *captions, objects=()):
    return Example(number, Path(__file__), captions, frozenset(objects))


def test_diagnostics_on_a_case_counted_by_hand():
    test = [
        example(1, "A woman with a dog.", objects=["person", "dog"]),
        example(2, "A boy on a bike.", objects=["person", "bicycle"]),
        example(3, "A man and a woman.", objects=["person"]),
        example(4, "A cake.", objects=["cake"]),
    ]
    said = {1: "a man with a frisbee", 2: "a man on a bicycle", 3: "a woman", 4: "a cake"}
    found = diagnose(said, test, [example(9, "A man with a Frisbee.")], "standard")
    assert (found["copied"], found["vocabulary"]) == (1 / 4, 8)
    assert (found["chair_captions"], found["chair_objects"]) == (1 / 4, 1 / 6)
    assert (found["wrong_gender"], found["gendered"]) == (1 / 2, 2)


def test_object_names_inside_other_names_do_not_count():
    words = "women eat hot dogs at a train station with an orange teddy bear and a baby elephant".split()
    assert named_objects(words) == ["person", "hot dog", "teddy bear", "elephant"]


def test_baselines():
    train = (example(1, "a cat sleeps on a sofa"), example(2, "a dog runs on grass"))
    validation = (example(3, "a dog runs on sand"), example(4, "a red bus"), example(5, "two old boats"))
    corpus = Corpus(train, validation, (example(6, "one", "two", "three"), example(7, "four", "five")))
    assert baselines.best_fixed_sentence(corpus, "standard") == "a dog runs on grass"
    known, asked = np.array([[[[9, 0]]], [[[0, 1]]]], float), np.array([[[[5, 6]]], [[[1, 0]]]], float)
    assert baselines.nearest_captions(corpus, known, asked) == {6: train[1].captions[0], 7: train[0].captions[0]}
    said, rest = baselines.one_against_the_rest(corpus.test)
    assert (said, [e.captions for e in rest]) == ({6: "one", 7: "four"}, [("two", "three"), ("five",)])


def test_shuffling_leaves_no_photo_its_own_caption():
    said = {n: str(n) for n in range(20)}
    swapped = baselines.shuffled(said, seed=0)
    assert sorted(swapped.values()) == sorted(said.values())
    assert all(swapped[n] != said[n] for n in said)


@pytest.mark.parametrize("sign", [1, -1])
def test_rank_correlation_follows_the_ratings(sign):
    ratings = []
    for n, some in made_up.references().items():
        kept = n % 4 + 1
        caption = " ".join(some[0].split()[:kept] + ["zzz"] * (5 - kept))
        ratings.append(Rating(str(n), caption, tuple(some), (kept if sign > 0 else 5 - kept,) * 3))
    assert rank_correlations(ratings)["metrics"]["Bleu_1"] == pytest.approx({"kendall": sign, "spearman": sign})


def test_the_gallery_follows_its_rule(tmp_path):
    first, second = (load_system(made_up.experiment(tmp_path / name, 0.6, seeds=1)) for name in "ab")
    chosen = gallery.choose(first, second).groupby("group")["image_id"].agg(list)
    scores = np.array([system.runs[0].per_photo["CIDEr"] for system in (first, second)])
    assert chosen["Good"] == [str(n) for n in np.argsort(-scores.min(axis=0))[:3]]
    assert chosen["Bad"] == [str(n) for n in np.argsort(scores.max(axis=0))[:3]]
    assert len(set(chosen.sum())) == 9


def test_repeated_content_words_and_people_without_a_gender_are_counted():
    said = ["a cat sits on a cat", "a man with a dog in a park", "a person skiing", "two skiers and a girl"]
    test = [Example(n, Path("unused"), ("a photo",)) for n in range(4)]
    found = diagnose(dict(enumerate(said)), test, [], "standard")
    assert (found["repeating"], found["no_gender"]) == (1 / 4, 1 / 3)
