"""The baselines of an experiment, scored and kept as experiments of their own."""

from dataclasses import replace
from pathlib import Path

from caplib.config import Experiment
from caplib.data import Corpus
from caplib.evaluation.results import System, load_system
from caplib.folders.model import named_model
from caplib.runs.results import score_system
from caplib.runs.run import model_of_run, seeds_of
from caplib.studies import Study, own
from caplib.studies.study import BASELINE
from caplib.systems.baselines import Baseline, Rules, ShuffledPhotos, without_training
from caplib.systems.saved_model import SavedModel
from caplib.systems.system import TestData
from caplib.workspace import Workspace


def score_baselines(workspace: Workspace, experiment: Experiment, *, corpus: Corpus | None = None) -> None:
    """Write the results <name>-shuffled, -fixed, -nearest and -human, on the experiment's encoder and corpus.

    A `corpus` of your own takes the place of the experiment's, as in `Run`.

    >>> from caplib.studies import people
    >>> workspace = Workspace("demo")
    >>> model3 = people.models(workspace)["model3"]
    >>> score_baselines(workspace, model3)
    >>> (workspace.results / "model3-shuffled").is_dir()
    True
    """
    for shuffled in (ShuffledPhotos(model, experiment.name) for model in seeds_of(workspace, experiment, corpus)):
        score_system(workspace.outputs, shuffled.name, shuffled, shuffled.model.test)
    score_untrained_baselines(workspace, experiment, corpus)


def score_untrained_baselines(workspace: Workspace, experiment: Experiment, corpus: Corpus | None = None) -> None:
    for baseline in without_training(model_of_run(workspace, experiment, corpus=corpus)):
        score_system(workspace.outputs, baseline.name, baseline, baseline.model.test)


def baselines_of_study(workspace: Workspace, study: Study) -> list[Baseline]:
    """Those that need no training. The nearest photo is found by the first experiment's features, or the default's."""
    default = own.experiment()
    first = next(iter(study.select(workspace).values()), default)
    experiment = replace(first, name=BASELINE, title="", training=default.training, search=default.search)
    return without_training(model_of_run(workspace, experiment, corpus=study.corpus()))


def score_rules(workspace: Workspace, experiment: Experiment) -> None:
    """Write the result <name>-rules, for an experiment on COCO.

    >>> from caplib.studies import people
    >>> workspace = Workspace("demo")
    >>> model3 = people.models(workspace)["model3"]
    >>> score_rules(workspace, model3)
    >>> (workspace.results / "model3-rules").is_dir()
    True
    """
    rules = Rules(model_of_run(workspace, experiment), experiment.name)
    score_system(workspace.outputs, rules.name, rules, rules.model.test)


def score_saved(workspace: Workspace, experiment: Experiment, model: str | Path, name: str, title: str) -> System:
    """Score a saved model, as it is, on an experiment's test photos. Gives the result <experiment's name>-<name>.

    `model` is a model's folder, or one of caplib's captioners, such as "en". It uses its own encoder and search.

    >>> from caplib.studies import fine_tuning
    >>> workspace = Workspace("demo")
    >>> tuned = fine_tuning.models(workspace)["smolvlm-lora"]
    >>> score_saved(workspace, tuned, "en", "en", "caplib's en").protocol["photos"]
    4
    """
    result, test = f"{experiment.name}-{name}", TestData.of(workspace.corpus(experiment))
    score_system(workspace.outputs, result, SavedModel(title, named_model(model)), test)
    return load_system(workspace.results / result)
