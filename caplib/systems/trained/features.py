"""The encoder that an experiment asks for, and its features."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from caplib import host
from caplib.config import Experiment
from caplib.data import Corpus
from caplib.data.corpora import DataFolder
from caplib.encoders import cache, finetuned
from caplib.encoders.loading import load_encoder
from caplib.encoders.specs import MIRRORED, View, cache_key, encoder_spec
from caplib.folders.outputs import Outputs
from caplib.systems.trained.needs import photos_to_encode
from caplib.training import jobs


class _Pass(NamedTuple):
    """Experiments that agree in these have the same frozen layers, which see each photo once for all of them."""

    encoder: Any
    precision: str
    suffix: str
    trained_blocks: int


def encoder_key(experiment: Experiment, data: DataFolder) -> str:
    if experiment.fine_tuned:
        return finetuned.tuned_key(experiment, *data.task_photos("people"))
    return View.of(experiment).key


def features_of(
    experiment: Experiment, photos: Sequence[Path], data: DataFolder, outputs: Outputs, *, mirrored: bool = False
) -> cache.Features:
    """From the cache, after encoding those that it lacks."""
    suffix = MIRRORED if mirrored else ""
    cache_features([(experiment, {suffix: photos})], data, outputs)
    return cache.Features(cache_key(encoder_key(experiment, data) + suffix, experiment.precision), photos)


def fine_tune_encoder(experiment: Experiment, data: DataFolder, outputs: Outputs) -> dict[str, Any]:
    manifest = finetuned.fine_tune(experiment, *data.task_photos("people"), outputs.logs / "fine-tuning")
    name = f"finetune-{encoder_spec(experiment.encoder).prefix}{'-best-epoch' if experiment.finetune.patience else ''}"
    jobs.write_once(lambda: outputs.write_metadata(name, manifest))
    return manifest


def cache_features(
    wanted: Iterable[tuple[Experiment, Mapping[str, Sequence[Path]]]], data: DataFolder, outputs: Outputs
) -> None:
    """Each experiment comes with its photos, by the suffix of their features' key."""
    keys: dict[_Pass, dict[str, Experiment]] = defaultdict(dict)
    photos: dict[_Pass, list[Path]] = defaultdict(list)
    for experiment, by_suffix in wanted:
        for suffix, needed in by_suffix.items():
            key = encoder_key(experiment, data) + suffix
            if cache.missing(cache_key(key, experiment.precision), needed):
                shared = _Pass(experiment.encoder, experiment.precision, suffix, experiment.training.encoder_layers)
                keys[shared][key] = experiment
                photos[shared] += needed
    for shared, experiments in keys.items():
        for experiment in experiments.values():
            if experiment.fine_tuned:
                fine_tune_encoder(experiment, data, outputs)
        cache.extract([load_encoder(shared.encoder, key, shared.precision) for key in experiments], photos[shared])
        host.free_memory()


def cache_all(experiment: Experiment, corpus: Corpus, data: DataFolder, outputs: Outputs) -> None:
    """Encode in one pass every photo that an experiment will need."""
    cache_features([(experiment, photos_to_encode(experiment, corpus, data))], data, outputs)
