"""The encoder that an experiment asks for, and its features."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from caplib.training import distribution
from caplib.config import Experiment
from caplib.encoders import cache
from caplib.encoders.loading import load_encoder
from caplib.encoders.specs import View, cache_key
from caplib.training import finetune
from caplib.workspace import Workspace


def encoder_key(workspace: Workspace, experiment: Experiment) -> str:
    return (
        finetune.tuned_key(experiment, *workspace.task_photos("people"))
        if experiment.fine_tuned
        else View.of(experiment).key
    )


def fine_tune(workspace: Workspace, experiment: Experiment) -> dict[str, Any]:
    """Fine-tune the experiment's encoder unless that is done. Gives its "history", "classes" and "confusion"."""
    logs = workspace.folder / "tensorboard" / "fine-tuning"
    manifest = finetune.fine_tune(experiment, *workspace.task_photos("people"), logs)
    if distribution.leads():
        workspace.record("finetune", manifest)
    return manifest


def extract_features(workspace: Workspace, experiments: Iterable[Experiment]) -> None:
    """Cache the features that these experiments lack. Given together, they share the frozen layers' work."""
    keys: dict[tuple[str, str, str], dict[str, Experiment]] = defaultdict(dict)
    photos: dict[tuple[str, str, str], list[Path]] = defaultdict(list)
    for experiment in experiments:
        for suffix, needed in workspace._photos(experiment).items():
            key = encoder_key(workspace, experiment) + suffix
            if cache.missing(cache_key(key, experiment.precision), needed):
                keys[experiment.encoder, experiment.precision, suffix][key] = experiment
                photos[experiment.encoder, experiment.precision, suffix] += needed
    for (name, precision, suffix), wanted in keys.items():
        for experiment in wanted.values():
            if experiment.fine_tuned:
                fine_tune(workspace, experiment)
        cache.extract([load_encoder(name, key, precision) for key in wanted], photos[name, precision, suffix])
