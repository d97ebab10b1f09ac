"""What lessons need, according to their metadata and their studies, and which of them this machine's data can serve."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from caplib import store
from caplib.config import Experiment
from caplib.course.lessons import Lesson
from caplib.data.fetch.sources import DATASETS
from caplib.encoders.specs import check_encoder, encoder_spec
from caplib.errors import CaplibError, Option, Part, Setting
from caplib.studies import STUDIES, Study
from caplib.systems.plan import MODEL_BYTES, Job, Plan
from caplib.systems.trained.encoding import encoding_jobs
from caplib.systems.trained.needs import downloads, tasks_of
from caplib.util import extras
from caplib.vectors import aravec, bert
from caplib.vectors.sources import source_of
from caplib.workspace import Workspace


@dataclass(frozen=True)
class Needs:
    """`trained` has each experiment's seeds. What is trained is also among those `read` and those `encoded`."""

    read: list[Experiment]
    encoded: list[Experiment]
    trained: dict[Experiment, range]
    encoders: list[str]
    other_data: list[str] = field(default_factory=list)

    @property
    def downloads(self) -> set[str]:
        """The data sets that it needs, by their names for `caplib fetch`."""
        for_reading = [downloads(each, tasks=False, vectors=True) for each in self.read]
        for_encoding = [downloads(each, tasks=True, vectors=False) for each in self.encoded]
        return {name for some in (*for_reading, *for_encoding, self.other_data) for name in some}

    @property
    def encoder_names(self) -> list[str]:
        """The names of the pretrained models that it loads."""
        return list(dict.fromkeys([*(str(experiment.encoder) for experiment in self.encoded), *self.encoders]))

    def plan(self, workspace: Workspace) -> Plan:
        """The lessons train their models themselves, so those jobs only count towards the disk."""
        corpora = [(experiment, workspace.corpus(experiment)) for experiment in self.encoded]
        jobs = encoding_jobs(corpora, workspace.data_folder, workspace.outputs)
        jobs += [Job("download", spec.key, spec.download) for spec in map(encoder_spec, self.encoder_names)]
        for number, seeds in enumerate(self.trained.values()):
            jobs += [Job("train", f"{number} {seed}", None, disk=MODEL_BYTES) for seed in seeds]
        if not any(store.home().glob("vectors/aravec-*/matrix.npy")):  # if it is unpacked after all, that checks too
            zips = {each.vectors.aravec for each in self.read if each.text.vectors == "aravec" and each.vectors.aravec}
            jobs += [Job("encode", name, None, disk=aravec.scratch_bytes(Path(name).expanduser())) for name in zips]
        return Plan(jobs)

    def check(self, workspace: Workspace) -> None:
        """Fail in seconds on what would otherwise fail an hour into a run, and download the encoders."""
        for experiment in (*self.read, *self.encoded):
            workspace.corpus(experiment)
        for experiment in self.encoded:
            check_encoder(experiment)
        for task in {task for experiment in self.encoded for task in tasks_of(experiment)}:
            workspace.task_photos(task)
        sources = {source_of(experiment, workspace.data): experiment for experiment in self.read}
        for source, experiment in sources.items():
            if source.kind in ("bert", "elmo"):
                extras.require(f"The row {experiment.title}", unless=Setting(f"vectors.{source.kind}", "", verb="pass"))
                extras.imported("torch")
        plan = self.plan(workspace)
        plan.check_room()
        for job in plan.of_kind("download"):
            assert job.run is not None
            job.run()
        for source in sources:
            if source.kind == "bert":
                bert.check(source.place)


def needs_of(workspace: Workspace, lessons: Sequence[Lesson]) -> Needs:
    read, encoded, trained = list[Experiment](), list[Experiment](), dict[Experiment, range]()
    for lesson in (lesson for lesson in lessons if lesson.experiments):
        study = STUDIES[lesson.experiments]
        read += study.select(workspace, names(study, workspace, lesson.reads)).values()
        encoded += study.select(workspace, names(study, workspace, lesson.encodes)).values()
        for experiment, seeds in study.plan(workspace, names(study, workspace, lesson.trains)).items():
            trained[experiment] = max(seeds, trained.get(experiment, seeds), key=len)
    encoders = [encoder for lesson in lessons for encoder in lesson.encoders]
    read, encoded = list(dict.fromkeys([*read, *trained])), list(dict.fromkeys([*encoded, *trained]))
    return Needs(read, encoded, trained, encoders, [name for lesson in lessons for name in lesson.data])


def needs_on_real_data(lessons: Sequence[Lesson]) -> Needs:
    """What they need with the `small` profile. This is known before there is a data folder."""
    with tempfile.TemporaryDirectory() as empty:
        return needs_of(Workspace("small", empty), lessons)


def names(study: Study, workspace: Workspace, patterns: Sequence[str]) -> list[str]:
    """The experiments that match. A pattern that matches none stays, for the study to refuse."""
    known = list(study.experiments(workspace))
    return [name for pattern in patterns for name in [n for n in known if fnmatchcase(n, pattern)] or [pattern]]


def holds(data: Path, name: str) -> bool:
    """Any COCO pool will do for the smallest."""
    others = {"coco-val2017": "coco/annotations/captions_*.json"}
    return DATASETS[name].is_in(data) or (name in others and any(data.glob(others[name])))


def runnable(workspace: Workspace, lessons: Sequence[Lesson]) -> tuple[list[Lesson], str]:
    """The lessons that have their data and their extra, and a message about the rest."""
    lacking = [lesson for lesson in lessons if lesson.extra and not extras.is_installed(lesson.extra)]
    if lacking and len(lacking) == len(lessons):
        extras.require(f"Lesson {lacking[0].number}", lacking[0].extra)
    kept, message = _with_data(workspace, [lesson for lesson in lessons if lesson not in lacking])
    notes = [f"Skipped: lesson {each.number} needs the {each.extra} extra. See docs/install.md." for each in lacking]
    return kept, "\n".join(filter(None, [message, *notes]))


def _with_data(workspace: Workspace, lessons: Sequence[Lesson]) -> tuple[list[Lesson], str]:
    """Only the profiles that run on whatever has been fetched skip any."""
    if workspace.profile not in ("small", "mini"):
        return list(lessons), ""
    wanted = {lesson: needs_of(workspace, [lesson]).downloads for lesson in lessons}
    lacking = {name for some in wanted.values() for name in some if not holds(workspace.data, name)}
    skipped = [lesson for lesson in lessons if lacking & wanted[lesson]]
    kept = [lesson for lesson in lessons if lesson not in skipped]
    if not skipped:
        return kept, ""
    numbers, cure = ", ".join(lesson.number for lesson in skipped), f"caplib fetch {' '.join(sorted(lacking))}"
    if not any(wanted[lesson] for lesson in kept):
        too_deep = (workspace.data / "annotations").is_dir()
        hint: list[Part] = [", or pass its parent as ", Option("data", str(workspace.data.parent))] if too_deep else []
        raise CaplibError(
            f"{workspace.data} lacks the data of lessons {numbers}. Run `{cure}` with this ", Option("data"), *hint, "."
        )
    return kept, f"Skipped for lack of data: lessons {numbers}. For those, run `{cure}` with this {Option('data')}."
