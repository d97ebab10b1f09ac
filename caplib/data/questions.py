"""Tests that ask about a photo: a question, or a true and a false caption. A data folder may lack them."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from caplib import store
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
    kinds = sorted({pair.kind for pair in pairs})
    return [pair for kind in kinds for pair in [pair for pair in pairs if pair.kind == kind][:most]]


def visual_questions(data: str | Path) -> list[Question]:
    """Those of questions/vqa.jsonl, in a random order that is the same on every machine. None if it is absent.

    >>> from caplib.data.demo import demo_data
    >>> visual_questions(demo_data())
    []
    """
    data = Path(data).expanduser()
    return sorted(_read(data, "vqa", _question), key=lambda each: store.fingerprint(each.text, each.answers))


def _question(photo: Path, line: dict[str, Any]) -> Question:
    if not isinstance(line["answers"], list) or not line["answers"]:
        raise ValueError('"answers" is not a list of answers')
    return Question(photo, line["answer_type"], line["question"], tuple(map(str, line["answers"])))


def _read(data: Path, name: str, make: Callable[[Path, dict[str, Any]], _Item]) -> list[_Item]:
    file, items = data / "questions" / f"{name}.jsonl", []
    for number, line in numbered_lines(file) if file.is_file() else ():
        try:
            fields = json.loads(line)
            item = make(data / fields["image"], fields)
        except (KeyError, TypeError, ValueError) as error:
            raise CaplibError(f"{file}, line {number}: not as docs/data.md describes it ({error!r}).") from error
        if not item.photo.is_file():
            raise CaplibError(f"{file}, line {number}: there is no photo at {item.photo}.")
        items.append(item)
    return items
