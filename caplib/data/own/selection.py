"""The fields that say which rows count: a split, a language or a rejection. Values decide as much as names."""

import functools
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from caplib.data.own.annotation import is_blank, key_of, split_named
from caplib.data.own.conversations import other_speakers
from caplib.data.own.fields import LANGUAGE, Header, Key, Row, is_named, label, leaf, plain, single, words_of
from caplib.errors import CaplibError, InputWarning, Option, Part, first_of
from caplib.text.languages import code_of, language

_TRUE, _FALSE = ("true", "1", "yes", "y", "x"), ("false", "0", "no", "n")
_REJECTED = (
    r"reject(ed)?|ignored?|skip(ped)?|discard(ed)?|cancell?ed|deleted?|removed?|excluded?|declined|denied|spam|invalid"
    r"|precanned"
)
_ACCEPTED = r"accept(ed)?|approved?|keep|included?"
_UNDECIDED = r"pending|submitted|completed?|done|draft|ok|valid"
_STATUS = {"answer", "status", "state", "decision", "verdict", "review", "reviews"}
_MAYBE_SPLIT = {"split", "set", "subset", "partition", "fold", "phase", "stage", "dataset", "usage", "mode"}
_SEVERAL = 30  # more different values than this are not splits or decisions


@dataclass(frozen=True)
class Selection:
    """For each field that was found, what each of its values means."""

    splits: dict[Key, dict[str, str]]
    rejections: dict[Key, set[str]]
    language: Key | None

    @property
    def keys(self) -> list[Key]:
        return [*self.splits, *self.rejections, *([] if self.language is None else [self.language])]

    def split_of(self, row: Row) -> str:
        """Fields that disagree give a name such as "test or train", which a command that needs the split refuses."""
        if not self.splits:
            return ""
        names = {meanings.get(_value(row, key), _value(row, key)) for key, meanings in self.splits.items()}
        return " or ".join(sorted(names - {""}))

    def rejects(self, row: Row) -> bool:
        return bool(self.rejections) and any(_value(row, key) in values for key, values in self.rejections.items())


def find_selection(header: Header, rows: Sequence[Row]) -> Selection:
    """`header` has the fields that hold neither the photo nor the caption."""
    splits, rejections = dict[Key, dict[str, str]](), dict[Key, set[str]]()
    for key, name in header.items():
        values = set(islice(_different_values(rows, key), _SEVERAL))
        if meanings := _split_meanings(leaf(name), values):
            splits[key] = meanings
        elif rejecting := _rejecting_values(leaf(name), values) or other_speakers(name, values):
            rejections[key] = rejecting
        elif is_named(leaf(name), "isvalid") and values <= {*_TRUE, *_FALSE}:
            # fastai marks the validation set so, and that is never the larger part of a file.
            if 2 * sum(_value(row, key) in _TRUE for row in rows) > len(rows):
                rejections[key] = set(_FALSE)
            else:
                splits[key] = dict.fromkeys(_TRUE, "validation") | dict.fromkeys(_FALSE, "")
    splits = {key: meanings for key, meanings in splits.items() if plain(header[key]) == "split"} or splits
    if len(splits) > 1:  # beside "is_test", a false "is_train" does not mean the test set
        splits = {key: meanings | dict.fromkeys(_FALSE, "") for key, meanings in splits.items()}
    languages = [key for key, name in header.items() if is_named(leaf(name), LANGUAGE)]
    return Selection(splits, rejections, next(iter(languages), None))


def in_language(header: Header, rows: Sequence[Row], key: Key, lang: str, source: object) -> list[bool]:
    """Whether each row is in the language, or names none. `lang` is "" where the caller does not know it."""
    values = list(_different_values(rows, key))
    wanted = {value for value in values if code_of(value) == lang}
    if not wanted and (len(values) > 1 or (lang and any(map(code_of, values)))):
        found = f"{source}: {label(header, key)} says that the captions are in {', '.join(values):.200}"
        if not lang:
            raise CaplibError(f"{found}. Keep the rows of one language.")
        if codes := [code for value in values if (code := code_of(value))]:
            advice: list[Part] = ["Choose the rows with ", Option("lang", codes[0]), ", or correct that field"]
        else:
            advice = ["Write the languages there as ISO 639-1 codes, such as en"]
        raise CaplibError(f"{found}, and the language is set to {language(lang).name}. ", *advice, ".")
    if wanted and (unknown := [value for value in values if not code_of(value)]):
        note = f"{source}: {first_of(unknown)} in {label(header, key)} is not a language that caplib knows. "
        warnings.warn(f"{note}Such rows are left out.", InputWarning, stacklevel=1)
    return [not wanted or _value(row, key) in wanted or not _value(row, key) for row in rows]


def is_rejection(name: str, value: object) -> bool:
    """Whether one key of a nested entry rejects that entry."""
    if isinstance(value, list | dict):
        review = value[-1] if isinstance(value, list) and value else value  # the latest one decides
        if not isinstance(review, dict) or name.lower() not in _STATUS:
            return False
        return any(is_rejection(str(key), inner) for key, inner in review.items())
    return _can_reject(name) and bool(_rejecting_values(name, {str(value).lower()}))


@functools.lru_cache(maxsize=1000)
def _can_reject(name: str) -> bool:
    return is_named(name, f"(is|was)?({_REJECTED}|{_ACCEPTED})") or bool(_STATUS.intersection(words_of(name)))


def _value(row: Row, key: Key) -> str:
    value = single(row.get(key))
    if isinstance(value, list) and all(item == value[0] for item in value):
        value = next(iter(value), None)
    if is_blank(value):
        return ""
    return unicodedata.normalize("NFKC", key_of(value)).lower().removesuffix(".0").removesuffix(".")


def _different_values(rows: Sequence[Row], key: Key) -> Iterator[str]:
    seen = {""}
    for row in rows:
        if (value := _value(row, key)) not in seen:
            seen.add(value)
            yield value


def _split_meanings(name: str, values: set[str]) -> dict[str, str]:
    """A value that names no known set stands for itself."""
    words, known = words_of(name), {value for value in values if split_named(value)}
    if values and values <= {*_TRUE, *_FALSE}:  # such as "is_test"
        marked = split_named("".join(word for word in words if word not in ("is", "in", "set", "split", "image")))
        if marked and plain(name) not in ("valid", "isvalid", "train"):  # a "train" may be in the photo
            return dict.fromkeys(_TRUE, marked) | dict.fromkeys(_FALSE, "test" if marked == "train" else "")
    is_called_split = is_named(name, ".*split(id|name|type)?") and len(values) < _SEVERAL
    by_name = is_called_split or (known and _MAYBE_SPLIT.intersection(words))
    by_values = known == values and len(set(map(split_named, known))) > 1
    if by_name or by_values:
        return {value: split_named(value) or value for value in values}
    return {}


def _rejecting_values(name: str, values: set[str]) -> set[str]:
    if is_named(name, rf"(is|was)?({_REJECTED})"):
        return values.intersection(_TRUE)
    if is_named(name, rf"(is|was)?({_ACCEPTED})|valid") and values <= {*_TRUE, *_FALSE}:
        return values.intersection(_FALSE)
    rejecting = {value for value in values if re.match(rf"({_REJECTED})\b", value)}
    decisions = all(re.fullmatch(f"{_REJECTED}|{_ACCEPTED}|{_UNDECIDED}", value) for value in values)
    if decisions or (_STATUS.intersection(words_of(name)) and len(values) < _SEVERAL):
        return rejecting
    return set()
