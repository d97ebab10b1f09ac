"""Which objects a caption names: COCO's 80 kinds, or the labelled subject of a photo.

The word lists are model-written and kept to plain cases.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from caplib.data import Example
from caplib.evaluation.tables import ABSENT, Table

MALE = frozenset("man men boy boys guy guys male males gentleman gentlemen father dad son groom".split())
FEMALE = frozenset("woman women girl girls lady ladies female females mother mom daughter bride".split())

# COCO's name for the kind, then other names. Regular plurals are added below.
_KINDS = f"""
person: {", ".join(sorted(MALE | FEMALE))}, people, child, children, kid, baby, toddler, adult, player, skier, surfer,
  skateboarder, snowboarder, batter, catcher, umpire, rider, chef, worker, officer, soldier, student, crowd;
bicycle: bike; car: taxi, van, suv; motorcycle: motorbike, motor bike, dirt bike, motor cycle, scooter, moped;
airplane: plane, jet, jetliner, aircraft, air plane; bus: busses; train: locomotive, train car, tram; truck: pickup;
boat: ship, sailboat, canoe, kayak, ferry; traffic light: stop light, stoplight, traffic signal; fire hydrant: hydrant;
stop sign; parking meter; bench; bird: duck, goose, geese, pigeon, seagull, parrot, owl, swan; cat: kitten, kitty;
dog: puppy; horse: pony; sheep: lamb; cow: cattle, bull, calf, calves; elephant; bear: panda; zebra; giraffe; backpack;
umbrella: parasol; handbag: purse; tie: necktie; suitcase: luggage, suit case; frisbee; skis; snowboard: snow board;
sports ball: ball; kite; baseball bat: bat; baseball glove: mitt; skateboard: skate board; surfboard: surf board;
tennis racket: racket, racquet; bottle; wine glass; cup: mug; fork; knife: knives; spoon; bowl; banana; apple;
sandwich: burger, hamburger; orange; broccoli; carrot; hot dog: hotdog; pizza; donut: doughnut;
cake: cupcake; chair: stool; couch: sofa; potted plant: houseplant; bed; dining table: table; toilet: toilet bowl;
tv: television, monitor; laptop; mouse: mice; remote: controller; keyboard; cell phone: cellphone, phone, smartphone;
microwave: microwave oven; oven: stove, toaster oven; toaster; sink; refrigerator: fridge; book; clock; vase; scissors;
teddy bear: teddy, stuffed bear; hair drier: hair dryer; toothbrush: tooth brush
"""
# Phrases in which an object's name means something else.
_NOT_OBJECTS = (
    "train station",
    "train track",
    "bus stop",
    "toilet paper",
    "at bat",
    "ball game",
    "pizza box",
    "bike lane",
)
_ANIMALS = ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")


def _forms(name: str) -> set[str]:
    return {name, f"{name}s", f"{name}es", re.sub("y$", "ies", name)}


def _lexicon() -> dict[str, str | None]:
    lexicon: dict[str, str | None] = {form: None for phrase in _NOT_OBJECTS for form in _forms(phrase)}
    for entry in _KINDS.split(";"):
        kind, *others = (name.strip() for name in re.split("[:,]", entry))
        lexicon |= {form: kind for name in (kind, *others) for form in _forms(name)}
    for kind in _ANIMALS:
        lexicon |= {form: kind for age in ("baby", "adult", "mother") for form in _forms(f"{age} {kind}")}
    del lexicon["orange"]  # in the singular it is mostly a colour
    return lexicon


def named_objects(words: list[str]) -> list[str]:
    """COCO's names for the objects mentioned, in order. Two-word names come first, so a hot dog is no dog."""
    found, position = [], 0
    while position < len(words):
        size = 2 if " ".join(words[position : position + 2]) in _LEXICON else 1
        if kind := _LEXICON.get(" ".join(words[position : position + size])):
            found.append(kind)
        position += size
    return found


def claims(words: list[str]) -> set[str]:
    """The kinds of object and the genders that a caption says are in its photo."""
    genders = {"male": MALE, "female": FEMALE}
    return {*named_objects(words), *(gender for gender, names in genders.items() if not names.isdisjoint(words))}


_LEXICON = _lexicon()


def count_named(captions: Sequence[str], things: Sequence[Example]) -> int:
    """The captions that hold the last word of their photo's label, as a whole word."""
    named = 0
    for caption, thing in zip(captions, things, strict=True):
        label = thing.captions[0]
        if _words(label)[-1] in _words(caption):
            named += 1
    return named


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold()) or [""]


def naming_table(systems: Sequence[Mapping[str, Any]]) -> Table:
    """Each system has its "title", the number of "photos", and how many each seed "named"."""
    rows = []
    for system in systems:
        named, photos = np.mean(system["named"]), system["photos"]
        low, high = binomtest(round(named), photos).proportion_ci(method="wilson")
        row = {"System": system["title"], "Seeds": str(len(system["named"])) if system["trained"] else ABSENT}
        row |= {"Photos": f"{photos:,}", "Named %": f"{100 * named / photos:.1f}"}
        rows.append(row | {"95% interval": f"[{100 * low:.0f}, {100 * high:.0f}]"})
    note = (
        "Named: the caption holds the last word of the photo's label, as a mean over seeds. A true but more general "
        'word, such as "bird" for a magpie, does not count. The intervals are Wilson\'s, over photos.'
    )
    return Table(pd.DataFrame(rows), (note,))
