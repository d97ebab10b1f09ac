"""`caplib fetch core`: the data sets and the pretrained models that the core path needs."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download

from caplib import store
from caplib.course.lessons import find_lessons
from caplib.course.needs import holds, needs_on_real_data
from caplib.data.fetch.job import download_sets, is_done, size_and_terms
from caplib.data.fetch.sources import DATASETS
from caplib.encoders.specs import SHORT_NAMES, encoder_spec
from caplib.store.model_files import TOKENIZER, TOKENIZER_SETTINGS, WEIGHTS, HubFiles


@dataclass(frozen=True)
class _Model:
    """A pretrained model that a lesson loads by this `name`, and the `text_files` that it reads beside the weights."""

    name: str
    files: HubFiles
    text_files: tuple[str, ...]

    @classmethod
    def named(cls, name: str) -> "_Model":
        """This downloads nothing, unlike `encoder_spec`. Lessons give a full name only for a vision-language model."""
        if spec := SHORT_NAMES.get(name):
            assert isinstance(spec.source, HubFiles)
            return cls(name, spec.source, spec.text_files)
        repository, _, revision = name.partition("@")
        return cls(name, HubFiles(repository, revision or "main"), (TOKENIZER, TOKENIZER_SETTINGS))

    def is_cached(self) -> bool:
        return self.files.is_cached(*self.text_files)

    def megabytes(self) -> int | None:
        """The size of its files that are not cached yet, according to the hub. None if the hub does not answer."""
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # it reports each retry
        try:
            planned = [
                hf_hub_download(self.files.repository, name, revision=self.files.commit, dry_run=True)
                for name in (WEIGHTS, *self.text_files)
            ]
        except Exception:  # the hub client lets through errors of several HTTP libraries
            return None
        return math.ceil(sum(file.file_size or 0 for file in planned if file.will_download) / 1e6)

    def download(self) -> None:
        spec = encoder_spec(self.name)
        spec.download()
        for name in self.text_files:
            spec.files.find(name)


def fetch_core(others: Sequence[str], data: Path | None, log: Callable[[str], object], *, dry_run: bool) -> None:
    """Get the core lessons' data sets and pretrained models, and the data sets in `others`. All sizes come first."""
    data = (data or store.data_home()).expanduser().absolute()
    needs = needs_on_real_data([lesson for lesson in find_lessons() if lesson.core])
    names = [name for name in DATASETS if name in needs.downloads or name in others]
    present = [name for name in names if name not in others and holds(data, name)]
    missing = [name for name in names if name not in present]
    models = [_Model.named(name) for name in needs.encoder_names]

    for name in names:
        log(f"{name}: already in {data}." if name in present else size_and_terms(name))
    by_repository = {model.files.repository: model for model in models}  # a name may come with and without a commit
    model_sizes = [_announce(model, log) for model in by_repository.values()]
    archives = {each for name in missing for each in DATASETS[name].downloads if not is_done(each, data)}
    total = sum(archive.megabytes for archive in archives) + sum(filter(None, model_sizes))
    log(f"Total to download: {'at least' if None in model_sizes else 'about'} {total:,} MB.")
    if dry_run:
        log(f"Nothing was downloaded. Without --dry-run, the data sets go to {data}.")
        return

    download_sets(missing, data, log)
    for model in models:
        if not model.is_cached():
            model.download()
    log("This computer has the data sets and the pretrained models that the core path needs.")


def _announce(model: _Model, log: Callable[[str], object]) -> int | None:
    """Log a line about a model, and give the megabytes that are left to download."""
    if model.is_cached():
        log(f"{model.files}: already in the Hugging Face cache.")
        return 0
    megabytes = model.megabytes()
    size = "size unknown, because the hub does not answer" if megabytes is None else f"about {megabytes:,} MB"
    log(f"{model.files}: {size}. A pretrained model. Its licence is at huggingface.co/{model.files}")
    return megabytes
