"""CIFAR-100 as folders of pictures, one folder a class."""

from dataclasses import dataclass
from pathlib import Path

from caplib.errors import CaplibError

__all__: list[str] = []

PEOPLE = ("baby", "boy", "girl", "man", "woman")


@dataclass(frozen=True)
class Labelled:
    """Photos, and each one's place in `classes`."""

    classes: tuple[str, ...]
    photos: tuple[Path, ...]
    labels: tuple[int, ...]


def people(data: Path, split: str) -> Labelled:
    """The five classes of people from "train" or "test"."""
    photos: list[Path] = []
    labels: list[int] = []
    for label, name in enumerate(PEOPLE):
        folder = data / "cifar100" / split / name
        found = sorted(folder.glob("[!.]*.png"))
        if not found:
            raise CaplibError(f"Fine-tuning needs CIFAR-100 pictures as PNG files in {folder}. See docs/data.md.")
        photos += found
        labels += [label] * len(found)
    return Labelled(PEOPLE, tuple(photos), tuple(labels))
