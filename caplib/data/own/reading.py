"""What was read from a file, and the line that tells the user so."""

import json
import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from caplib.data.own.annotation import Annotation, Rejected

LOGGER = logging.getLogger(__name__)  # the command line prints its records; in Python they are silent by default
_LONGEST_EXAMPLE = 100
_NO_SPLIT = "without a split"


@dataclass(frozen=True)
class Reading:
    """`origins` says where each part came from, as in {"Caption": '"text"'}.

    `prompts` has what a model was asked, by the number of the line or entry, where the file gives that.
    """

    annotations: list[Annotation]
    origins: Mapping[str, str] = field(default_factory=dict)
    in_other_languages: int = 0
    prompts: Mapping[int, str] = field(default_factory=dict)


def announce(source: object, reading: Reading) -> None:
    """Log the counts, the fields that were used and one example."""
    if not reading.annotations or not LOGGER.isEnabledFor(logging.INFO):
        return
    kept = [each for each in reading.annotations if not isinstance(each, Rejected)]
    splits = {(each.photo, each.id): each.split for each in kept}
    captions = [each for each in kept if each.caption]
    text = f"read {source}: {counted(len(captions), 'caption')} of {counted(len(splits), 'photo')}"
    if any(splits.values()):
        sizes = Counter(splits.values()).most_common(6)
        text += f" ({', '.join(f'{size:,} {name or _NO_SPLIT}' for name, size in sizes)})"
    sentences = [text, *(f"{part}: {origin}" for part, origin in reading.origins.items())]
    if rejected := len(reading.annotations) - len(kept):
        sentences.append(f"Left out: {counted(rejected, 'rejected caption')}")
    if reading.in_other_languages:
        sentences.append(f"Left out: {counted(reading.in_other_languages, 'row')} in other languages")
    if captions:
        sentences.append(f"Example: {_quoted(captions[0].photo)}, {_quoted(captions[0].caption)}")
    LOGGER.info("%s", ". ".join(sentences))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _quoted(text: str) -> str:
    if len(text) > _LONGEST_EXAMPLE:
        text = f"{text[:_LONGEST_EXAMPLE]}..."
    return json.dumps(text, ensure_ascii=False)
