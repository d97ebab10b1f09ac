"""Someone else's captions, from a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from caplib.data import Corpus
from caplib.data.examples import ImageId
from caplib.data.own.columns import Fields
from caplib.data.own.groups import ids_by_name
from caplib.data.own.inspection import Inspection
from caplib.errors import CaplibError, first_of
from caplib.evaluation.files import ReferenceSet, result_annotations
from caplib.folders.study_file import Table
from caplib.systems.system import OutsideSystem, TestData
from caplib.text.detection import check_language

_MOST_RUNS = 100


@dataclass(frozen=True)
class Predictions(OutsideSystem):
    """Several files are several runs of one system, and count as its seeds. This is the run of the file `seed`."""

    paths: Sequence[Path]
    by_photo: Sequence[Mapping[ImageId, str]] = ()
    seed: int = 0

    costly = False
    KEYS = ("predictions", "photo_field", "caption_field")

    @classmethod
    def from_table(cls, title: str, table: Table) -> "Predictions":
        given = table.one_or_several("predictions", _MOST_RUNS)
        return cls(title, [table.path("predictions", each) for each in given])

    def for_data(self, table: Table, corpus: Corpus, inspection: Inspection) -> "Predictions":
        """Captions of other photos than the test set's are left aside."""
        ids = ids_by_name(inspection, corpus)
        fields = Fields(table.get("photo_field", str, None), table.get("caption_field", str, None), corpus.lang)
        with table.blaming("predictions"):
            references = ReferenceSet.of(inspection.annotations, str(corpus.files[0]))
            runs = [_test_captions(file, fields, references, ids, corpus) for file in self.paths]
            for seed, captions in enumerate(runs):
                if (first := runs.index(captions)) < seed:
                    raise CaplibError(
                        f"{self.paths[seed]} has the same captions as {self.paths[first].name}, so it is no further "
                        "run. Leave it out."
                    )
        return replace(self, by_photo=runs)

    def runs(self) -> list["Predictions"]:
        return [replace(self, seed=seed) for seed in range(len(self.paths))]

    def content(self) -> object:
        return [pair for captions in self.by_photo for pair in captions.items()]

    def source(self) -> dict[str, Any]:
        return {"kind": "predictions", "name": ", ".join(file.name for file in self.paths)}

    def describe(self, test: TestData) -> dict[str, Any]:
        """An interval covers the variation between runs only for a system that counts as trained."""
        return super().describe(test) | {"trained": len(self.paths) > 1}

    def files(self) -> list[Path]:
        return list(self.paths)

    def captions(self, test: TestData) -> dict[ImageId, str]:
        return {example.id: self.by_photo[self.seed][example.id] for example in test.examples}


def _test_captions(
    file: Path, fields: Fields, references: ReferenceSet, ids: Mapping[str, ImageId], corpus: Corpus
) -> dict[ImageId, str]:
    captions: dict[ImageId, str] = {}
    for key, caption in references.pair(result_annotations(file, fields), str(file), skip_unknown=True).items():
        if (photo := references.annotations[key][0].photo) in ids:
            captions.setdefault(ids[photo], caption)
    if absent := [example.id for example in corpus.test if example.id not in captions]:
        raise CaplibError(
            f"{file} has no caption of the test photo {first_of(absent)}. All systems need the same test set. To get "
            "its list, leave this system out and run the study with --check."
        )
    by_photo = {example.id: captions[example.id] for example in corpus.test}
    check_language(by_photo.values(), corpus.lang, file)
    return by_photo
