"""People's blind choices between two systems' captions: what they are shown, and what their files say."""

import csv
import io
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.stats import binomtest

from caplib import store
from caplib.errors import CaplibError, InputWarning
from caplib.evaluation.intervals import confidence_for
from caplib.evaluation.results import System
from caplib.text import clean

__all__ = ["preferences", "read_choices"]

COLUMNS = ("rater", "item", "left", "right", "choice")
TIE = ""


@dataclass(frozen=True)
class Item:
    """One photo with two systems' captions. Its `code` changes whenever one of the captions does."""

    code: str
    photo: str
    systems: tuple[str, str]


@dataclass(frozen=True)
class Choice:
    """`winner` is one of the two `systems`, or `TIE`. `place` is the file and line."""

    rater: str
    code: str
    systems: frozenset[str]
    winner: str
    place: str


def items_of(first: System, second: System) -> list[Item]:
    """The test photos on which the two systems' first seeds write different words."""
    ours, theirs = first.captions(), second.captions()
    items = []
    for photo in first.runs[0].per_photo["image_id"]:
        if clean(ours[photo], lang=first.lang) != clean(theirs[photo], lang=first.lang):
            code = _code(photo, {first.name: ours[photo], second.name: theirs[photo]})
            items.append(Item(code, photo, (first.name, second.name)))
    return items


def _code(photo: str, captions: Mapping[str, str]) -> str:
    return f"i{store.fingerprint(photo, captions)}"  # with a letter in front, Excel sees no number


def _current_choices(pairs: Iterable[tuple[System, System]], choices: Sequence[Choice]) -> dict[str, list[Choice]]:
    """By their items' codes. Those on a pair that no question compares are left out, and outdated ones refused."""
    codes: dict[frozenset[str], set[str]] = {}
    for first, second in pairs:
        ours, theirs = first.captions(), second.captions()
        said = (_code(photo, {first.name: ours[photo], second.name: theirs[photo]}) for photo in ours)
        codes[frozenset((first.name, second.name))] = set(said)
    by_code, unasked = defaultdict(list), []
    for choice in choices:
        if choice.systems not in codes:
            unasked.append(choice)
        elif choice.code in codes[choice.systems]:
            by_code[choice.code].append(choice)
        else:
            raise CaplibError(
                f"{choice.place}: this rates captions that the study does not have. Its systems have changed since. "
                "Undo that change, or take the file out of the study's ratings and rate again."
            )
    if unasked:
        pair = " and ".join(sorted(unasked[0].systems))
        note = f"{unasked[0].place}: no question compares {pair}. Such ratings left out: {len(unasked):,}."
        warnings.warn(note, InputWarning, stacklevel=1)
    return by_code


def read_choices(files: Iterable[Path]) -> list[Choice]:
    """The choices in the CSV files that raters saved. A rater who saves twice has rated each item once.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     store.write_text(file := Path(folder, "a.csv"), "rater,item,left,right,choice\\nfirst,7f,mine,yours,left")
    ...     [choice.winner for choice in read_choices([file, file])]
    ['mine']
    """
    choices: dict[tuple[str, str], Choice] = {}
    for file in files:
        for choice in _read(file):
            if (first := choices.setdefault((choice.rater, choice.code), choice)).winner != choice.winner:
                raise CaplibError(
                    f'{choice.place}: "{choice.rater}" chose otherwise at {first.place}. Keep only the last file that '
                    "each rater saved, and give each rater another name."
                )
    return list(choices.values())


def _read(file: Path) -> Iterable[Choice]:
    text = store.read_text(file)
    try:
        table = pd.read_csv(io.StringIO(text.lstrip()), sep=None, engine="python", dtype=str, keep_default_na=False)
    except (ValueError, csv.Error) as error:
        raise CaplibError(f"{file} is not a table of ratings ({error}). Save it again from browse.html.") from error
    table = table.rename(columns=lambda name: name.strip().lower()).fillna("")
    if absent := [name for name in COLUMNS if list(table).count(name) != 1]:
        raise CaplibError(f'{file} needs one column "{absent[0]}". Name only the files that browse.html saved.')
    for number, cells in enumerate(table[list(COLUMNS)].itertuples(index=False), 1):
        rater, code, left, right, choice = (cell.strip() for cell in cells)
        winners, place = {"left": left, "right": right, "tie": TIE}, f"{file}, row {number}"
        if not (rater or code or choice):
            continue
        if not rater or choice.lower() not in winners:
            fault = f'the choice is "{choice:.40}", and must be left, right or tie' if rater else "no rater is named"
            raise CaplibError(f"{place}: {fault}. Mend it, or save the file again from browse.html.")
        yield Choice(rater.casefold(), code, frozenset((left, right)), winners[choice.lower()], place)


def preferences(asked: Mapping[str, tuple[System, System]], choices: Sequence[Choice]) -> list[dict[str, Any]]:
    """For each question that was rated: the photos that each side wins, A's share of those, and the raters' agreement.

    A photo goes to the caption that more of its raters chose. The share has Wilson's interval, which is over photos.

    >>> preferences({}, read_choices([]))
    []
    """
    items = {question: items_of(*pair) for question, pair in asked.items()}
    by_code = _current_choices(asked.values(), choices)
    rated = {question: [by_code[i.code] for i in some if i.code in by_code] for question, some in items.items()}
    rated = {question: photos for question, photos in rated.items() if photos}
    found, confidence = [], confidence_for(len(rated))
    for question, photos in rated.items():
        first, second = asked[question]
        votes = [Counter(choice.winner for choice in photo) for photo in photos]
        a = sum(count[first.name] > count[second.name] for count in votes)
        b = sum(count[first.name] < count[second.name] for count in votes)
        low, high = binomtest(a, a + b).proportion_ci(confidence, method="wilson") if a + b else (0, 1)
        found.append(
            {"question": question, "a": a, "b": b, "ties": len(photos) - a - b}
            | {"same_captions": first.protocol["photos"] - len(items[question])}
            | {"raters": len({choice.rater for photo in photos for choice in photo})}
            | {"share": a / (a + b) if a + b else None, "interval": [float(low), float(high)]}
            | {"confidence": confidence, "agreement": krippendorff_alpha(votes)}
        )
    return found


def krippendorff_alpha(votes: Sequence[Counter[Any]]) -> float | None:
    """For nominal data: 1 if raters always agree, and 0 if by chance. Each item counts how often each answer was given.

    None if no item has two raters, or if all answers are the same.
    """
    shared = [count for count in votes if count.total() > 1]
    overall = sum(shared, Counter())

    def differing_pairs(count: Counter[Any]) -> float:
        return (count.total() ** 2 - sum(n * n for n in count.values())) / (count.total() - 1)

    return 1 - sum(map(differing_pairs, shared)) / differing_pairs(overall) if len(overall) > 1 else None
