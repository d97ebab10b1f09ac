"""Training on the captions that agree best with a photo's others."""

from dataclasses import replace

from caplib.config import override
from caplib.runs import Run
from caplib.studies import people
from caplib.training.typical import most_typical


def test_the_odd_caption_is_dropped_and_a_photo_with_few_keeps_them_all():
    bus = ["my trip to work", "a red bus on a street", "a bus stops on a street", "a red bus stops here"]
    assert most_typical([bus, ["a dog", "a cat"], ["two birds fly"]], 3) == [[1, 2, 3], [0, 1], [0]]


def test_of_equally_typical_captions_the_first_stays():
    assert most_typical([["one two", "three four"], ["five"]], 1) == [[0], [0]]


def test_a_run_trains_on_those_alone_and_validates_on_all(demo):
    whole = people.models(demo)["model3"]
    usual, typical = Run(demo, whole), Run(demo, replace(override(whole, {"training.typical_captions": 2}), name="two"))
    for example, kept in zip(typical.corpus.train, typical.recipe.training_captions, strict=True):
        assert len(kept) == 2 < len(example.captions) and set(kept) <= set(example.captions)
    assert typical.corpus == usual.corpus and typical.folder != usual.folder
