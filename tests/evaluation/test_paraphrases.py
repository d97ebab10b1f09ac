"""METEOR with only the paraphrases that can match gives what it gives with all of them."""

import gzip
import os
import subprocess
import sys

import pytest
from pycocoevalcap.meteor.meteor import Meteor

from caplib.evaluation import meteor

PAIRS = [
    ("several people are in the united states", "a number of persons are in the u.s."),
    ("a u.s.-led group of cars", "an american group of vehicles"),
    ("the european union 's flag", "the E.U. flag"),
    ("a well-known man can't stop", "a famous man is unable to stop"),
    ("kids , 50 % of them , at a café", "children , half of them , at a coffee shop"),
    ("research &amp; development/science", "r & d"),
    ("a dog", ""),
]


@pytest.mark.skipif(not meteor.available(), reason="needs Java")
def test_scores_are_those_of_the_whole_table_also_when_later_texts_bring_new_words():
    official = Meteor()
    for count in (1, len(PAIRS), 2):
        references, captions = ({n: [pair[side]] for n, pair in enumerate(PAIRS[:count])} for side in (0, 1))
        assert meteor.meteor_scores(references, captions, "en") == official.compute_score(references, captions)


@pytest.mark.slow
@pytest.mark.skipif(not meteor.available(), reason="needs Java")
@pytest.mark.parametrize("name", ["with a space %41", "مؤقت"])
def test_any_temporary_folder_will_do(name, tmp_path):
    texts = {0: ["several people"]}, {0: ["a number of persons"]}, "en"
    wanted = meteor.meteor_scores(*texts)
    (tmp_path / name).mkdir()
    program = f"from caplib.evaluation import meteor; print(meteor.meteor_scores(*{texts}))"
    variables = os.environ | {"TMPDIR": str(tmp_path / name), "LC_ALL": "C"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=variables, encoding="utf-8")
    assert printed.strip() == str(wanted) and wanted[0] > 0


@pytest.fixture
def kept(home, tmp_path, monkeypatch):
    """The phrases that are kept for a text from a small table."""
    table = "0.5\nbig dog\nhound\n0.1\nus\namerica\n0.2\nhound\ncat\n0.3\n, too\nalso\n"
    monkeypatch.setattr(meteor, "TABLE", tmp_path / "table.gz")
    meteor.TABLE.write_bytes(gzip.compress(table.encode()))

    def run(text):
        meteor.write_table(tmp_path / "kept.gz", meteor.possible_words([text]))
        return gzip.decompress((tmp_path / "kept.gz").read_bytes()).decode().splitlines()

    return run


def test_only_pairs_whose_words_all_occur_are_kept(kept):
    assert kept("a big hound and a dog") == ["0", "big dog", "hound"]
    assert kept("america too, also U.S.-made") == ["0", "us", "america", "0", ", too", "also"]
    assert kept("nothing") == []


def test_a_damaged_index_is_made_again_and_a_home_that_cannot_be_written_does_no_harm(kept, home, monkeypatch):
    wanted = kept("hound cat")
    (file,) = home.glob("meteor/*.npz")
    file.write_bytes(file.read_bytes()[:100])
    assert kept("hound cat") == wanted == ["0", "hound", "cat"]
    monkeypatch.setenv("CAPLIB_HOME", str(file / "inside a file"))
    assert kept("hound cat") == wanted
