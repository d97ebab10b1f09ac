"""Flickr8k: its official split, and its experts' ratings of captions."""

import re
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from caplib import store
from caplib.data.examples import Corpus, Example
from caplib.errors import CaplibError, InputWarning, first_of

__all__ = ["PHOTOS", "corpus", "expert_ratings", "text_file"]

TEXT = Path("flickr8k", "Flickr8k_text")
#: The photos' folder within a data folder, as its publisher spells it.
PHOTOS = Path("flickr8k", "Flicker8k_Dataset")

# Flickr8k-CN puts a tag before the number: photo.jpg#enc#0.
_TOKEN_LINE = re.compile(r"(?P<photo>[^\t]+?)#(?P<index>(?:[A-Za-z]+#)?\d+)(?:\s(?P<caption>.*))?")
_SIGNS_OF_A_NAME = re.compile(r"\t|#|\.(?:jpe?g|png)|^\d+_?\w*$", re.IGNORECASE)


class BrokenLineWarning(InputWarning):
    """A caption goes on in the next line."""


@dataclass(frozen=True)
class Rating:
    """How well three experts thought a caption fits a photo, from 1 to 4, and the photo's references."""

    photo: str
    caption: str
    references: tuple[str, ...]
    grades: tuple[int, ...]


def read_tokens(path: Path) -> dict[str, dict[str, str]]:
    """A token file's captions, by photo and then by the number after the #."""
    captions: dict[str, dict[str, str]] = defaultdict(dict)
    for number, photo, index, caption in token_lines(path):
        if index in captions[photo]:
            raise CaplibError(f'{path}, line {number}: "{photo}#{index}" is there twice. Delete or renumber one.')
        captions[photo][index] = caption
    return dict(captions)


def token_lines(path: Path) -> list[tuple[int, str, str, str]]:
    """Each caption's line number, photo, number after the #, and text."""
    lines: list[tuple[int, str, str, str]] = []
    for number, line in numbered_lines(path):
        if found := _TOKEN_LINE.fullmatch(line.strip()):
            lines.append((number, found["photo"], found["index"], (found["caption"] or "").strip()))
            if "\t" in lines[-1][3]:
                raise CaplibError(f"{path}, line {number}: a second tab. Delete the third column, or make it a space.")
        elif lines and not _SIGNS_OF_A_NAME.search(line.strip()):
            # The published Arabic file has such a line.
            first, photo, index, caption = lines[-1]
            note = f"{path}, line {number}: names no photo; read as the rest of {photo}#{index}."
            warnings.warn(note, BrokenLineWarning, stacklevel=1)
            lines[-1] = first, photo, index, f"{caption} {line.strip()}"
        else:
            raise CaplibError(
                f'{path}, line {number}: wanted "photo.jpg#0", a tab and a caption. Fix or delete the line. '
                "A file in COCO's format needs a name that ends in .json."
            )
    return lines


def text_file(data: str | Path, name: str) -> Path:
    """The place of one of Flickr8k's text files, which must be there.

    >>> from caplib.data.demo import demo_data
    >>> text_file(demo_data(), "Flickr8k.token.txt").parent.name
    'Flickr8k_text'
    """
    data = Path(data).expanduser()
    if not (data / TEXT / name).is_file():
        raise CaplibError(f"{data} holds no Flickr8k captions named {TEXT / name}. See docs/data.md.")
    return data / TEXT / name


def corpus(data: str | Path, name: str = "Flickr8k.token.txt") -> Corpus:
    """The official 6,000, 1,000 and 1,000 photos, with the captions of one token file.

    >>> from caplib.data.demo import demo_data
    >>> len(corpus(demo_data()).train)
    240
    """
    data = Path(data).expanduser()
    tokens = text_file(data, name)
    captions = read_tokens(tokens)

    def split(name: str) -> tuple[Example, ...]:
        listing = data / TEXT / f"Flickr_8k.{name}Images.txt"
        photos = list(dict.fromkeys(line.strip() for _, line in numbered_lines(listing)))
        if absent := [photo for photo in photos if photo not in captions]:
            raise CaplibError(
                f"{listing} lists {first_of(absent)}, with no caption in {tokens.name}. Download both again."
            )
        return tuple(Example(photo, data / PHOTOS / photo, tuple(captions[photo].values())) for photo in photos)

    return Corpus(split("train"), split("dev"), split("test"), (tokens,))


def expert_ratings(data: str | Path) -> list[Rating]:
    """The rated captions, none if the file is absent.

    As in published work, a rating is left out if its caption is one of the photo's own: 5,664 of 5,822 remain.

    >>> from caplib.data.demo import demo_data
    >>> expert_ratings(demo_data())
    []
    """
    data = Path(data).expanduser()
    path = data / TEXT / "ExpertAnnotations.txt"
    if not path.is_file():
        return []
    captions = read_tokens(data / TEXT / "Flickr8k.token.txt")
    ratings = []
    for number, line in numbered_lines(path):
        try:
            photo, caption_id, first, second, third = line.split()
            source, _, index = caption_id.rpartition("#")
            caption = captions[source][index]
            references, grades = tuple(captions[photo].values()), (int(first), int(second), int(third))
            if caption not in references:
                ratings.append(Rating(photo, caption, references, grades))
        except (KeyError, ValueError) as error:
            raise CaplibError(
                f"{path}, line {number}: wanted a known photo, a known caption id and three ratings. Download it again."
            ) from error
    return ratings


def numbered_lines(path: Path) -> list[tuple[int, str]]:
    lines = [(number, line) for number, line in enumerate(store.read_text(path).split("\n"), 1) if line.strip()]
    if not lines:
        raise CaplibError(f"{path} is empty. Download it again.")
    return lines
