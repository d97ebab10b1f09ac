"""Carrying out a study: choosing its settings, training its seeds, and scoring them."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from caplib.config import Experiment, SelfCriticalConfig
from caplib.evaluation.results import System, load_system
from caplib.runs.features import extract_features
from caplib.runs.run import Run
from caplib.runs.transfer import score_on
from caplib.runs.tuning import tune
from caplib.studies import Study
from caplib.workspace import Workspace


def choose(workspace: Workspace, study: Study, name: str) -> tuple[Experiment, pd.DataFrame]:
    """An experiment with the settings that the study chooses for it on the validation set, and the trials.

    >>> from caplib.studies import arabic
    >>> chosen, trials = choose(Workspace("demo"), arabic.STUDY, "arabic-baseline")
    >>> chosen.name, len(trials)
    ('arabic-baseline', 6)
    """
    experiment = study.select(workspace, [name])[name]
    if (tuning := study.tuning(workspace, name)) is None:
        return experiment, pd.DataFrame()
    best, trials = tune(workspace, tuning.candidates, tuning.searches, tuning.by)
    return best if best.name == name else replace(experiment, search=best.search), trials


def run_study(workspace: Workspace, study: Study, names: Iterable[str] | None = None) -> dict[str, System]:
    """Train and score all the study's experiments, or those named, with all their seeds. Gives their results.

    >>> from caplib.studies import people
    >>> results = run_study(Workspace("demo"), people.STUDY, ["model3"])
    >>> results["model3"].title
    'Model 3'
    """
    experiments = study.select(workspace, names)
    extract_features(workspace, experiments.values())
    for name in experiments:
        experiment, _ = choose(workspace, study, name)
        other_tests = {f"{name}-{test.name}": test.examples(workspace, experiment) for test in study.other_tests}
        for seed in study.seeds(workspace, name):
            run = Run(workspace, experiment, seed)
            run.score()
            for result, examples in other_tests.items():
                score_on(run.recipe, workspace.outputs, result, examples)
    return {name: load_system(workspace.results / name) for name in experiments}


def train_study(
    workspace: Workspace, study: Study, names: Iterable[str] | None = None
) -> dict[str, list[pd.DataFrame]]:
    """Do the cross-entropy training of `run_study`, and score no test photo. Gives each seed's history.

    >>> from caplib.studies import people
    >>> (history,) = train_study(Workspace("demo"), people.STUDY, ["model3"])["model3"]
    >>> len(history)
    15
    """
    experiments, histories = study.select(workspace, names), {}
    extract_features(workspace, experiments.values())
    for name, experiment in experiments.items():
        candidates = list(tuning.candidates.values()) if (tuning := study.tuning(workspace, name)) else []
        for candidate in candidates:
            Run(workspace, _cross_entropy_only(candidate)).history()
        if len(candidates) > 1 and not any(candidate.self_critical.epochs for candidate in candidates):
            experiment, _ = choose(workspace, study, name)
        histories[name] = [
            Run(workspace, _cross_entropy_only(experiment), s).history() for s in study.seeds(workspace, name)
        ]
    return histories


def _cross_entropy_only(experiment: Experiment) -> Experiment:
    return replace(experiment, self_critical=SelfCriticalConfig())
