import pytest

from caplib.classic.rules import describe, relation
from caplib.data.boxes import Box, main_subjects, read_boxes
from caplib.studies import people

PERSON = ("person", 50, 20, 40, 100)


@pytest.mark.parametrize(
    ("boxes", "sentence"),
    [
        ([], "A photo."),
        ([("elephant", 0, 0, 9, 9)], "An elephant."),
        ([("bus", 0, 0, 9, 9)] * 2 + [("bus", 0, 0, 1, 1)], "Two buses."),
        ([("person", 0, 0, 90, 30)] * 4, "A group of people lying down."),
        ([("horse", 20, 80, 120, 100), PERSON], "A person riding a horse."),
        ([("horse", 100, 20, 120, 100), PERSON], "A person standing next to a horse."),
        ([("sports ball", 60, 50, 9, 9), PERSON, ("cup", 0, 0, 1, 1)], "A person holding a ball."),
        ([("cat", 20, 0, 60, 60), ("couch", 0, 40, 90, 30)], "A cat on a couch."),
    ],
)
def test_known_scenes_get_their_sentence_in_any_order(boxes, sentence):
    boxes = [Box(*box) for box in boxes]
    assert describe(boxes) == describe(boxes[::-1]) == sentence


def test_y_grows_downwards():
    high, low = Box("kite", 0, 0, 10, 10), Box("car", 0, 50, 10, 10)
    assert (relation(high, low), relation(low, high)) == ("above", "below")


def test_boxes_and_main_subjects_agree_with_the_labels(demo):
    test = demo.corpus(people.models(demo)["model1"]).test
    assert [{box.label for box in some} for some in read_boxes(demo.data, test).values()] == [e.objects for e in test]
    task = main_subjects(demo.data, classes=3, most=12)
    assert "person" in task.classes and task.labels == (0,) * 12 + (1,) * 12 + (2,) * 12
