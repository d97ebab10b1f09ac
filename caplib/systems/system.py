"""What every kind of system does. One pipeline, in caplib/runs, plans, runs and scores them all."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from caplib import store
from caplib.data import Corpus, Example
from caplib.data.examples import ImageId
from caplib.data.own.inspection import Inspection
from caplib.data.seen import SeenPhotos
from caplib.folders.study_file import Table
from caplib.systems.plan import Job
from caplib.versions.library import Code

# The code that did each stage of some work. None where the work does not say.
CodeByStage = Mapping[str, Code | None]


@dataclass(frozen=True)
class TestData:
    """The photos that a system is scored on, and the corpus that it learned from or belongs to.

    `files` are where the references came from, if the photos are not the corpus's own test set.
    """

    __test__ = False  # pytest would take it for a test

    corpus: Corpus
    examples: Sequence[Example]
    files: Sequence[Path] = ()

    @classmethod
    def of(cls, corpus: Corpus) -> "TestData":
        return cls(corpus, corpus.test)

    @property
    def is_corpus_test(self) -> bool:
        return self.examples is self.corpus.test

    @property
    def photos(self) -> list[tuple[ImageId, str]]:
        """Each photo's id, and a digest of its bytes."""
        return [(example.id, store.digest(example.photo)) for example in self.examples]


@dataclass(frozen=True)
class Provenance:
    """Who made a system's captions: the code of each stage and, for a trained model, the record of its training."""

    code: CodeByStage
    training: Mapping[str, Any] = field(default_factory=dict)


class CaptionSystem(ABC):
    """Anything that gives each test photo a caption. A new kind needs the three abstract methods."""

    seed = 0
    cleaning = "standard"  # of its captions and their references, for scoring
    shares_captions = True  # False if its captions are people's, which are not ours to publish
    costly = True  # False if its captions are made anew whenever they are scored, even where a study has saved them

    @abstractmethod
    def key(self, test: TestData) -> str:
        """A fingerprint of all that its captions depend on, apart from caplib's code. Its title is not among that."""

    @abstractmethod
    def captions(self, test: TestData) -> dict[ImageId, str]:
        """Its caption of each photo."""

    @abstractmethod
    def describe(self, test: TestData) -> dict[str, Any]:
        """What its result says of it, with a "title" and the "fingerprint" that all its seeds share."""

    def code(self) -> dict[str, Code]:
        """The code that would make its captions now, by stage."""
        return {}

    def jobs(self, test: TestData) -> list[Job]:
        """The work that is still to be done before it can give its captions."""
        return []

    def provenance(self) -> Provenance:
        """Of the captions that `captions` gives."""
        return Provenance(self.code())

    def history(self) -> pd.DataFrame | None:
        """Its losses by epoch, if it is trained here."""
        return None

    def references(self, test: TestData) -> Sequence[Example]:
        """The examples that its captions are scored against."""
        return test.examples


@dataclass(frozen=True)
class OutsideSystem(CaptionSystem):
    """A system that a study file names, and that is scored as it is. List a new kind in kinds.py."""

    title: str

    #: The keys that it takes in a study file, beside "title". The first is the one that names it.
    KEYS: ClassVar[tuple[str, ...]]

    @classmethod
    def reads(cls, table: Table) -> bool:
        """Whether this table of a study file describes a system of this kind."""
        return cls.KEYS[0] in table

    @classmethod
    @abstractmethod
    def from_table(cls, title: str, table: Table) -> "OutsideSystem":
        """The system, before the study's photos are known."""

    def for_data(self, table: Table, corpus: Corpus, inspection: Inspection) -> "OutsideSystem":
        """The system, checked against the study's photos and language."""
        return self

    def runs(self) -> Sequence["OutsideSystem"]:
        """One for each seed."""
        return [self]

    def candidates(self) -> Mapping[str, "OutsideSystem"]:
        """The forms of it to choose from on the validation set, by label. Empty if there is no choice."""
        return {}

    @abstractmethod
    def content(self) -> object:
        """All that decides its caption of a photo, as JSON values."""

    @abstractmethod
    def source(self) -> dict[str, Any]:
        """What a paper says of it: its "kind", its "name" and, for a new kind, a sentence as its "description"."""

    def seen(self) -> SeenPhotos:
        """The photos that it is known to have learned from. The study keeps them out of its test set."""
        return SeenPhotos()

    def files(self) -> list[Path]:
        """Those that it reads, and that the study therefore must not replace."""
        return []

    def key(self, test: TestData) -> str:
        return store.fingerprint(self.content(), test.photos)

    def describe(self, test: TestData) -> dict[str, Any]:
        splits = (test.corpus.train, test.examples)
        data = [[(example.id, store.digest(example.photo), example.captions) for example in split] for split in splits]
        fingerprint = store.fingerprint(self.content(), data, test.corpus.lang)
        return {"title": self.title, "source": self.source(), "fingerprint": fingerprint, "trained": False}
