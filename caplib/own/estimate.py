"""The time and the disk that a study still needs. Times are arithmetic over this computer's measured speed."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from caplib import store
from caplib.config import Experiment
from caplib.encoders import cache
from caplib.encoders.specs import View, cache_key, encoder_spec
from caplib.evaluation.results import SCORES
from caplib.folders.outputs import Outputs
from caplib.runs.choosing import expected, is_finished, open_trials, run_of
from caplib.runs.studies import baseline_experiment
from caplib.runs.untrained import must_caption
from caplib.studies import Study
from caplib.studies.study import BASELINE
from caplib.systems.trained.needs import photos_to_encode
from caplib.systems.trained.recipe import Recipe
from caplib.systems.trained.saved import is_trained, must_train
from caplib.versions.library import code_of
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
    corpus, outputs = study.data.corpus, workspace.outputs
    experiments = study.select(workspace)
    recipes, encoded = list[Recipe](), list[Experiment]()
    for name in experiments:
        if is_finished(workspace, study, name):
            continue
        options = expected(workspace, study, name)
        encoded += options
        if trials := open_trials(workspace, study, name):
            encoded += trials.tuning.candidates.values()
            recipes += [recipe for recipe in trials.recipes.values() if not is_trained(recipe, outputs)]
        for seed in study.seeds(workspace, name):
            possible = [run_of(workspace, study, option, seed).recipe for option in options]
            if all(must_train(recipe, outputs) for recipe in possible):  # only the chosen one trains
                recipes.append(possible[0])
    recipes = list({recipe.fingerprint: recipe for recipe in recipes}.values())
    if encoded or not _has_baselines(outputs):
        encoded.append(baseline_experiment(experiments.values()))

    absent: dict[str, tuple[Experiment, int]] = {}
    for experiment in encoded:
        for suffix, photos in photos_to_encode(experiment, corpus, workspace.data_folder).items():
            key = cache_key(View.of(experiment).key + suffix, experiment.precision)
            absent[key] = experiment, len(cache.missing(key, photos, any_code=True))
    operations = sum(map(_training, recipes))
    operations += sum(count * encoder_spec(each.encoder).architecture.operations for each, count in absent.values())
    for system in study.untrained.values():
        if isinstance(system.source, VisionLanguageModel) and must_caption(outputs, system, corpus):
            operations += _VISION_LANGUAGE * len(corpus.test)

    features = sum(2 * count * View.of(each).values for each, count in absent.values())
    needed = {store.home(): features + _MODEL * len(recipes) + _OTHER}
    needed[out] = _MODEL * len(experiments) + _SHOWN_PHOTO * len(corpus.test)
    for folder, size in needed.items():
        store.check_room(folder, size, "put --out or CAPLIB_HOME on a larger disk")
    seconds = operations / (_EFFICIENCY * _speed()) + _COMPILING * len(recipes) + _REPORTING
    return Estimate(
        len(recipes), max((count for _, count in absent.values()), default=0), seconds, sum(needed.values())
    )


def _has_baselines(outputs: Outputs) -> bool:
    """Whether today's code has scored the baseline that needs the photos' features."""
    assert outputs.saved is not None
    nearest = store.cached_manifest(outputs.saved.folder / "results" / f"{BASELINE}-nearest" / "seed0" / SCORES)
    return nearest.get("code", {}).get("score") == code_of("score")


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
