"""Whether an Arabic caption names a person or a dog. Flickr8k shows little else, so its models see them everywhere.

The word lists are model-written and kept to plain cases.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from caplib.evaluation.tables import Table
from caplib.text.arabic import arabic_words, folded

# By COCO's names for the kinds. Regular duals, plurals and feminines are added below.
_NOUNS = {
    "person": "رجل رجال امرأة امرأت نساء سيدة سيدات شخص أشخاص ناس طفل أطفال صبي ولد أولاد فتى فتاة فتات فتيات بنت "
    "شاب شباب لاعب متزلج راكب سائق عامل عمال حشد",
    "dog": "كلب كلاب جرو جراء",
}
KINDS = tuple(_NOUNS)
_BEFORE, _AFTER = "و?(?:ب?ال|لل|ب|ل)?", "(?:ا|ه|ان|ين|ون|ات|تان|تين|ها|هم)?"
_PATTERNS = {
    kind: re.compile(f"{_BEFORE}(?:{'|'.join(folded(nouns).split())}){_AFTER}") for kind, nouns in _NOUNS.items()
}
_THE_WOMAN = "المرأة"  # folded, it could not be told from "the mirror"


def kinds_named(caption: str) -> set[str]:
    """Which of `KINDS` a caption names.

    >>> sorted(kinds_named("طفلان يلعبان بالكرة والكلب يركض")), kinds_named("قطة تنظر في المرآة")
    (['dog', 'person'], set())
    """
    words = [folded(word.replace(_THE_WOMAN, "امرأة")) for word in arabic_words(caption)]
    return {kind for kind, pattern in _PATTERNS.items() if any(map(pattern.fullmatch, words))}


def count_kinds(captions: Sequence[str]) -> dict[str, int]:
    """How many captions name each kind, and how many name "either"."""
    named = [kinds_named(caption) for caption in captions]
    return {kind: sum(kind in some for some in named) for kind in KINDS} | {"either": sum(map(bool, named))}


def invented_table(systems: Sequence[Mapping[str, Any]]) -> Table:
    """Each system has its "title", the number of "photos", and each seed's counts as "invented"."""
    rows = []
    for system in systems:
        counts, photos = pd.DataFrame(system["invented"]).mean(), system["photos"]
        low, high = binomtest(int(np.round(counts["either"])), photos).proportion_ci(method="wilson")
        row = {"System": system["title"], "Seeds": str(len(system["invented"])), "Photos": f"{photos:,}"}
        row |= {f"{kind.capitalize()} %": f"{100 * counts[kind] / photos:.1f}" for kind in (*KINDS, "either")}
        rows.append(row | {"95% interval": f"[{100 * low:.1f}, {100 * high:.1f}]"})
    note = (
        "Captions that name a person or a dog, of photos in which COCO's annotators labelled neither, as a mean over "
        "seeds. The Arabic nouns are from a model-written list. The interval is Wilson's for the last column, over "
        "photos."
    )
    return Table(pd.DataFrame(rows), (note,))
