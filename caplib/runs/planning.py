"""From a study to its plan: the jobs that its systems still need."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from caplib.config import Experiment
from caplib.evaluation.metrics import custom_metrics
from caplib.runs.baselines import baselines_of_study
from caplib.runs.choosing import expected, models_of, open_trials
from caplib.runs.results import is_scored
from caplib.studies import Study
from caplib.systems.baselines import NearestPhoto
from caplib.systems.plan import Job, Plan
from caplib.systems.saved_captions import SavedCaptions, reusing_saved
from caplib.systems.system import CaptionSystem, TestData
from caplib.systems.trained.encoding import encoding_jobs
from caplib.systems.trained.model import TrainedModel
from caplib.workspace import Workspace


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
        test = TestData.of(corpus)
        systems: list[CaptionSystem] = [s for name, s in study.untrained.items() if names is None or name in names]
        jobs += [job for system in systems for job in reusing_saved(system, test, workspace.outputs).jobs(test)]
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
