"""The list of nouns that comes with caplib, and a user's file of further ones."""

from pathlib import Path

import numpy as np
import pytest

from caplib.errors import CaplibError
from caplib.evaluation.objects import FEMALE, MALE
from caplib.text.nouns import SHIPPED_WORDS, Nouns, read_words


def test_the_shipped_vectors_are_those_of_the_readable_list_which_names_no_person():
    nouns = Nouns.shipped()
    assert list(nouns.words) == read_words(SHIPPED_WORDS)
    np.testing.assert_allclose(np.linalg.norm(nouns.vectors, axis=1), 1, atol=1e-5)
    lines = (Path(__file__).parents[2] / "tools" / "nouns_left_out.txt").read_text("utf-8").splitlines()
    left_out = {word for line in lines if not line.startswith("#") for word in line.split()}
    assert not set(nouns.words) & {*left_out, *MALE, *FEMALE, "person", "chimpanzee", "orangutan", "bra"}


@pytest.mark.parametrize(
    "text",
    [
        "axolotl\nfire engine\n",
        "\ufeffAxolotl\r\n\r\n  Fire  Engine \r\naxolotl",
        "# my words\nan axolotl, a fire\xa0engine,\n",
        '"axolotl";\n"fire engine"\u200b;',
    ],
)
def test_a_file_as_people_type_it_gives_the_same_words(tmp_path, text):
    (tmp_path / "words.txt").write_bytes(text.encode())
    assert read_words(tmp_path / "words.txt") == ["axolotl", "fire engine"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"\n# none\n", "has no words"),
        ("قطة".encode(), "is not an English noun"),
        (b"tuba\n42", "'42' is not an English noun"),
        (b"long " * 30, "at most 80 characters"),
        ("tuba".encode("utf-16"), "not UTF-8"),
        (b"tuba\n" * 10_001, "the limit is 10,000"),
    ],
)
def test_what_is_no_list_of_nouns_is_refused(tmp_path, content, reason):
    (tmp_path / "words.txt").write_bytes(content)
    with pytest.raises(CaplibError, match=reason):
        read_words(tmp_path / "words.txt")
