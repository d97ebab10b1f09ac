"""What the readers give: annotations, each one caption of one photo, and a line that tells the user what was read."""

import functools
import json
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

from caplib.data.own.fields import is_photo_file, single
from caplib.errors import CaplibError

MAX_CAPTION = 5_000  # characters
SPLITS = ("train", "validation", "test")
_SPLIT = re.compile(
    r"(?:(?P<train>train|training|restval)|(?P<validation>val|valid|validate|validation|dev)|(?P<test>test|testing))"
    r"[ _-]?(?:set|split|data|images|\d+)?"
)
_LETTER, _BRACKET = re.compile(r"[^\W_]"), re.compile("-[lr][rsc]b-")
HALF_A_PAIR = re.compile("[\ud800-\udfff]")  # what is left of an emoji that was cut in two; UTF-8 cannot store it
LOGGER = logging.getLogger(__name__)  # the command line prints its records; in Python they are silent by default
_LONGEST_EXAMPLE = 100
_NO_SPLIT = "without a split"


@dataclass(frozen=True, slots=True)
class Annotation:
    """`photo` is the file's name and `id` the photo's number; each stands in for the other where a file has one only.

    `number` counts in `unit`s, which are lines or a JSON file's entries. `split` is "" where the file gives none,
    and so is `group`, which is read only from a column that was asked for. A split that is none of `SPLITS` keeps
    the name that the file gives it.
    """

    photo: str
    id: str
    caption: str
    split: str
    unit: str
    number: int
    group: str = ""

    @property
    def place(self) -> str:
        return f"{self.unit} {self.number}"


@dataclass(frozen=True, slots=True)
class Rejected(Annotation):
    """A caption that its own file flags as rejected or canned."""


def key_of(image_id: object) -> str:
    """One spelling for an id, so that 42, 42.0 and "42" are the same photo."""
    if isinstance(image_id, float) and image_id.is_integer():
        image_id = int(image_id)
    key = str(image_id).strip()
    return key if key.isascii() else unicodedata.normalize("NFC", key.encode(errors="xmlcharrefreplace").decode())


@functools.lru_cache(maxsize=1000)
def split_named(name: str) -> str | None:
    """Which of `SPLITS` a name such as "Val" or "train2017" stands for."""
    found = _SPLIT.fullmatch(name.strip().lower())
    return found.lastgroup if found else None


def has_words(cleaned: str) -> bool:
    """Whether a cleaned caption holds a letter or a digit. Cleaning keeps signs such as "*", and "(" as "-lrb-"."""
    return bool(_LETTER.match(cleaned) or _LETTER.search(_BRACKET.sub("", cleaned)))


def is_blank(value: object) -> bool:
    """pandas writes NaN for a missing value, and only NaN differs from itself."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and value != value)


def make_annotation(
    source: object,
    unit: str,
    number: int,
    photo: object,
    caption: object,
    image_id: object = None,
    split: str = "",
    kind: type[Annotation] = Annotation,
    group: object = None,
) -> Annotation:
    """The caption keeps its line breaks, which `unwrap_all` needs to see."""
    given = [name for name in (single(photo), single(image_id)) if name is not None and not is_blank(name)]
    if not given or type(given[0]) not in (str, int, float) or type(given[-1]) not in (str, int, float):
        raise CaplibError(
            f"{source}, {unit} {number}: no photo is named. Write one file name or id there, or delete the {unit}."
        )
    name = key_of(given[0]).replace("\\", "/").removeprefix("./")
    if "://" in name and is_photo_file(address := name.partition("?")[0]):  # what follows is a size or a signature
        name = unquote(address.removeprefix("file://"))
    if not isinstance(caption, str):
        raise CaplibError(
            f'{source}, {unit} {number}: the caption of "{name}" is {caption!r:.60}. It must be text; '
            'write "" for none.'
        )
    caption = str(caption).replace("_x000D_", " ")  # how Excel stores a carriage return
    if not caption.isascii():
        caption = unicodedata.normalize("NFC", HALF_A_PAIR.sub(" ", caption))
    image_id = key_of(given[1]) if len(given) > 1 else name
    if group is None:
        return kind(name, image_id, caption, split, unit, number)
    if isinstance(group := single(group), list | dict):
        raise CaplibError(f'{source}, {unit} {number}: the group of "{name}" is {group!r:.60}. Give it one value.')
    group = "" if is_blank(group) else " ".join(key_of(group).split())
    return kind(name, image_id, caption, split, unit, number, group)


def check_length(source: object, annotation: Annotation) -> None:
    if len(annotation.caption) > MAX_CAPTION:
        raise CaplibError(
            f'{source}, {annotation.place}: the caption of "{annotation.photo}" has {len(annotation.caption):,} '
            f"characters, and the limit is {MAX_CAPTION:,}. Shorten it."
        )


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
