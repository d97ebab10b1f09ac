"""The time and the disk that a study still needs. Times are arithmetic over this computer's measured speed."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from caplib import store
from caplib.config import Experiment
from caplib.encoders import cache
from caplib.encoders.specs import View, cache_key, encoder_spec
from caplib.runs.recipe import Recipe
from caplib.runs.studies import baseline_experiment, run_of
from caplib.runs.untrained import is_scored
from caplib.studies import Study
from caplib.studies.needs import photos_to_encode
from caplib.vision_language import VisionLanguageModel
from caplib.workspace import Workspace

_EFFICIENCY = 0.5  # of a large matrix multiplication's speed, that encoding and training reach
_COMPILING, _REPORTING = 25, 40  # seconds: for each model, and for the baselines, the paper and the page
_VISION_LANGUAGE = 300e9  # operations for one photo, as SmolVLM-256M takes
_MODEL, _SHOWN_PHOTO, _OTHER = 25e6, 40e3, 100e6  # bytes


@dataclass(frozen=True)
class Estimate:
    models: int  # still to be trained
    photos: int  # still to be encoded
    seconds: float
    disk: float  # bytes

    def __str__(self) -> str:
        minutes = max(1, round(float(f"{self.seconds / 60:.2g}")))
        duration = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.0f} hours"
        return (
            f"Models to train: {self.models:,}. Photos to encode: {self.photos:,}. That takes roughly {duration} on "
            f"this computer's CPU, and {self.disk / 1e9:.1f} GB of disk."
        )


def prepare(workspace: Workspace, study: Study, out: Path) -> Estimate:
    """Refuse a study whose word vectors are absent, or that the disk has no room for. Downloads no weights."""
    assert study.data is not None
    corpus, controls, experiments = study.data.corpus, study.data.controls, study.select(workspace)
    recipes, encoded = list[Recipe](), [baseline_experiment(experiments.values())]
    for name, experiment in experiments.items():
        tuning = study.tuning(workspace, controls.get(name, name))
        candidates = [replace(each, name=name) for each in tuning.candidates.values()] if tuning else [experiment]
        encoded += candidates
        for seed in study.seeds(workspace, name):
            left = _unfinished([run_of(workspace, study, each, seed).recipe for each in candidates])
            if seed == 0 and name not in controls:
                recipes += left
            elif len(left) == len(candidates):  # only the chosen candidate trains, and it is not known yet
                recipes += left[:1]
    recipes = list({recipe.fingerprint: recipe for recipe in recipes}.values())

    absent: dict[str, tuple[Experiment, int]] = {}
    for experiment in encoded:
        for suffix, photos in photos_to_encode(experiment, corpus, workspace.data_folder).items():
            key = cache_key(View.of(experiment).key + suffix, experiment.precision)
            absent[key] = experiment, len(cache.missing(key, photos))
    operations = sum(map(_training, recipes))
    operations += sum(count * encoder_spec(each.encoder).architecture.operations for each, count in absent.values())
    for name, system in study.untrained.items():
        if isinstance(system.source, VisionLanguageModel) and not is_scored(workspace.outputs, name, system, corpus):
            operations += _VISION_LANGUAGE * len(corpus.test)

    features = sum(2 * count * View.of(each).values for each, count in absent.values())
    needed = {store.home(): features + _MODEL * len(recipes) + _OTHER}
    needed[out] = _MODEL * len(experiments) + _SHOWN_PHOTO * len(corpus.test)
    for folder, size in needed.items():
        store.check_room(folder, size, "put --out or CAPLIB_HOME on a larger disk")
    seconds = operations / (_EFFICIENCY * _speed()) + _COMPILING * len(recipes) + _REPORTING
    return Estimate(len(recipes), max(count for _, count in absent.values()), seconds, sum(needed.values()))


def _unfinished(recipes: list[Recipe]) -> list[Recipe]:
    return [recipe for recipe in recipes if not store.is_finished(recipe.folder, recipe.fingerprint)]


def _training(recipe: Recipe) -> float:
    """Operations: six for each weight that a token or a region passes through."""
    experiment, decoder = recipe.experiment, recipe.experiment.decoder
    captions = [caption for example in recipe.corpus.train for caption in example.captions]
    tokens = sum(len(recipe.words(caption)) + 2 for caption in captions)
    width = getattr(decoder, "width", 256)
    for_token = 10 * getattr(decoder, "layers", 2) * width**2 + len(recipe.vocabulary) * width
    seen = 1 - getattr(decoder, "region_dropout", 0)
    for_photo = seen * (View.of(experiment).values * width + decoder.side**2 * 4 * width**2)
    epochs = experiment.training.epochs + 3 * experiment.self_critical.epochs  # the latter also sample their captions
    return 6 * epochs * (tokens * for_token + len(captions) * for_photo)


def _speed() -> float:
    """Operations a second in a large matrix multiplication."""
    matrix, times = np.ones((1024, 1024), "float32"), []
    for _ in range(5):
        began = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - began)
    return 2 * len(matrix) ** 3 / min(times)
