"""A captioner made of rules, in Reiter and Dale's six steps. It starts from labelled boxes, and sees no pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from caplib.data.boxes import Box

__all__ = [
    "Group",
    "aggregate",
    "choose_content",
    "describe",
    "lexicalise",
    "realise",
    "refer",
    "relation",
    "structure",
]

_RIDDEN = {"horse", "bicycle", "motorcycle", "elephant", "skateboard", "surfboard", "snowboard"}
_SAT_ON = {"bench", "chair", "couch", "bed"}
_EVERYDAY = {"dining table": "table", "sports ball": "ball", "potted plant": "plant", "skis": "pair of skis"}
_EVERYDAY |= {"scissors": "pair of scissors"}
_PLURALS = {"person": "people", "sheep": "sheep", "knife": "knives", "mouse": "mice", "broccoli": "broccoli"}
_PLURALS |= {f"pair of {name}": f"pairs of {name}" for name in ("skis", "scissors")}
_NUMBERS = {2: "two", 3: "three"}


@dataclass(frozen=True)
class Group:
    """Objects of one kind. The largest one's box stands for them all.

    >>> Group(Box("dog", 0, 0, 30, 20), count=2).box.label
    'dog'
    """

    box: Box
    count: int


def choose_content(boxes: Sequence[Box], kinds: int = 2) -> list[Box]:
    """1. What to mention: the kinds that cover most, people first, less any box far smaller than its kind's largest.

    >>> person, horse = Box("person", 50, 20, 40, 100), Box("horse", 20, 80, 120, 100)
    >>> [box.label for box in choose_content([Box("cup", 0, 0, 5, 5), horse, person])]
    ['horse', 'person']
    """
    area = {box.label: sum(other.area for other in boxes if other.label == box.label) for box in boxes}
    chosen = sorted(area, key=lambda label: (label != "person", -area[label]))[:kinds]
    largest = {label: max(box.area for box in boxes if box.label == label) for label in chosen}
    return [box for box in boxes if box.label in chosen and box.area >= largest[box.label] / 4]


def structure(boxes: Sequence[Box]) -> list[Box]:
    """2. In what order: people first, then the kind with the largest box.

    >>> person, horse = Box("person", 50, 20, 40, 100), Box("horse", 20, 80, 120, 100)
    >>> [box.label for box in structure([horse, person])]
    ['person', 'horse']
    """
    largest = {box.label: max(other.area for other in boxes if other.label == box.label) for box in boxes}
    return sorted(boxes, key=lambda box: (box.label != "person", -largest[box.label], box.label, -box.area))


def aggregate(boxes: Sequence[Box]) -> list[Group]:
    """3. What to say together: one phrase for each kind.

    >>> person, horse = Box("person", 50, 20, 40, 100), Box("horse", 20, 80, 120, 100)
    >>> [(group.box.label, group.count) for group in aggregate([person, horse, horse])]
    [('person', 1), ('horse', 2)]
    """
    by_kind = [list(same_kind) for _, same_kind in groupby(boxes, key=lambda box: box.label)]
    return [Group(same_kind[0], len(same_kind)) for same_kind in by_kind]


def relation(first: Box, second: Box) -> str:
    """Where the first box is from the second: "on", "under", "around", "above", "below" or "beside".

    >>> relation(Box("kite", 0, 0, 10, 10), Box("car", 0, 50, 10, 10))
    'above'
    """
    overlap_x = min(first.x + first.width, second.x + second.width) - max(first.x, second.x)
    overlap_y = min(first.y + first.height, second.y + second.height) - max(first.y, second.y)
    higher = first.y + first.height / 2 < second.y + second.height / 2  # y grows downwards
    if overlap_x < min(first.width, second.width) / 3:
        return "beside"
    if overlap_y <= 0:
        return "above" if higher else "below"
    if overlap_x * overlap_y > second.area / 2 and second.area < first.area / 2:
        return "around"
    return "on" if higher else "under"


def lexicalise(groups: Sequence[Group]) -> str:
    """4. Which words say how the first group stands to the second, or what it does alone.

    >>> person, horse = Box("person", 50, 20, 40, 100), Box("horse", 20, 80, 120, 100)
    >>> lexicalise([Group(person, 1), Group(horse, 1)])
    'riding'
    """
    first = groups[0].box
    if len(groups) == 1:
        if first.label != "person":
            return ""
        return "standing" if first.height > first.width else "lying down"
    second, where = groups[1].box, relation(first, groups[1].box)
    if first.label != "person":
        return {"around": "with", "beside": "next to"}.get(where, where)
    if where in ("on", "around", "above") and second.label in _RIDDEN:
        return "riding"
    if where != "beside" and second.label in _SAT_ON:
        return "sitting on"
    if second.label == "dining table":
        return "sitting at"
    return "holding" if second.area < first.area / 2 else "standing next to"


def refer(group: Group) -> str:
    """5. How to name a group: "a dog", "two dogs", "a group of dogs".

    >>> refer(Group(Box("bus", 0, 0, 30, 20), count=2))
    'two buses'
    """
    noun = _EVERYDAY.get(group.box.label, group.box.label)
    if group.count == 1:
        return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
    plural = _PLURALS.get(noun, noun + ("es" if noun.endswith(("s", "ch", "sh")) else "s"))
    return f"{_NUMBERS.get(group.count, 'a group of')} {plural}"


def realise(names: Sequence[str], link: str) -> str:
    """6. The sentence, with its capital and its full stop.

    >>> realise(["a person", "a horse"], "riding")
    'A person riding a horse.'
    """
    return " ".join(filter(None, [names[0], link, *names[1:]])).capitalize() + "."


def describe(boxes: Sequence[Box]) -> str:
    """All six steps.

    >>> person, horse = Box("person", 50, 20, 40, 100), Box("horse", 20, 80, 120, 100)
    >>> describe([horse, person])
    'A person riding a horse.'
    """
    groups = aggregate(structure(choose_content(boxes)))
    return realise([refer(group) for group in groups], lexicalise(groups)) if groups else "A photo."
