"""Questions about photos, and pairs of a true and a false caption. A data folder may lack either file."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from caplib import store
from caplib.data.flickr8k import numbered_lines
from caplib.errors import CaplibError

__all__ = ["CaptionPair", "caption_pairs"]

_Entry = TypeVar("_Entry")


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


def caption_pairs(data: Path, most: int | None = None) -> list[CaptionPair]:
    """SugarCrepe's pairs, from questions/sugarcrepe.jsonl: all, or a draw of `most` of each kind. None if it is absent.

    >>> from caplib.data.demo import demo_data
    >>> caption_pairs(demo_data())
    []
    """
    pairs = _read(data, "sugarcrepe", lambda e: CaptionPair(data / e["image"], e["type"], e["true"], e["false"]))
    pairs.sort(key=lambda pair: store.fingerprint(pair.true, pair.false))  # the same draw on every machine
    kinds = sorted({pair.kind for pair in pairs})
    return [pair for kind in kinds for pair in [pair for pair in pairs if pair.kind == kind][:most]]


def _read(data: Path, name: str, entry_of: Callable[[Mapping[str, Any]], _Entry]) -> list[_Entry]:
    file, entries = data / "questions" / f"{name}.jsonl", []
    for number, line in numbered_lines(file) if file.is_file() else ():
        try:
            entries.append(entry_of(fields := json.loads(line)))
        except (KeyError, TypeError, ValueError) as error:
            raise CaplibError(f"{file}, line {number}: not as docs/data.md describes it ({error!r}).") from error
        if not (data / fields["image"]).is_file():
            raise CaplibError(f"{file}, line {number}: there is no photo at {data / fields['image']}.")
    return entries
