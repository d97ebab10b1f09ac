"""The encoder that an experiment asks for, and its features."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from caplib.compute import spread
from caplib.config import AttentionConfig, Experiment
from caplib.data import cifar
from caplib.data.examples import Labelled, photos_of
from caplib.data.tasks import task_photos
from caplib.encoders import cache
from caplib.encoders.saved import load_encoder
from caplib.encoders.weights import cache_key, maps_key, plain_key
from caplib.training import finetune
from caplib.workspace import Workspace

__all__: list[str] = []


def encoder_key(workspace: Workspace, experiment: Experiment) -> str:
    if isinstance(experiment.decoder, AttentionConfig):
        return maps_key(experiment.encoder, experiment.decoder.side)
    if not experiment.fine_tuned:
        return plain_key(experiment.encoder)
    return finetune.tuned_key(experiment, *_people(workspace))


def fine_tune(workspace: Workspace, experiment: Experiment) -> dict[str, Any]:
    """Fine-tune the experiment's encoder unless that is done. Gives its "history", "classes" and "confusion"."""
    logs = workspace.folder / "tensorboard" / "fine-tuning"
    manifest = finetune.fine_tune(experiment, *_people(workspace), logs)
    if spread.leads():
        workspace.record("finetune", manifest)
    return manifest


def extract_features(workspace: Workspace, experiments: Iterable[Experiment]) -> None:
    """Cache the features that these experiments lack. Given together, they share the frozen layers' work."""
    keys: dict[tuple[str, str], dict[str, Experiment]] = defaultdict(dict)
    photos: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for experiment in experiments:
        key, needed = encoder_key(workspace, experiment), photos_of(*workspace.corpus(experiment).splits.values())
        for task in experiment.side_tasks:
            needed += [photo for split in task_photos(workspace.data, task) for photo in split.photos]
        if cache.missing(cache_key(key, experiment.precision), needed):
            keys[experiment.encoder, experiment.precision][key] = experiment
            photos[experiment.encoder, experiment.precision] += needed
    for (name, precision), wanted in keys.items():
        for experiment in wanted.values():
            if experiment.fine_tuned:
                fine_tune(workspace, experiment)
        cache.extract([load_encoder(name, key, precision) for key in wanted], photos[name, precision])


def _people(workspace: Workspace) -> tuple[Labelled, Labelled]:
    return cifar.people(workspace.data, "train"), cifar.people(workspace.data, "test")
