"""The part of a run that several machines share: features, fine-tuning and training. The leader does the rest."""

import os
from collections.abc import Sequence
from dataclasses import replace

from caplib.training import distribution
from caplib.config import DISTRIBUTE, SelfCriticalConfig
from caplib.course import plan
from caplib.course.lessons import Lesson
from caplib.runs import Run, extract_features, tune
from caplib.studies import flickr8k, people
from caplib.workspace import Workspace


def train_together(workspace: Workspace, lessons: Sequence[Lesson]) -> bool:
    """Make the features and models that the lessons need, then leave the others. Tells whether this process leads."""
    import jax

    needs = {(lesson.study, need) for lesson in lessons for need in lesson.needs}
    models = list(people.models(workspace).values())
    if ("people", "encoder") in needs:
        extract_features(workspace, models)
    trained = models if {("people", "encoder"), ("people", "vectors")} <= needs else []
    if ("modern", "flickr8k") in needs:
        trained = [*trained, tune(workspace, flickr8k.candidates(workspace), flickr8k.searches(workspace))[0]]
    for seed in workspace.seeds:
        for experiment in trained:
            Run(workspace, experiment, seed).history()
    for experiment, seeds in plan.on_regions(workspace, {need for _, need in needs}):
        for seed in seeds:  # the leader does self-critical training alone, in the lesson
            Run(workspace, replace(experiment, self_critical=SelfCriticalConfig()), seed).history()
    leads = distribution.leads()
    jax.distributed.shutdown()
    del os.environ[DISTRIBUTE]  # the notebooks run on the leader alone
    return leads
