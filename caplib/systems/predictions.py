"""Someone else's captions, from a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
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


@dataclass(frozen=True)
class Predictions(OutsideSystem):
    file: Path
    by_photo: Mapping[ImageId, str] = field(default_factory=dict)

    costly = False
    KEYS = ("predictions", "photo_field", "caption_field")

    @classmethod
    def from_table(cls, title: str, table: Table) -> "Predictions":
        return cls(title, table.path("predictions"))

    def for_data(self, table: Table, corpus: Corpus, inspection: Inspection) -> "Predictions":
        """Captions of other photos than the test set's are left aside."""
        ids = ids_by_name(inspection, corpus)
        fields = Fields(table.get("photo_field", str, None), table.get("caption_field", str, None), corpus.lang)
        with table.blaming("predictions"):
            references = ReferenceSet.of(inspection.annotations, str(corpus.files[0]))
            by_key = references.pair(result_annotations(self.file, fields), str(self.file), skip_unknown=True)
            captions: dict[ImageId, str] = {}
            for key, caption in by_key.items():
                if (photo := references.annotations[key][0].photo) in ids:
                    captions.setdefault(ids[photo], caption)
            if absent := [example.id for example in corpus.test if example.id not in captions]:
                raise CaplibError(
                    f"{self.file} has no caption of the test photo {first_of(absent)}. All systems need the same test "
                    "set. To get its list, leave this system out and run the study with --check."
                )
            by_photo = {example.id: captions[example.id] for example in corpus.test}
            check_language(by_photo.values(), corpus.lang, self.file)
        return replace(self, by_photo=by_photo)

    def content(self) -> object:
        return list(self.by_photo.items())

    def source(self) -> dict[str, Any]:
        return {"kind": "predictions", "name": self.file.name}

    def files(self) -> list[Path]:
        return [self.file]

    def captions(self, test: TestData) -> dict[ImageId, str]:
        return {example.id: self.by_photo[example.id] for example in test.examples}
