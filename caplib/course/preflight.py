"""Checks that fail in seconds on what would otherwise fail an hour into a run."""

from caplib.course import disk
from caplib.course.plan import Plan
from caplib.encoders.specs import encoder_spec
from caplib.systems.trained.needs import tasks_of
from caplib.util import extras
from caplib.vectors import bert
from caplib.vectors.sources import source_of
from caplib.workspace import Workspace


def check(workspace: Workspace, plan: Plan) -> None:
    for experiment in (*plan.read, *plan.encoded):
        workspace.corpus(experiment)
    for task in {task for experiment in plan.encoded for task in tasks_of(experiment)}:
        workspace.task_photos(task)
    sources = {source_of(experiment, workspace.data): experiment for experiment in plan.read}
    for source, experiment in sources.items():
        if source.kind in ("bert", "elmo"):
            extras.require(f"The row {experiment.title}, unless you pass --set vectors.{source.kind}=,")
            extras.imported("torch")
    disk.check(workspace, plan)
    for encoder in dict.fromkeys([*(experiment.encoder for experiment in plan.encoded), *plan.encoders]):
        encoder_spec(encoder).download()
    for source in sources:
        if source.kind == "bert":
            bert.check(source.place)
