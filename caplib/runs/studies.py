"""Carrying out a study: training its seeds, and scoring them."""

from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from dataclasses import replace

import pandas as pd

from caplib import store
from caplib.config import Experiment, MergeConfig, SelfCriticalConfig
from caplib.data.folder import DataFolder
from caplib.errors import DivergedError
from caplib.evaluation.results import System, load_system
from caplib.runs.baselines import score_shuffled, score_without_model
from caplib.runs.choosing import choose, expected, is_finished, run_of
from caplib.runs.features import extract_features
from caplib.runs.run import Run
from caplib.runs.side_by_side import train_side_by_side
from caplib.runs.transfer import score_on
from caplib.runs.tuning import least_loss
from caplib.runs.untrained import score_untrained
from caplib.studies import Study, own
from caplib.studies.study import BASELINE
from caplib.training import reuse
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
    if study.data and workspace.profile == "demo":  # whose data folder has made-up word vectors
        workspace = copy(workspace)
        workspace.data_folder = DataFolder(store.data_home())
    experiments, corpus = study.select(workspace, names), study.corpus()
    unfinished = [each for name, each in experiments.items() if not is_finished(workspace, study, name)]
    extract_features(workspace, unfinished, corpus=corpus)
    shuffled = next(iter(experiments), None) if corpus and names is None else None
    _train_ahead(workspace, study, _untuned(workspace, study, [each.name for each in unfinished]))
    for name in experiments:
        experiment, _ = choose(workspace, study, name)
        _train_ahead(workspace, study, [experiment])
        other_tests = {f"{name}-{test.name}": test.examples(workspace, experiment) for test in study.other_tests}
        for seed in study.seeds(workspace, name):
            run = run_of(workspace, study, experiment, seed)
            run.score()
            if name == shuffled:
                score_shuffled(run)
            for result, examples in other_tests.items():
                score_on(run.recipe, workspace.outputs, result, examples)
    reuse.release()
    untrained = [name for name in study.untrained if names is None or name in names]
    if corpus:
        if names is None:
            score_without_model(Run(workspace, baseline_experiment(experiments.values()), corpus=corpus))
        for name in untrained:
            score_untrained(workspace.outputs, name, study.untrained[name], corpus)
    seeds = {name: study.seeds(workspace, name) for name in experiments if corpus}  # a file may have had more before
    return {name: load_system(workspace.results / name, seeds.get(name)) for name in (*experiments, *untrained)}


def _untuned(workspace: Workspace, study: Study, names: Iterable[str]) -> list[Experiment]:
    """Those whose models are known before any trial. A choice of search does not change the model."""
    controls = study.data.controls if study.data else {}
    untuned = [name for name in names if name not in controls and not study.tuning(workspace, name)]
    return [expected(workspace, study, name)[0] for name in untuned]


def _train_ahead(workspace: Workspace, study: Study, experiments: Iterable[Experiment]) -> None:
    merging = [each for each in experiments if type(each.decoder) is MergeConfig]
    runs = (run_of(workspace, study, each, seed) for each in merging for seed in study.seeds(workspace, each.name))
    train_side_by_side((run.recipe for run in runs), workspace.outputs)


def baseline_experiment(experiments: Iterable[Experiment]) -> Experiment:
    """The nearest photo is found by the features of the first experiment, or else of the default model."""
    default = own.experiment()
    first = next(iter(experiments), default)
    return replace(first, name=BASELINE, title="", training=default.training, search=default.search)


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
    _train_ahead(workspace, study, map(_cross_entropy_only, _untuned(workspace, study, experiments)))
    for name, experiment in experiments.items():
        candidates = list(tuning.candidates.values()) if (tuning := study.tuning(workspace, name)) else []
        for candidate in candidates:
            with suppress(DivergedError):  # choosing among them reports it
                least_loss(run_of(workspace, study, _cross_entropy_only(candidate)).recipe, workspace.outputs)
        if len(candidates) > 1 and not any(candidate.self_critical.epochs for candidate in candidates):
            experiment, _ = choose(workspace, study, name)
        _train_ahead(workspace, study, [_cross_entropy_only(experiment)])
        histories[name] = [
            run_of(workspace, study, _cross_entropy_only(experiment), s).history() for s in study.seeds(workspace, name)
        ]
    return histories


def _cross_entropy_only(experiment: Experiment) -> Experiment:
    return replace(experiment, self_critical=SelfCriticalConfig())
