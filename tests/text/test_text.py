import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from caplib.evaluation import meteor, tokenizer_check
from caplib.text import Vocabulary, clean
from caplib.text.vocabulary import END, START, UNKNOWN

needs_java = pytest.mark.skipif(not meteor.available(), reason="needs Java")
PTB = {
    "A man's dog isn't here.": "a man 's dog is n't here",
    'The "STOP" sign, (red)!': "the stop sign -lrb- red -rrb-",
    "Mr. Lee cannot pay $3.50...": "mr. lee can not pay $ 3.50",
    "a black-and-white T-shirt -- size 10/12": "a black-and-white t-shirt size 10/12",
    "the girls' bikes & 2 o'clock": "the girls bikes & 2 o'clock",
    "a café in the U.S. at 5:30": "a café in the u.s. at 5:30",
}


@pytest.mark.parametrize(("caption", "words"), PTB.items())
def test_standard_cleaning(caption, words):
    assert clean(caption) == words.split()


@needs_java
def test_those_cases_are_what_the_java_tokenizer_gives():
    assert tokenizer_check.official_tokens(list(PTB)) == [words.split() for words in PTB.values()]


@needs_java
def test_agreement_with_the_java_tokenizer_on_all_real_captions(real_data):
    found = tokenizer_check.agreement(tokenizer_check.english_captions(real_data))
    assert found["captions"] > 70_000
    assert found["identical"] / found["captions"] > 0.9999


def test_thesis_cleaning():
    caption = "There’s a man in a T-shirt with 2 dogs; he can't see the girl's hat."
    assert clean(caption, "thesis") == "there is man in tshirt with dogs he can not see the girls hat".split()


def test_arabic_rule():
    assert clean("أَطْفَالٌ يلعبـــون، على كرةٍ؟ ٣", lang="ar") == ["اطفال", "يلعبون", "علي", "كره", "3"]


@pytest.mark.parametrize("how", [("standard", "en"), ("thesis", "en"), ("standard", "ar")])
@given(text=st.text())
def test_words_hold_no_space_and_ignore_unicode_form(how, text):
    words = clean(text, *how)
    assert " ".join(words).split() == words
    assert clean(unicodedata.normalize("NFD", text), *how) == words


def test_vocabulary_drops_rare_words():
    vocabulary = Vocabulary.fit([["dog", "runs"], ["dog", "sits"], ["runs", "dog"]], min_count=2)
    assert vocabulary.words == ("dog", "runs")
    assert vocabulary.encode(["dog", "sits"]) == [START, 4, UNKNOWN, END]
    assert vocabulary.encode(["dog", "sits"], drop_unknown=True) == [START, 4, END]


@given(st.lists(st.text(min_size=1) | st.sampled_from(["<end>", "<pad>"])))
def test_vocabulary_round_trip(words):
    vocabulary = Vocabulary.fit([words], min_count=1, lang="en")
    assert vocabulary.decode(vocabulary.encode(words)) == " ".join(words)
