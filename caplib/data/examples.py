"""What every reader returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from caplib import store
from caplib.errors import CaplibError, first_of

ImageId = int | str


@dataclass(frozen=True)
class Example:
    """A photo, its reference captions and, where the data set labels them, the kinds of object in it."""

    id: ImageId
    photo: Path
    captions: tuple[str, ...]
    objects: frozenset[str] | None = None

    @property
    def has_person(self) -> bool:
        return "person" in (self.objects or ())


@dataclass(frozen=True)
class Corpus:
    """Three sets of examples, and the files that their captions came from.

    Making one checks that the sets share no photo and that every photo is on disk.
    """

    train: tuple[Example, ...]
    validation: tuple[Example, ...]
    test: tuple[Example, ...]
    files: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        seen: set[ImageId] = set()
        for name, examples in self.splits.items():
            if shared := [example.id for example in examples if example.id in seen]:
                raise CaplibError(f"Photo {first_of(shared)} is in the {name} set and in another. Keep it in one.")
            seen.update(example.id for example in examples)
            if absent := [example.photo for example in examples if not example.photo.is_file()]:
                raise CaplibError(f"The {name} set needs the photo {first_of(absent)}. Unpack the photos again.")

    @property
    def splits(self) -> dict[str, tuple[Example, ...]]:
        return {"train": self.train, "validation": self.validation, "test": self.test}


@dataclass(frozen=True)
class Labelled:
    """Photos for a classifier, and each one's place in `classes`."""

    classes: tuple[str, ...]
    photos: tuple[Path, ...]
    labels: tuple[int, ...]

    @property
    def content(self) -> tuple[list[str], tuple[int, ...]]:
        """What a fingerprint takes of it."""
        return [store.digest(photo) for photo in self.photos], self.labels


def at_most(examples: Sequence[Example], count: int | None) -> list[Example]:
    """A draw that is the same on every machine, in the order given."""
    drawn = set(sorted((example.id for example in examples), key=store.fingerprint)[:count])
    return [example for example in examples if example.id in drawn]


def photos_of(*sets: Iterable[Example]) -> list[Path]:
    return [example.photo for examples in sets for example in examples]


def references_of(examples: Sequence[Example]) -> dict[ImageId, tuple[str, ...]]:
    return {example.id: example.captions for example in examples}


def person_share(examples: Sequence[Example]) -> float:
    return sum(example.has_person for example in examples) / len(examples)
