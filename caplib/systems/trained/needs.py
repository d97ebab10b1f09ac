"""The data that an experiment needs."""

from pathlib import Path

from caplib.config import Experiment
from caplib.data import Corpus
from caplib.data.corpora import DataFolder, corpus_spec
from caplib.data.examples import photos_of
from caplib.data.tasks import task_spec
from caplib.encoders.specs import MIRRORED


def tasks_of(experiment: Experiment) -> list[str]:
    """The classifiers that train for it."""
    return [*experiment.side_tasks, *(["people"] if experiment.fine_tuned else [])]


def downloads(experiment: Experiment, *, tasks: bool, vectors: bool) -> list[str]:
    """The names for `caplib fetch` of its corpus and, if asked, of its classifiers' pictures and its word vectors."""
    names = list(corpus_spec(experiment.corpus).downloads)
    if tasks:
        names += [task_spec(task).download for task in tasks_of(experiment)]
    if vectors and experiment.text.vectors.startswith("glove.6B"):
        names.append("glove")
    return names


def photos_to_encode(experiment: Experiment, corpus: Corpus, data: DataFolder) -> dict[str, list[Path]]:
    """By the suffix of their features' key."""
    side = [photo for task in experiment.side_tasks for split in data.task_photos(task) for photo in split.photos]
    mirrored = {MIRRORED: photos_of(corpus.train)} if experiment.training.mirror else {}
    return {"": photos_of(*corpus.splits.values()) + side, **mirrored}
