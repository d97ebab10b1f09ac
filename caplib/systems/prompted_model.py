"""A pretrained vision-language model with a prompt if it takes one."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from caplib.data import Corpus
from caplib.data.examples import ImageId, photos_of
from caplib.data.own.inspection import Inspection
from caplib.folders.model import PRETRAINED
from caplib.folders.study_file import Table
from caplib.store.model_files import is_for_transformers
from caplib.systems.plan import Job
from caplib.systems.system import OutsideSystem, TestData
from caplib.text.languages import language
from caplib.versions.library import Code, code_of
from caplib.vision_language import VisionLanguageModel

_OPERATIONS = 300e9  # for one photo, as SmolVLM-256M takes
_MOST_PROMPTS = 20


@dataclass(frozen=True)
class PromptedModel(OutsideSystem):
    """With `others`, which are the same model with other prompts, the prompt is chosen on the validation set."""

    model: VisionLanguageModel
    others: tuple[VisionLanguageModel, ...] = ()

    KEYS = ("model", "prompt")

    @classmethod
    def reads(cls, table: Table) -> bool:
        if "model" not in table or table.get("model", str).strip() in PRETRAINED:
            return False
        name = table.folder_or_hub_name("model")
        with table.blaming("model"):
            return is_for_transformers(name)

    @classmethod
    def from_table(cls, title: str, table: Table) -> "PromptedModel":
        name = table.folder_or_hub_name("model")
        prompts = table.one_or_several("prompt", _MOST_PROMPTS) if "prompt" in table else []
        with table.blaming("model"):
            default = VisionLanguageModel(name)
        with table.blaming("prompt"):
            first, *others = [VisionLanguageModel(name, prompt) for prompt in prompts] or [default]
        return cls(title, first, tuple(others))

    def candidates(self) -> dict[str, "PromptedModel"]:
        models = (self.model, *self.others) if self.others else ()
        return {model.prompt: PromptedModel(self.title, model) for model in models}

    def for_data(self, table: Table, corpus: Corpus, inspection: Inspection) -> "PromptedModel":
        """A model that gets no prompt writes the language that it was trained on, which may be any."""
        if corpus.lang != "en" and "prompt" not in table and self.model.prompt:
            wanted = language(corpus.lang).name
            raise table.error("prompt", f"The default prompt gets English captions. Write one that asks for {wanted}.")
        return self

    def content(self) -> dict[str, Any]:
        return {"prompt": self.model.prompt, "max_tokens": self.model.max_tokens, "version": self.model.version}

    def source(self) -> dict[str, Any]:
        model = self.model
        return {"kind": "vision-language", "name": model.title, "prompt_role": model.prompt_role, **self.content()}

    def code(self) -> dict[str, Code]:
        return {"prompt": code_of("prompt")}

    def jobs(self, test: TestData) -> list[Job]:
        """The model keeps its answers on the disk. PyTorch would stay in memory, so it gets a process of its own."""
        key, photos = self.key(test), photos_of(test.examples)
        answering = partial(self.model.caption, photos)
        return [
            Job("download", self.model.version, self.model.download),
            Job("prompt", key, answering, operations=lambda: _OPERATIONS * len(photos), process=self.model.version),
        ]

    def captions(self, test: TestData) -> dict[ImageId, str]:
        answers = self.model.caption(photos_of(test.examples))
        return {example.id: answer for example, answer in zip(test.examples, answers, strict=True)}
