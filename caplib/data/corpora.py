"""The built-in corpora, one record each, and the data folder from which they are read at a profile's size."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from caplib.data import arabic, coco, flickr8k, union
from caplib.data.examples import Corpus, Labelled, SplitConfig, note_smaller_set
from caplib.data.tasks import task_spec
from caplib.data.union import with_less_of_flickr8k
from caplib.errors import CaplibError, unknown

OWN = "own"

_SPLIT_SETTINGS = ("train", "validation", "test", "seed")
_FLICKR8K_BOUNDS = {"small": (1000, 250)}  # photos for training and for validation


@dataclass(frozen=True)
class CorpusSpec:
    """`read` takes the data folder, the settings of the split, and the profile's entry in `bounds` if it has one.

    `downloads` are its names for `caplib fetch`, and `split_settings` those of `SplitConfig` that it obeys. One
    that `is_subset` leaves out some of the photos that those settings ask for.
    """

    title: str
    lang: str
    read: Callable[[Path, SplitConfig, int | None], Corpus]
    downloads: tuple[str, ...] = ()
    split_settings: tuple[str, ...] = ()
    bounds: Mapping[str, int] = field(default_factory=dict)
    is_subset: bool = False


def _not_given(*_: object) -> Corpus:
    raise CaplibError("This experiment is on a corpus of your own. Pass it: Run(workspace, experiment, corpus=...).")


CORPORA = {
    "coco-all": CorpusSpec(
        "General set",
        "en",
        lambda data, split, _: coco.arms(data, split)["coco-all"],
        ("coco-val2017",),
        _SPLIT_SETTINGS,
    ),
    "coco-people": CorpusSpec(
        "People set",
        "en",
        lambda data, split, _: coco.arms(data, split)["coco-people"],
        ("coco-val2017",),
        _SPLIT_SETTINGS,
    ),
    "coco-all-people-only": CorpusSpec(
        "General set, people only",
        "en",
        lambda data, split, _: coco.people_of_general_set(data, split),
        ("coco-val2017",),
        _SPLIT_SETTINGS,
        is_subset=True,
    ),
    "flickr8k": CorpusSpec("Flickr8k", "en", lambda data, *_: flickr8k.corpus(data), ("flickr8k",)),
    "flickr8k-draw": CorpusSpec(
        "A part of Flickr8k",
        "en",
        lambda data, split, _: union.draw_of_flickr8k(data, split),
        ("flickr8k",),
        ("train", "validation", "test"),
    ),
    "flickr8k-coco": CorpusSpec(
        "Flickr8k and COCO",
        "en",
        lambda data, _, coco_photos: union.flickr8k_with_coco(data, coco_photos),
        ("flickr8k", "coco-val2017"),
        bounds={"small": 1000, "mini": 3500},
    ),
    "flickr8k-coco-more": CorpusSpec(
        "Flickr8k and more of COCO",
        "en",
        lambda data, _, coco_photos: union.flickr8k_with_more_coco(data, coco_photos),
        ("flickr8k", "coco-val2017"),
        bounds={"small": 1000, "mini": 3500},
    ),
    "coco-flickr8k-draw": CorpusSpec(
        "COCO and Flickr8k", "en", lambda data, *_: union.draw_of_both(data), ("flickr8k", "coco-val2017")
    ),
    "flickr8k-arabic": CorpusSpec(
        "Arabic Flickr8k", "ar", lambda data, *_: arabic.flickr8k_corpus(data), ("flickr8k", "flickr8k-arabic")
    ),
    "flickr8k-coco-arabic": CorpusSpec(
        "Flickr8k and COCO in Arabic",
        "ar",
        lambda data, *_: arabic.flickr8k_with_coco(data),
        ("flickr8k", "flickr8k-arabic"),
    ),
    "combined-arabic": CorpusSpec(
        "Three sets in Arabic",
        "ar",
        lambda data, split, _: arabic.combined_corpus(data, split.seed),
        ("flickr8k", "flickr8k-arabic", "flickr30k", "coco2014"),
        ("seed",),
    ),
    # It stands for any `Corpus` that a user brings, which knows its own language.
    OWN: CorpusSpec("Your own photos", "", _not_given, split_settings=_SPLIT_SETTINGS),
}


def corpus_spec(name: str) -> CorpusSpec:
    if name not in CORPORA:
        raise unknown("corpus", name, CORPORA)
    return CORPORA[name]


class DataFolder:
    """Without a `path` it is the demo's, whose scenes are drawn at first use.

    If the user's changed `settings` ask for more photos than a corpus has, it says so.
    """

    def __init__(self, path: Path | None, profile: str = "", settings: Mapping[str, Any] | None = None) -> None:
        self.given, self._profile = path, profile
        self._unchecked = dict(settings or {})
        self._corpora: dict[tuple[str, SplitConfig], Corpus] = {}
        self._tasks: dict[str, tuple[Labelled, Labelled]] = {}

    @cached_property
    def path(self) -> Path:
        from caplib.data.demo import demo_data

        return self.given or demo_data()

    def corpus(self, name: str, split: SplitConfig) -> Corpus:
        if (name, split) not in self._corpora:
            spec = corpus_spec(name)
            corpus = spec.read(self.path, split, spec.bounds.get(self._profile))
            if self._profile in _FLICKR8K_BOUNDS:
                corpus = with_less_of_flickr8k(corpus, *_FLICKR8K_BOUNDS[self._profile])
            self._corpora[name, split] = replace(corpus, lang=spec.lang)
            if not spec.is_subset:
                self._note_smaller_sets(corpus, spec, split)
        return self._corpora[name, split]

    def _note_smaller_sets(self, corpus: Corpus, spec: CorpusSpec, split: SplitConfig) -> None:
        for name, examples in corpus.splits.items():
            key, wanted = f"split.{name}", getattr(split, name)
            if name in spec.split_settings and self._unchecked.get(key) == wanted and len(examples) < wanted:
                del self._unchecked[key]  # one note is enough for all the corpora
                note_smaller_set(name, wanted, len(examples))

    def task_photos(self, task: str) -> tuple[Labelled, Labelled]:
        if task not in self._tasks:
            spec = task_spec(task)
            self._tasks[task] = spec.read(self.path, *spec.bounds.get(self._profile, (None, None)))
        return self._tasks[task]
