"""A model that caplib trained earlier, as it is in its folder or on the Hugging Face hub."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from caplib import store
from caplib.captioner import Captioner
from caplib.data import Corpus
from caplib.data.examples import ImageId, photos_of
from caplib.data.own.inspection import Inspection
from caplib.data.seen import SeenPhotos
from caplib.encoders import cache
from caplib.folders.lineage import seen_by
from caplib.folders.model import PRETRAINED, ModelFolder, named_model
from caplib.folders.study_file import Table
from caplib.systems.plan import Job
from caplib.systems.system import OutsideSystem, TestData
from caplib.text.languages import language
from caplib.versions.library import Code, code_of


def model_named_by(table: Table, key: str) -> ModelFolder:
    """The model that this key of a study file names."""
    given = table.get(key, str).strip()
    with table.blaming(key):
        return named_model(given if given in PRETRAINED else table.folder_or_hub_name(key), table.file.parent)


@dataclass(frozen=True)
class SavedModel(OutsideSystem):
    model: ModelFolder

    KEYS = ("model", "prompt")

    @classmethod
    def from_table(cls, title: str, table: Table) -> "SavedModel":
        if "prompt" in table:
            raise table.error("prompt", "Only a vision-language model takes a prompt. Leave it out.")
        return cls(title, model_named_by(table, "model"))

    def for_data(self, table: Table, corpus: Corpus, inspection: Inspection) -> "SavedModel":
        if self.model.lang != corpus.lang:
            written, wanted = language(self.model.lang).name, language(corpus.lang).name
            raise table.error("model", f"This model writes {written}, and the captions are in {wanted}.")
        return self

    def content(self) -> object:
        return self.model.digests

    def source(self) -> dict[str, Any]:
        return {"kind": "model", **self.model.described}

    def seen(self) -> SeenPhotos:
        return seen_by(self.model)

    def files(self) -> list[Path]:
        return [self.model.path / store.MANIFEST]

    def code(self) -> dict[str, Code]:
        return {"search": code_of("search")}

    def jobs(self, test: TestData) -> list[Job]:
        spec, key = self.model.encoder
        photos = len(cache.missing(key, photos_of(test.examples), any_code=True))
        encoding = Job("encode", key, None, operations=lambda: photos * spec.architecture.operations, photos=photos)
        return [Job("download", spec.key, spec.download), encoding] if photos else []

    def captions(self, test: TestData) -> dict[ImageId, str]:
        from caplib.encoders.loading import load_encoder  # it loads Keras, which reading a study file does not need

        (spec, key), photos = self.model.encoder, photos_of(test.examples)
        if cache.missing(key, photos):
            cache.extract([load_encoder(spec, key)], photos)
        captions = Captioner.load(self.model).caption_features(cache.Features(key, photos))
        return {example.id: caption for example, caption in zip(test.examples, captions, strict=True)}
