"""The pipeline: from a study to the plan of the jobs that its systems still need, and from those to its scores."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace

import pandas as pd

from caplib import store
from caplib.config import Experiment, SelfCriticalConfig
from caplib.data.corpora import OWN, DataFolder
from caplib.evaluation.metrics import custom_metrics
from caplib.evaluation.results import System, load_system
from caplib.runs.baselines import baselines_of_study
from caplib.runs.choosing import choose, expected, is_control, models_of, open_trials
from caplib.runs.execute import run_jobs
from caplib.runs.features import extract_features
from caplib.runs.outside import chosen, outside_jobs
from caplib.runs.results import is_scored, score_system
from caplib.runs.run import say_which_are_reused, score_model
from caplib.runs.transfer import score_on
from caplib.studies import Study
from caplib.systems.baselines import NearestPhoto, ShuffledPhotos
from caplib.systems.plan import Job, Plan
from caplib.systems.saved_captions import SavedCaptions, reusing_saved
from caplib.systems.system import TestData
from caplib.systems.trained.encoding import encoding_jobs
from caplib.systems.trained.model import TrainedModel
from caplib.training import compiled
from caplib.workspace import Workspace


def run_study(workspace: Workspace, study: Study, names: Iterable[str] | None = None) -> dict[str, System]:
    """Train and score all the study's experiments, or those named, with all their seeds. Gives their results.

    A study on its own data also has its untrained systems scored, and in a whole run its baselines.

    >>> from caplib.studies import people
    >>> results = run_study(Workspace("demo"), people.STUDY, ["model3"])
    >>> results["model3"].title
    'Model 3'
    """
    names = None if names is None else list(names)
    if study.data:  # the results are not the profile's, and the demo's data folder has made-up word vectors
        workspace = copy(workspace)
        workspace.outputs = replace(workspace.outputs, profile=OWN)
        if workspace.profile == "demo":
            workspace.data_folder = DataFolder(store.data_home())
    plan = plan_study(workspace, study, names)
    settled = _chosen_already(workspace, study, names)
    say_which_are_reused(model for each in settled for model in models_of(workspace, study, each))
    seeds = carry_out(workspace, study, plan, names)
    systems = [*study.select(workspace, names), *(name for name in study.untrained if name in seeds)]
    # A study's file may have had more seeds before. A built-in study keeps those of earlier runs.
    return {name: load_system(workspace.results / name, seeds[name] if study.data else None) for name in systems}


def carry_out(
    workspace: Workspace, study: Study, plan: Plan, names: Sequence[str] | None = None, *, in_workers: bool = False
) -> dict[str, range]:
    """The pipeline: run the plan's jobs, choose the settings, and score every system. Gives each result's seeds."""
    outputs, corpus, results = workspace.outputs, study.corpus(), dict[str, range]()
    with_baselines = corpus is not None and names is None
    run_jobs(plan, in_workers=in_workers)
    for number, name in enumerate(study.select(workspace, names)):
        experiment, _ = choose(workspace, study, name)
        run_jobs(Plan(training_jobs(workspace, study, [experiment])), in_workers=in_workers)
        other_tests = {f"{name}-{test.name}": test.examples(workspace, experiment) for test in study.other_tests}
        results[name] = study.seeds(workspace, name)
        for model in models_of(workspace, study, experiment):
            score_model(outputs, model, study.metrics)
            for result, examples in other_tests.items():
                score_on(model, result, examples, metrics=study.metrics)
            if with_baselines and number == 0:
                shuffled = ShuffledPhotos(model, name)
                score_system(outputs, shuffled.name, shuffled, model.test, study.metrics)
                results[shuffled.name] = results[name]
    compiled.release()
    for baseline in baselines_of_study(workspace, study) if with_baselines else ():
        score_system(outputs, baseline.name, baseline, baseline.model.test, study.metrics)
        results[baseline.name] = range(1)
    for name, system in study.untrained.items():
        if corpus and (names is None or name in names):
            runs = chosen(name, system, corpus, outputs).runs()
            for run in runs:
                score_system(outputs, name, run, TestData.of(corpus), study.metrics)
            results[name] = range(len(runs))
    return results


def train_study(
    workspace: Workspace, study: Study, names: Iterable[str] | None = None
) -> dict[str, list[pd.DataFrame]]:
    """Do the cross-entropy training of `run_study`, and score no test photo. Gives each seed's history.

    >>> from caplib.studies import people
    >>> (history,) = train_study(Workspace("demo"), people.STUDY, ["model3"])["model3"]
    >>> len(history)
    22
    """
    experiments, histories = study.select(workspace, names), {}
    extract_features(workspace, experiments.values(), corpus=study.corpus())
    settled = map(_cross_entropy_only, _chosen_already(workspace, study, experiments))
    say_which_are_reused(model for each in settled for model in models_of(workspace, study, each))
    first = [model for name in experiments for model in _known_models(workspace, study, name)]
    run_jobs(Plan(job for model in first for job in model.jobs(model.test)))
    for name, experiment in experiments.items():
        candidates = list(tuning.candidates.values()) if (tuning := study.tuning(workspace, name)) else []
        if len(candidates) > 1 and not any(candidate.self_critical.epochs for candidate in candidates):
            experiment, _ = choose(workspace, study, name)
        experiment = _cross_entropy_only(experiment)
        run_jobs(Plan(training_jobs(workspace, study, [experiment])))
        histories[name] = [model.history() for model in models_of(workspace, study, experiment)]
    return histories


def _chosen_already(workspace: Workspace, study: Study, names: Iterable[str] | None) -> list[Experiment]:
    """The experiments whose settings do not wait for a choice on the validation set."""
    options = (expected(workspace, study, name) for name in study.select(workspace, names))
    return [some[0] for some in options if len(some) == 1]


def _known_models(workspace: Workspace, study: Study, name: str) -> list[TrainedModel]:
    """Those that can be trained before any setting is chosen: the trials, or else every seed."""
    if study.tuning(workspace, name) is None:
        if is_control(study, name):
            return []
        return models_of(workspace, study, _cross_entropy_only(study.select(workspace)[name]))
    trials = open_trials(workspace, study, name)
    candidates = trials.models.values() if trials else ()
    return [replace(model, recipe=model.recipe.before_self_critical) for model in candidates]


def _cross_entropy_only(experiment: Experiment) -> Experiment:
    return replace(experiment, self_critical=SelfCriticalConfig())


def plan_study(workspace: Workspace, study: Study, names: Sequence[str] | None = None) -> Plan:
    """For the named systems, or else for all of them and the baselines."""
    custom_metrics(study.metrics)  # refuses a faulty one now, and not after the training
    jobs, to_encode = list[Job](), list[TrainedModel]()
    for name in study.select(workspace, names):
        trials = open_trials(workspace, study, name)
        for candidate in trials.models.values() if trials else ():
            jobs += candidate.jobs(candidate.test)
            to_encode.append(candidate)
        options = expected(workspace, study, name)
        jobs += training_jobs(workspace, study, options)
        to_encode += _without_saved_captions(models_of(workspace, study, options[0]))[:1]
    if corpus := study.corpus():
        for name, system in study.untrained.items():
            if names is None or name in names:
                jobs += outside_jobs(name, system, corpus, workspace.outputs)
        if names is None:
            nearest = next(each for each in baselines_of_study(workspace, study) if isinstance(each, NearestPhoto))
            if not is_scored(workspace.outputs, nearest.name, nearest, nearest.model.test, study.metrics):
                to_encode.append(nearest.model)
    wanted = [(model.recipe.experiment, model.recipe.corpus) for model in to_encode]
    return Plan([*encoding_jobs(wanted, workspace.data_folder, workspace.outputs), *jobs])


def training_jobs(workspace: Workspace, study: Study, options: Sequence[Experiment]) -> list[Job]:
    """For the seeds of whichever of these experiments will be chosen."""
    jobs = []
    for models in zip(*(models_of(workspace, study, option) for option in options), strict=True):
        possible = [reusing_saved(model, model.test, workspace.outputs).jobs(model.test) for model in models]
        if all(possible):
            jobs += possible[0] if len(options) == 1 else [replace(job, run=None) for job in possible[0]]
    return jobs


def _without_saved_captions(models: Iterable[TrainedModel]) -> list[TrainedModel]:
    return [m for m in models if not isinstance(reusing_saved(m, m.test, m.outputs), SavedCaptions)]
