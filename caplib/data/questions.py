"""Pairs of a true and a false caption of a photo. A data folder may lack them."""

import json
from dataclasses import dataclass
from pathlib import Path

from caplib import store
from caplib.data.flickr8k import numbered_lines
from caplib.errors import CaplibError

__all__ = ["CaptionPair", "caption_pairs"]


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
    pairs = _read(data)
    pairs.sort(key=lambda pair: store.fingerprint(pair.true, pair.false))  # the same draw on every machine
    kinds = sorted({pair.kind for pair in pairs})
    return [pair for kind in kinds for pair in [pair for pair in pairs if pair.kind == kind][:most]]


def _read(data: Path) -> list[CaptionPair]:
    file, pairs = data / "questions" / "sugarcrepe.jsonl", []
    for number, line in numbered_lines(file) if file.is_file() else ():
        try:
            fields = json.loads(line)
            pair = CaptionPair(data / fields["image"], fields["type"], fields["true"], fields["false"])
        except (KeyError, TypeError, ValueError) as error:
            raise CaplibError(f"{file}, line {number}: not as docs/data.md describes it ({error!r}).") from error
        if not pair.photo.is_file():
            raise CaplibError(f"{file}, line {number}: there is no photo at {pair.photo}.")
        pairs.append(pair)
    return pairs
