"""What every reader returns."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from caplib import store
from caplib.errors import CaplibError, InputWarning, first_of
from caplib.text.languages import language
from caplib.util.fields import Checked, number

__all__ = ["at_most", "references_of"]

ImageId = int | str


@dataclass(frozen=True, kw_only=True)
class SplitConfig(Checked):
    """Upper bounds on the photos of each COCO arm, and the seed of the draw.

    >>> SplitConfig(test=100).train
    35000
    """

    train: int = number(35_000, 2)
    validation: int = number(10_000, 2)
    test: int = number(5_000, 2)
    seed: int = number(0, 0)


@dataclass(frozen=True)
class Example:
    """A photo, its reference captions and, where the data set labels them, the kinds of object in it.

    >>> Example("dog", Path("dog.jpg"), ("a dog on a beach",)).has_person
    False
    """

    id: ImageId
    photo: Path
    captions: tuple[str, ...]
    objects: frozenset[str] | None = None

    def __post_init__(self) -> None:
        captions = (self.captions,) if isinstance(self.captions, str) else tuple(self.captions)
        vars(self).update(photo=self.photo if isinstance(self.photo, Path) else Path(self.photo), captions=captions)

    @property
    def has_person(self) -> bool:
        return "person" in (self.objects or ())


@dataclass(frozen=True)
class Corpus:
    """Three sets of examples, the files that their captions came from, and the captions' language.

    Making one checks that the sets share no photo and that every photo is on disk.

    >>> from caplib.data.samples import sample_photos
    >>> examples = [Example(name, photo, ("una foto",)) for name, photo in sample_photos().items()]
    >>> corpus = Corpus(examples[:2], examples[2:4], examples[4:], lang="es")
    >>> [example.id for example in corpus.test]
    ['coffee', 'rocket']
    """

    train: tuple[Example, ...]
    validation: tuple[Example, ...]
    test: tuple[Example, ...]
    files: tuple[Path, ...] = ()
    lang: str = "en"

    def __post_init__(self) -> None:
        language(self.lang)
        vars(self).update({name: tuple(examples) for name, examples in self.splits.items()})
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
    """A draw that is the same on every machine, in the order given.

    >>> examples = [Example(number, Path(f"{number}.jpg"), ("A dog.",)) for number in range(10)]
    >>> len(at_most(examples, 4)), at_most(examples, 4) == at_most(examples[::-1], 4)[::-1]
    (4, True)
    """
    drawn = set(sorted((example.id for example in examples), key=store.fingerprint)[:count])
    return [example for example in examples if example.id in drawn]


def photos_of(*sets: Iterable[Example]) -> list[Path]:
    return [example.photo for examples in sets for example in examples]


def references_of(examples: Sequence[Example]) -> dict[ImageId, tuple[str, ...]]:
    """Each photo's captions by its id, as `score` takes references.

    >>> references_of([Example(7, Path("dog.jpg"), ("a dog", "a puppy"))])
    {7: ('a dog', 'a puppy')}
    """
    return {example.id: example.captions for example in examples}


def note_smaller_set(name: str, wanted: int, found: int) -> None:
    """Say that the set "train", "validation" or "test" has fewer photos than the user asked for."""
    note = f"split.{name} is {wanted:,}, but the data has too few photos for that. The set has {found:,} photos."
    warnings.warn(note, InputWarning, stacklevel=1)


def person_share(examples: Sequence[Example]) -> float:
    return sum(example.has_person for example in examples) / len(examples)
