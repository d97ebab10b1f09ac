"""Optional test sets that ask about a photo: a question, a true and a false caption, or the name of its object."""

import csv
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from caplib import store
from caplib.data.examples import Example
from caplib.data.flickr8k import numbered_lines
from caplib.errors import CaplibError

__all__ = ["CaptionPair", "Question", "caption_pairs", "visual_questions"]


@dataclass(frozen=True)
class CaptionPair:
    """A photo's true caption, and a false one that differs from it in the way that `kind` names.

    >>> CaptionPair(Path("1.jpg"), "swap_obj", "a dog on a man", "a man on a dog").kind
    'swap_obj'
    """

    photo: Path
    kind: str
    true: str
    false: str

    def as_json(self) -> list[str]:
        return [store.digest(self.photo), self.kind, self.true, self.false]


@dataclass(frozen=True)
class Question:
    """A question about a photo, with the `answers` of several people. `kind` is "yes/no", "number" or "other".

    >>> Question(Path("1.jpg"), "number", "How many dogs?", ("2", "2", "3")).text
    'How many dogs?'
    """

    photo: Path
    kind: str
    text: str
    answers: tuple[str, ...]

    def as_json(self) -> list[str]:
        return [store.digest(self.photo), self.kind, self.text, *self.answers]


_Item = TypeVar("_Item", CaptionPair, Question)


def caption_pairs(data: str | Path, most: int | None = None) -> list[CaptionPair]:
    """SugarCrepe's pairs, from questions/sugarcrepe.jsonl: all, or a draw of `most` of each kind. None if it is absent.

    >>> from caplib.data.demo import demo_data
    >>> caption_pairs(demo_data())
    []
    """
    data = Path(data).expanduser()
    pairs = _read(data, "sugarcrepe", lambda photo, line: CaptionPair(photo, line["type"], line["true"], line["false"]))
    pairs.sort(key=lambda pair: store.fingerprint(pair.true, pair.false))  # the same draw on every machine
    drawn = []
    for kind in sorted({pair.kind for pair in pairs}):
        drawn += [pair for pair in pairs if pair.kind == kind][:most]
    return drawn


def visual_questions(data: str | Path) -> list[Question]:
    """Those of questions/vqa.jsonl, in a random order that is the same on every machine. None if it is absent.

    >>> from caplib.data.demo import demo_data
    >>> visual_questions(demo_data())
    []
    """
    data = Path(data).expanduser()
    return sorted(_read(data, "vqa", _question), key=lambda each: store.fingerprint(each.text, each.answers))


def labelled_objects(data: Path) -> list[Example]:
    """The photos that objects/labels.csv lists, each with its label as its one caption. None if it is absent."""
    file = data / "objects" / "labels.csv"
    if not file.is_file():
        return []
    examples = []
    rows = csv.DictReader(store.read_text(file).splitlines())
    for row in rows:
        name, label = ((row.get(column) or "").strip() for column in ("image", "label"))
        if not (name and label) or None in row:
            raise CaplibError(f'{file}, line {rows.line_num}: wanted two values under the header "image,label".')
        photo = file.parent / "images" / name
        if not photo.is_file():
            raise CaplibError(f"{file}, line {rows.line_num}: there is no photo at {photo}.")
        examples.append(Example(name, photo, (label,)))
    return examples


def _question(photo: Path, line: dict[str, Any]) -> Question:
    if not isinstance(line["answers"], list) or not line["answers"]:
        raise ValueError('"answers" is not a list of answers')
    return Question(photo, line["answer_type"], line["question"], tuple(map(str, line["answers"])))


def _read(data: Path, name: str, make: Callable[[Path, dict[str, Any]], _Item]) -> list[_Item]:
    file = data / "questions" / f"{name}.jsonl"
    if not file.is_file():
        return []
    items = []
    for number, line in numbered_lines(file):
        try:
            fields = json.loads(line)
            item = make(data / fields["image"], fields)
        except (KeyError, TypeError, ValueError) as error:
            raise CaplibError(f"{file}, line {number}: not as docs/data.md describes it ({error!r}).") from error
        if not item.photo.is_file():
            raise CaplibError(f"{file}, line {number}: there is no photo at {item.photo}.")
        items.append(item)
    return items
