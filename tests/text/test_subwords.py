import json
import random

import pytest

from caplib.config import TextConfig
from caplib.errors import CaplibError
from caplib.text import Vocabulary
from caplib.text.cleaning import readable
from caplib.text.vocabulary import END, START, UNKNOWN, fit_vocabulary, load_vocabulary

GERMAN = ["ein Hund läuft", "ein Schlitten steht", "der Hund zieht", "große Hunde und Schlitten"]
CHINESE = ["一只狗在草地上", "一只猫在草地上", "男人在 New York"]


def fitted(captions, lang, subwords=60, start=None):
    config = TextConfig(cleaning="standard", min_count=1, vectors="learned", subwords=subwords)
    return fit_vocabulary([readable(caption, "standard", lang) for caption in captions], config, lang, start)


@pytest.mark.parametrize(
    ("lang", "captions", "new"),
    [
        ("de", GERMAN, "der große schlittenhund steht"),
        ("zh", CHINESE, "猫在new york草地"),
        ("fr", ["l'homme et une eau", "d'un chat"], "l'eau d'une chatte"),
        ("th", ["เด็กดื่มน้ำ", "หมาวิ่ง"], "หมาดื่มน้ำ"),
    ],
)
def test_an_unseen_caption_comes_back_in_whole_words(lang, captions, new, tmp_path):
    vocabulary, words = fitted(captions, lang), readable(new, "standard", lang)
    tokens = vocabulary.encode(words)
    assert vocabulary.decode(tokens) == new
    assert vocabulary.decode_words(tokens) == words
    vocabulary.save(tmp_path / "vocabulary.json")
    assert load_vocabulary(tmp_path / "vocabulary.json", lang).encode(words) == tokens


def test_size_and_unknown_characters():
    vocabulary = fitted(GERMAN, "de", 30)
    assert len(vocabulary.words) == 30
    assert "hundeschlitten" in vocabulary
    assert "hundy" not in vocabulary
    assert vocabulary.encode(["hundy"]) == [*vocabulary.encode(["hund"])[:-1], UNKNOWN, END]
    assert vocabulary.encode(["hundy"], drop_unknown=True) == vocabulary.encode(["hund"])
    with pytest.raises(CaplibError, match=r"Raise text\.subwords"):
        fitted(GERMAN, "de", 5)


def test_ties_are_broken_alike_in_every_fit():
    rng = random.Random(0)
    captions = ["".join(rng.choices("abcdefgh ", k=40)) for _ in range(100)]
    first = fitted(captions, "de", 300).content
    assert all(fitted(rng.sample(captions, 100), "de", 300).content == first for _ in range(5))


@pytest.mark.parametrize(("before", "after"), [(0, 0), (0, 60), (60, 60)])
def test_a_starting_model_keeps_its_tokens_and_gains_what_it_lacks(before, after):
    start = fitted(GERMAN, "de", before)
    grown = fitted(["zwei Ponys", "ein Pony"], "de", after, start)
    assert "pony" not in start
    assert grown.encode(["ein", "hund", "läuft"]) == start.encode(["ein", "hund", "läuft"])
    assert grown.decode(range(4, len(start))) == start.decode(range(4, len(start)))
    assert grown.decode(grown.encode(["ein", "pony"])) == "ein pony"


def test_whole_words_cannot_go_on_from_subwords():
    with pytest.raises(CaplibError, match=r"text\.subwords="):
        fitted(GERMAN, "de", 0, fitted(GERMAN, "de"))


def test_whole_words_are_written_in_their_usual_spelling_and_saved_as_a_list(tmp_path):
    vocabulary = fitted(["Straße", "straße", "STRASSE"], "de", 0)
    assert vocabulary.decode(vocabulary.encode(["strasse"])) == "straße"
    vocabulary.save(path := tmp_path / "vocabulary.json")
    assert json.loads(path.read_text("utf-8")) == ["straße"]
    assert load_vocabulary(path, "de").encode(["strasse"]) == [START, 4, END]


def test_whole_words_of_chinese_are_written_without_spaces():
    vocabulary = fitted(CHINESE, "zh", 0)
    assert vocabulary.decode(vocabulary.encode(list("一只猫"))) == "一只猫"


def test_without_a_language_the_script_decides():
    assert [Vocabulary(words).language.code for words in (["dog"], ["كلب"], ["狗"], [])] == ["en", "ar", "zh", "en"]
    assert "احمر" in Vocabulary(["أحمر"])
