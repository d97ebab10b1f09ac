"""A data folder, read at a profile's size. Each corpus in it is read once."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from caplib.data.corpora import corpus_spec
from caplib.data.demo import demo_data
from caplib.data.examples import Corpus, Labelled, SplitConfig
from caplib.data.tasks import task_spec
from caplib.data.union import with_less_of_flickr8k

_FLICKR8K_BOUNDS = {"small": (1000, 250)}  # photos for training and for validation


class DataFolder:
    """Without a `path` it is the demo's, whose scenes are drawn at first use."""

    def __init__(self, path: Path | None, profile: str = "") -> None:
        self.given, self._profile = path, profile
        self._corpora: dict[tuple[str, SplitConfig], Corpus] = {}
        self._tasks: dict[str, tuple[Labelled, Labelled]] = {}

    @cached_property
    def path(self) -> Path:
        return self.given or demo_data()

    def corpus(self, name: str, split: SplitConfig) -> Corpus:
        if (name, split) not in self._corpora:
            spec = corpus_spec(name)
            corpus = spec.read(self.path, split, spec.bounds.get(self._profile))
            if self._profile in _FLICKR8K_BOUNDS:
                corpus = with_less_of_flickr8k(corpus, *_FLICKR8K_BOUNDS[self._profile])
            self._corpora[name, split] = replace(corpus, lang=spec.lang)
        return self._corpora[name, split]

    def task_photos(self, task: str) -> tuple[Labelled, Labelled]:
        if task not in self._tasks:
            spec = task_spec(task)
            self._tasks[task] = spec.read(self.path, *spec.bounds.get(self._profile, (None, None)))
        return self._tasks[task]
