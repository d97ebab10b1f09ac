"""Which form of each experiment a study runs: the candidate and the search that validate best."""

from dataclasses import replace
from typing import Any

import pandas as pd

from caplib import store
from caplib.config import Experiment
from caplib.runs.run import model_of_run
from caplib.runs.tuning import Trials
from caplib.studies import Study, own
from caplib.studies.study import Tuning
from caplib.systems.saved_captions import saved_versions
from caplib.systems.trained.model import TrainedModel
from caplib.versions.reuse import keeps
from caplib.workspace import Workspace


def choose(workspace: Workspace, study: Study, name: str) -> tuple[Experiment, pd.DataFrame]:
    """An experiment with the settings that the study chooses for it on the validation set, and the trials.

    >>> from caplib.studies import arabic
    >>> chosen, trials = choose(Workspace("demo"), arabic.STUDY, "arabic-baseline")
    >>> chosen.name, len(trials)
    ('arabic-baseline', 6)
    """
    trials = trials_of(workspace, study, name)
    if trials is None:
        return _untuned(workspace, study, name), pd.DataFrame()
    if earlier := _kept_from_earlier_release(workspace, study, trials):
        _bring_earlier_trials(workspace, earlier.name)
        return _as_experiment(workspace, study, name, earlier), pd.DataFrame()
    best, table = trials.choose()
    return _as_experiment(workspace, study, name, best), pd.DataFrame() if is_control(study, name) else table


def expected(workspace: Workspace, study: Study, name: str) -> list[Experiment]:
    """What `choose` is likely to give, without any work: the last choice, or else each of the candidates."""
    trials = trials_of(workspace, study, name)
    if trials is None:
        return [_untuned(workspace, study, name)]
    if earlier := _kept_from_earlier_release(workspace, study, trials):
        options = [earlier]
    elif record := trials.recorded() or trials.recorded(any_code=True):
        options = [trials.best_in(record)]
    else:
        options = list(trials.tuning.candidates.values())
    return [_as_experiment(workspace, study, name, option) for option in options]


def possible(workspace: Workspace, study: Study, name: str) -> list[Experiment]:
    """All that `choose` may give: each candidate with each search."""
    trials = open_trials(workspace, study, name)
    if trials is None:
        return expected(workspace, study, name)
    options = []
    for label, candidate in trials.tuning.candidates.items():
        options += [replace(candidate, search=search) for search in trials.tuning.searches_of(label)]
    return [_as_experiment(workspace, study, name, option) for option in options]


def open_trials(workspace: Workspace, study: Study, name: str) -> Trials | None:
    """The trials that `choose` has yet to carry out."""
    trials = trials_of(workspace, study, name)
    if trials is None or trials.recorded() or _kept_from_earlier_release(workspace, study, trials):
        return None
    return trials


def trials_of(workspace: Workspace, study: Study, name: str) -> Trials | None:
    """What an experiment chooses among. A control has the trials of its experiment."""
    name = _original(study, name)
    tuning = study.tuning(workspace, name)
    if study.data and name not in study.given_searches and not (tuning and tuning.searches):
        open_search = tuning or Tuning({"": study.select(workspace, [name])[name]})
        if all(map(own.has_default_search, open_search.candidates.values())):
            tuning = replace(open_search, searches=own.SEARCHES)
    return Trials.of(workspace, tuning, study.seeds(workspace, name)[0], **_given(study, name)) if tuning else None


def _untuned(workspace: Workspace, study: Study, name: str) -> Experiment:
    original = _original(study, name)
    return _as_experiment(workspace, study, name, study.select(workspace, [original])[original])


def is_control(study: Study, name: str) -> bool:
    return study.data is not None and name in study.data.controls


def _original(study: Study, name: str) -> str:
    return study.data.controls.get(name, name) if study.data else name


def _as_experiment(workspace: Workspace, study: Study, name: str, chosen: Experiment) -> Experiment:
    """A control differs from its experiment in the photos alone. Another's candidate gives only its search."""
    experiment = study.select(workspace, [name])[name]
    if is_control(study, name):
        return replace(chosen, name=name, title=experiment.title)
    return chosen if chosen.name == name else replace(experiment, search=chosen.search)


def _kept_from_earlier_release(workspace: Workspace, study: Study, trials: Trials) -> Experiment | None:
    """Earlier releases did not record what their trials depended on. With `--keep`, the one that they scored stays."""
    for candidate in trials.tuning.candidates.values() if keeps() else ():
        model = first_model_of(workspace, study, candidate)
        for saved in saved_versions(model, model.test, model.outputs):
            assert model.outputs.saved is not None
            is_preferred = saved.folder.parent in model.outputs.saved.preferred
            if saved.provenance().code["search"] is None and (is_preferred or not trials.recorded()):
                return candidate
    return None


def _bring_earlier_trials(workspace: Workspace, name: str) -> None:
    """The paper reads the table of trials from the run's results."""
    assert workspace.outputs.saved is not None
    file = workspace.outputs.metadata_file(f"tuning-{name}")
    file.unlink(missing_ok=True)
    for saved in workspace.outputs.saved.tunings():
        if saved.name == file.name and "fingerprint" not in store.cached_manifest(saved):
            store.write_bytes(file, saved.read_bytes())
            return


def models_of(workspace: Workspace, study: Study, experiment: Experiment) -> list[TrainedModel]:
    """Each seed of one of a study's experiments or candidates, on its photos and from its starting model."""
    given = _given(study, experiment.name)
    return [model_of_run(workspace, experiment, seed, **given) for seed in study.seeds(workspace, experiment.name)]


def first_model_of(workspace: Workspace, study: Study, experiment: Experiment) -> TrainedModel:
    """The first of `models_of`, which is the one that is shared and rated."""
    seed = study.seeds(workspace, experiment.name)[0]
    return model_of_run(workspace, experiment, seed, **_given(study, experiment.name))


def _given(study: Study, name: str) -> dict[str, Any]:
    return {"corpus": study.corpus(name), "start_from": study.starts[name].location if name in study.starts else None}
