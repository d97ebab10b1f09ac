"""The encoder that an experiment asks for, and its features."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from caplib import host
from caplib.config import Experiment
from caplib.data import Corpus
from caplib.data.folder import DataFolder
from caplib.encoders import cache, finetuned
from caplib.encoders.loading import load_encoder
from caplib.encoders.specs import MIRRORED, View, cache_key, encoder_spec
from caplib.outputs import Outputs
from caplib.studies.needs import photos_to_encode
from caplib.training import jobs
from caplib.workspace import Workspace


def fine_tune(workspace: Workspace, experiment: Experiment) -> dict[str, Any]:
    """Fine-tune the experiment's encoder unless that is done. Gives its "history", "classes" and "confusion".

    >>> from caplib.studies import people
    >>> workspace = Workspace("demo")
    >>> model3 = people.models(workspace)["model3"]
    >>> len(fine_tune(workspace, model3)["classes"])
    5
    """
    return _fine_tune(experiment, workspace.data_folder, workspace.outputs)


def extract_features(workspace: Workspace, experiments: Iterable[Experiment], *, corpus: Corpus | None = None) -> None:
    """Cache the features that these experiments lack. Given together, they share the frozen layers' work.

    A `corpus` of your own takes the place of the experiments', as in `Run`.

    >>> from caplib.studies import people
    >>> workspace = Workspace("demo")
    >>> model3 = people.models(workspace)["model3"]
    >>> extract_features(workspace, [model3])
    >>> from caplib.runs import Run
    >>> Run(workspace, model3).features("test").shape
    (60, 1, 1, 512)
    """
    data = workspace.data_folder
    wanted = [(each, photos_to_encode(each, corpus or workspace.corpus(each), data)) for each in experiments]
    _extract(wanted, data, workspace.outputs)


def encoder_key(experiment: Experiment, data: DataFolder) -> str:
    if experiment.fine_tuned:
        return finetuned.tuned_key(experiment, *data.task_photos("people"))
    return View.of(experiment).key


def features_of(
    experiment: Experiment, photos: Sequence[Path], data: DataFolder, outputs: Outputs, *, mirrored: bool = False
) -> cache.Features:
    """From the cache, after encoding those that it lacks."""
    suffix = MIRRORED if mirrored else ""
    _extract([(experiment, {suffix: photos})], data, outputs)
    return cache.Features(cache_key(encoder_key(experiment, data) + suffix, experiment.precision), photos)


def _fine_tune(experiment: Experiment, data: DataFolder, outputs: Outputs) -> dict[str, Any]:
    manifest = finetuned.fine_tune(experiment, *data.task_photos("people"), outputs.logs / "fine-tuning")
    name = f"finetune-{encoder_spec(experiment.encoder).prefix}"
    jobs.write_once(lambda: outputs.write_facts(name, manifest))
    return manifest


def _extract(
    wanted: Iterable[tuple[Experiment, Mapping[str, Sequence[Path]]]], data: DataFolder, outputs: Outputs
) -> None:
    """Each experiment comes with its photos, by the suffix of their features' key."""
    keys: dict[tuple[Any, str, str], dict[str, Experiment]] = defaultdict(dict)
    photos: dict[tuple[Any, str, str], list[Path]] = defaultdict(list)
    for experiment, by_suffix in wanted:
        for suffix, needed in by_suffix.items():
            key = encoder_key(experiment, data) + suffix
            if cache.missing(cache_key(key, experiment.precision), needed):
                keys[experiment.encoder, experiment.precision, suffix][key] = experiment
                photos[experiment.encoder, experiment.precision, suffix] += needed
    for (encoder, precision, suffix), experiments in keys.items():
        for experiment in experiments.values():
            if experiment.fine_tuned:
                _fine_tune(experiment, data, outputs)
        cache.extract(
            [load_encoder(encoder, key, precision) for key in experiments], photos[encoder, precision, suffix]
        )
        host.free_memory()


def cache_all(experiment: Experiment, corpus: Corpus, data: DataFolder, outputs: Outputs) -> None:
    """Encode in one pass every photo that an experiment will need."""
    _extract([(experiment, photos_to_encode(experiment, corpus, data))], data, outputs)
