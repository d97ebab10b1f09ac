"""Rebuilds the list of nouns that a copying decoder may say: `python -m tools.list_nouns WORDNET_FOLDER`.

It needs WordNet 3.0's data files (Debian: wordnet-base, in /usr/share/wordnet) and `pip install wordfreq`. A noun is
listed if it is one word, is not rare, and most often means an animal, a plant, a food, a made thing or a natural one.
No noun for a person is listed, nor any that could insult one. `python -m tools.ship_nouns` then encodes the list.
"""

import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from wordfreq import zipf_frequency

from caplib import store

LIST = Path(__file__).parents[1] / "caplib" / "pretrained" / "nouns.txt"
LEFT_OUT = Path(__file__).with_name("nouns_left_out.txt")

_ANIMAL, _ARTIFACT, _FOOD, _OBJECT, _PERSON, _PLANT = "05 06 13 17 18 20".split()  # WordNet's lexicographer files
_KINDS = (_ANIMAL, _ARTIFACT, _FOOD, _OBJECT, _PLANT)
_LEAST_ZIPF = 2.0  # once in ten million words
_LEAST_ZIPF_IF_SHORT = 3.4  # three letters are often counted as an abbreviation
_NAMED_AFTER_PLACES = {"dog", "domestic_cat", "cheese"}  # any other word with a capital letter is a name
_OFFENSIVE_USES = {"disparagement", "ethnic_slur", "obscenity"}
# Kinds of thing that are left out whole: they can demean the person in a photo, or cannot be seen in one.
_LEFT_OUT_KINDS = {"primate", "undergarment", "drug", "contraceptive", "body_covering"}
_LEFT_OUT_KINDS |= {"microorganism", "embryo", "particle", "elementary_particle"}


@dataclass(frozen=True)
class Synset:
    """One meaning: its words, its lexicographer file, and the meanings that it is a kind of or is marked with."""

    words: tuple[str, ...]
    file: str
    parents: tuple[str, ...]
    uses: tuple[str, ...]


def read_synsets(folder: Path) -> dict[str, Synset]:
    synsets = {}
    for line in _entries(folder / "data.noun"):
        offset, file, _, count, *rest = line.partition("|")[0].split()
        words, pointers = rest[: 2 * int(count, 16) : 2], rest[2 * int(count, 16) + 1 :]
        targets = list(zip(pointers[::4], pointers[1::4], strict=True))
        parents, uses = (tuple(target for symbol, target in targets if symbol == wanted) for wanted in ("@", ";u"))
        synsets[offset] = Synset(tuple(words), file, parents, uses)
    return synsets


def nouns(folder: Path) -> list[str]:
    synsets, left_out = read_synsets(folder), set(" ".join(_entries(LEFT_OUT)).split())
    counts: Counter[tuple[str, bool]] = Counter()  # how often a word was tagged as a noun, and as anything else
    for line in _entries(folder / "cntlist.rev"):
        sense, _, count = line.split()
        word, _, code = sense.partition("%")
        counts[word, code[0] == "1"] += int(count)

    def is_a(synset: Synset, kinds: set[str]) -> bool:
        return synset.words[0] in kinds or any(is_a(synsets[each], kinds) for each in synset.parents)

    found = []
    for line in _entries(folder / "index.noun"):
        word, _, count, *rest = line.split()
        if not re.fullmatch("[a-z]{3,}", word) or word in left_out:
            continue
        senses = [synsets[offset] for offset in rest[-int(count) :]]  # the commonest first
        offensive = any(synsets[use].words[0] in _OFFENSIVE_USES for sense in senses for use in sense.uses)
        senses = [sense for sense in senses if word in sense.words or is_a(sense, _NAMED_AFTER_PLACES)]
        if not senses or offensive or senses[0].file == _PERSON or is_a(senses[0], _LEFT_OUT_KINDS):
            continue
        # WordNet's order comes from a small sample of text, so a later meaning counts too if it is an animal.
        things = [sense for place, sense in enumerate(senses) if sense.file in (_KINDS if place == 0 else (_ANIMAL,))]
        rare = zipf_frequency(word, "en") < (_LEAST_ZIPF if len(word) > 3 else _LEAST_ZIPF_IF_SHORT)
        made = any(sense.file == _ARTIFACT for sense in senses[:2]) and counts[word, True] > 0
        mostly_no_noun = counts[word, False] > 20 * counts[word, True] + 40 and senses[0].file != _ANIMAL
        if (things or made) and not mostly_no_noun and not rare:
            found.append(word)
    return found


def _entries(file: Path) -> list[str]:
    return [line for line in store.read_text(file).splitlines() if not line.startswith((" ", "#"))]


if __name__ == "__main__":
    wordnet = Path(sys.argv[1])
    licence = [line[4:].strip() for line in store.read_text(wordnet / "data.noun").splitlines() if line[0] == " "]
    header = ["Chosen from WordNet 3.0 by tools/list_nouns.py. WordNet's licence:", "", *licence]
    store.write_text(LIST, "\n".join([*(f"# {line}".strip() for line in header), *nouns(wordnet)]) + "\n")
