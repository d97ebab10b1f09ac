"""People's blind choices between two systems' captions: what they are shown, and what their choices say."""

import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scipy.stats import binomtest

from caplib import store
from caplib.errors import CaplibError, InputWarning, Option
from caplib.evaluation.intervals import confidence_for
from caplib.evaluation.rating_files import TIE, Choice, alias, read_choices
from caplib.evaluation.results import System
from caplib.text import clean

__all__ = ["preferences", "read_choices"]

Captions = Mapping[str, Mapping[str, str]]  # by the system's name, and then by the photo's id


@dataclass(frozen=True)
class Item:
    """One photo with two systems' captions.

    Its `code` follows from the photo's id, the two systems' names and these two captions, and from nothing else.
    """

    code: str
    photo: str
    systems: tuple[str, str]


@dataclass(frozen=True)
class Tally:
    """How many photos went to system A, to system B and to neither, with the exact sign test of A against B."""

    a: int
    b: int
    ties: int
    confidence: float

    @property
    def decided(self) -> int:
        return self.a + self.b

    @property
    def needed(self) -> int:
        """The fewest decided photos that can show a preference, which they do if one system wins them all."""
        return math.floor(math.log2(2 / (1 - self.confidence))) + 1

    @property
    def share(self) -> float | None:
        """A's share of the decided photos, or None if there are too few of them."""
        return self.a / self.decided if self.decided >= self.needed else None

    @property
    def interval(self) -> tuple[float, float]:
        """The Clopper-Pearson interval of the share. It has at least its stated coverage for any number of photos."""
        if not self.decided:
            return 0.0, 1.0
        low, high = binomtest(self.a, self.decided).proportion_ci(self.confidence, method="exact")
        return float(low), float(high)


def items_of(first: System, second: System) -> list[Item]:
    """The test photos on which the two systems' first seeds write different words."""
    captions_a, captions_b = first.captions(), second.captions()
    items = []
    for photo in first.runs[0].per_photo["image_id"]:
        if clean(captions_a[photo], lang=first.lang) != clean(captions_b[photo], lang=first.lang):
            code = _code(photo, {first.name: captions_a[photo], second.name: captions_b[photo]})
            items.append(Item(code, photo, (first.name, second.name)))
    return items


def _code(photo: str, captions: Mapping[str, str]) -> str:
    return f"i{store.fingerprint(photo, captions)}"  # with a letter in front, Excel sees no number


def _codes(pair: Collection[str], captions: Captions) -> set[str]:
    """The codes of two systems' captions, for every photo that both describe."""
    photos = set.intersection(*(set(captions[name]) for name in pair))
    return {_code(photo, {name: captions[name][photo] for name in pair}) for photo in photos}


def _by_systems(choices: Iterable[Choice], names: Collection[str]) -> dict[frozenset[str], list[Choice]]:
    """The choices, grouped by the two systems that they compare. A system that is not in `names` is not in the key."""
    groups = defaultdict(list)
    for choice in choices:
        sides = {alias(choice.code, side) for side in choice.systems}
        groups[frozenset(name for name in names if alias(choice.code, name) in sides)].append(choice)
    return groups


def rated_systems(choices: Iterable[Choice], captions: Captions) -> set[str]:
    """The names of the systems whose captions, as given here, some of the choices judge.

    A choice can only be checked against both of its systems' captions. If only one is given, it counts as rated.
    """
    rated: set[str] = set()
    for names, group in _by_systems(choices, captions).items():
        if len(names) < 2 or _codes(names, captions) & {choice.code for choice in group}:
            rated |= names
    return rated


def are_rated(choices: Iterable[Choice], pair: Captions) -> bool:
    """Whether some of the choices judge these very captions of two systems."""
    return not _codes(list(pair), pair).isdisjoint(choice.code for choice in choices)


