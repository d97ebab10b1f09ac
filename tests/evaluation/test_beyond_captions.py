"""Naming the subject of a photo, and answering questions about it."""

import json
import shutil
from pathlib import Path

import pytest

from caplib import store
from caplib.data import Example
from caplib.data.questions import Question, labelled_objects, visual_questions
from caplib.data.samples import sample_photos
from caplib.errors import CaplibError
from caplib.evaluation.answering import answer_accuracy, answers_table, blind_guesses
from caplib.evaluation.objects import count_named, naming_table


@pytest.mark.parametrize(
    ("caption", "label", "named"),
    [
        ("A Shark, swimming.", "great white shark", 1),
        ("a great white boat", "great white shark", 0),
        ("a catfish", "cat", 0),
        ("", "cat", 0),
    ],
)
def test_a_caption_names_a_thing_by_its_labels_last_word(caption, label, named):
    assert count_named([caption], [Example(1, Path("1.jpg"), (label,))]) == named


def test_the_share_named_is_a_mean_over_seeds():
    table = naming_table([{"title": "Mine", "trained": True, "photos": 100, "named": [20, 40]}])
    assert table.cells.to_numpy().tolist() == [["Mine", "2", "100", "30.0", "[22, 40]"]]


def test_labels_are_read_as_a_spreadsheet_saves_them_and_a_fault_names_its_line(tmp_path):
    assert labelled_objects(tmp_path) == []
    (tmp_path / "objects/images").mkdir(parents=True)
    shutil.copy(sample_photos()["cat"], tmp_path / "objects/images/1.png")
    file = tmp_path / "objects/labels.csv"
    file.write_bytes(b'\xef\xbb\xbfimage,label\r\n1.png,"cat, tabby"\r\n\r\n')
    assert [(thing.id, thing.captions) for thing in labelled_objects(tmp_path)] == [("1.png", ("cat, tabby",))]
    for text, words in (
        ("image;label\n1.png;cat", "line 2: wanted"),
        ("image,label\n2.png,cat", "line 2: there"),
    ):
        file.write_text(text)
        with pytest.raises(CaplibError, match=words):
            labelled_objects(tmp_path)


@pytest.mark.parametrize(("agreeing", "accuracy"), [(0, 0), (1, 0.3), (2, 0.6), (3, 0.9), (4, 1), (10, 1)])
def test_an_answer_earns_what_the_vqa_challenge_gives(agreeing, accuracy):
    assert answer_accuracy("red", ["red"] * agreeing + ["pink"] * (10 - agreeing)) == pytest.approx(accuracy)


@pytest.mark.parametrize(
    ("ours", "theirs", "same"),
    [("The Dog.", "dog", 1), ("Two", "2", 1), ("1,000", "1000", 1), ("dont", "don't", 1), ("1.5", "15", 0)],
)
def test_only_the_way_of_writing_an_answer_is_ignored(ours, theirs, same):
    assert answer_accuracy(ours, [theirs] * 10) == same


def test_a_blind_guess_goes_by_the_longest_common_beginning_and_never_by_the_true_answer():
    def some(text, answer, count=1):
        return [Question(Path("1.jpg"), "other", text, (answer,))] * count

    known = some("What colour is it?", "red", 5) + some("What sport is it?", "tennis", 6) + some("Is it?", "no", 7)
    asked = some("What colour is the bus?", "blue") + some("What animal?", "cat") + some("Why?", "rain")
    assert blind_guesses(asked, known) == ["red", "tennis", "no"]


def test_the_gain_over_the_guess_is_paired():
    facts = {"kinds": ["yes/no", "other"] * 2, "accuracies": {"Guess": [0.5, 0, 0.5, 0], "Model": [1, 0.5, 1, 0.5]}}
    assert answers_table(facts).cells.loc[1].tolist() == ["Model", "100.0", "50.0", "75.0", "50.0", "[50.0, 50.0]"]


def test_questions_come_in_one_order_however_the_file_lists_them(tmp_path):
    shutil.copy(sample_photos()["cat"], tmp_path / "1.png")
    lines = [{"image": "1.png", "question": f"Is {n}?", "answers": ["no"], "answer_type": "yes/no"} for n in range(9)]
    orders = []
    for listed in (lines, lines[::-1]):
        store.write_text(tmp_path / "questions/vqa.jsonl", "\n".join(map(json.dumps, listed)))
        orders.append(visual_questions(tmp_path))
    assert orders[0] == orders[1] and len(orders[0]) == 9
    store.write_text(tmp_path / "questions/vqa.jsonl", json.dumps(lines[0] | {"answers": "no"}))
    with pytest.raises(CaplibError, match="line 1"):
        visual_questions(tmp_path)
