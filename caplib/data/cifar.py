"""CIFAR-100 as folders of pictures, one folder a class."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from caplib.data.examples import Labelled
from caplib.errors import CaplibError

PEOPLE = ("baby", "boy", "girl", "man", "woman")


def people(data: Path, split: str, most: int | None = None) -> Labelled:
    """The five classes of people from "train" or "test", with up to `most` pictures of each."""
    return _labelled({name: _pictures(data, split, name)[:most] for name in PEOPLE})


def objects(data: Path, split: str, most: int | None = None) -> Labelled:
    """Every class of the training folder, each cut to the size of the smallest, so that guessing favours none."""
    names = sorted(folder.name for folder in (data / "cifar100" / "train").glob("[!.]*/")) or PEOPLE
    found = {name: _pictures(data, split, name)[:most] for name in names}
    least = min(map(len, found.values()))
    return _labelled({name: some[:least] for name, some in found.items()})


def _pictures(data: Path, split: str, name: str) -> list[Path]:
    folder = data / "cifar100" / split / name
    if not (found := sorted(folder.glob("[!.]*.png"))):
        raise CaplibError(f"This run needs CIFAR-100 pictures as PNG files in {folder}. See docs/data.md.")
    return found


def _labelled(found: Mapping[str, Sequence[Path]]) -> Labelled:
    labels = tuple(label for label, some in enumerate(found.values()) for _ in some)
    return Labelled(tuple(found), tuple(photo for some in found.values() for photo in some), labels)