def _current_choices(pairs: Collection[tuple[System, System]], choices: Sequence[Choice]) -> dict[str, list[Choice]]:
    """By their items' codes. Those on a pair that no question compares are left out, and outdated ones refused."""
    systems = {system.name: system for pair in pairs for system in pair}
    captions = {name: system.captions() for name, system in systems.items()}
    asked = {frozenset((first.name, second.name)) for first, second in pairs}
    by_code, unasked = defaultdict(list), []
    for names, group in _by_systems(choices, systems).items():
        if names not in asked:
            unasked += group
            continue
        codes = _codes(names, captions)
        for choice in group:
            if choice.code not in codes:
                raise CaplibError(
                    f"{choice.place}: this rates captions that the study does not have. The captions of "
                    f"{' or '.join(sorted(names))}, or the test photos, have changed since. Undo that change, or take "
                    "the file out of the study's ratings and rate again. If caplib's code has changed, ",
                    Option("keep", verb="pass"),
                    ".",
                )
            by_code[choice.code].append(choice)
    if unasked:
        note = (
            f"{unasked[0].place}: no question compares the two systems of this rating. If you removed a question or "
            f"renamed a system, undo that to count it. Such ratings left out: {len(unasked):,}."
        )
        warnings.warn(note, InputWarning, stacklevel=1)
    return by_code


def _warn_of_unused(by_code: Mapping[str, list[Choice]], used: Collection[str]) -> None:
    """A question may have been narrowed to some groups since it was rated."""
    if unused := [choice for code in by_code if code not in used for choice in by_code[code]]:
        note = (
            f"{unused[0].place}: no question on this rating's two systems includes its photo. Such ratings left out: "
            f"{len(unused):,}."
        )
        warnings.warn(note, InputWarning, stacklevel=1)


def _votes(item: Item, choices: Iterable[Choice]) -> Counter[str]:
    """How many raters chose each of the item's systems, by its name, and how many chose `TIE`."""
    names = {alias(item.code, name): name for name in (*item.systems, TIE)}
    return Counter(names[alias(item.code, choice.winner)] for choice in choices)


def _winner(votes: Counter[str]) -> str:
    """The answer that got more votes than any other, or else `TIE`."""
    most = max(votes.values())
    leaders = [answer for answer, count in votes.items() if count == most]
    return leaders[0] if len(leaders) == 1 else TIE


def preferences(asked: Mapping[str, tuple[System, System]], choices: Sequence[Choice]) -> list[dict[str, Any]]:
    """For each question that was rated: the photos that each side wins, A's share of those, and the raters' agreement.

    A system wins a photo if more raters chose its caption than the other caption, and than "neither". The share is None
    if too few photos were won. Its interval is exact, and is widened for the number of questions that were rated.

    >>> preferences({}, read_choices([]))
    []
    """
    if not choices:
        return []
    by_code = _current_choices(asked.values(), choices)
    items = {question: items_of(*pair) for question, pair in asked.items()}
    rated = {question: [item for item in items[question] if item.code in by_code] for question in asked}
    _warn_of_unused(by_code, {item.code for question in asked for item in rated[question]})
    questions = [question for question in asked if rated[question]]
    confidence = confidence_for(len(questions))
    rows = []
    for question in questions:
        first, second = asked[question]
        votes = [_votes(item, by_code[item.code]) for item in rated[question]]
        wins = Counter(map(_winner, votes))
        tally = Tally(wins[first.name], wins[second.name], wins[TIE], confidence)
        rows.append(
            {
                "question": question,
                "a": tally.a,
                "b": tally.b,
                "ties": tally.ties,
                "same_captions": first.protocol["photos"] - len(items[question]),
                "raters": len({choice.rater for item in rated[question] for choice in by_code[item.code]}),
                "share": tally.share,
                "interval": list(tally.interval),
                "confidence": confidence,
                "agreement": krippendorff_alpha(votes),
            }
        )
    return rows


def krippendorff_alpha(votes: Sequence[Counter[Any]]) -> float | None:
    """For nominal data: 1 if raters always agree, and 0 if by chance. Each item counts how often each answer was given.

    None if no item has two raters, or if all answers are the same.
    """
    shared = [count for count in votes if count.total() > 1]
    overall = sum(shared, Counter())

    def differing_pairs(count: Counter[Any]) -> float:
        return (count.total() ** 2 - sum(n * n for n in count.values())) / (count.total() - 1)

    if len(overall) < 2:
        return None
    observed = sum(differing_pairs(count) for count in shared)
    expected = differing_pairs(overall)
    return 1 - observed / expected
