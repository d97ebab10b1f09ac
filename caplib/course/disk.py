"""The disk that a run needs, so that it does not fill up an hour in."""

from collections import defaultdict
from pathlib import Path

from caplib import store
from caplib.config import Experiment
from caplib.course.plan import Plan
from caplib.encoders.specs import View, cache_key, encoder_spec
from caplib.systems.trained.needs import photos_to_encode
from caplib.vectors import aravec
from caplib.workspace import Workspace

_OUTPUT, _MODEL = 200e6, 25e6  # bytes: notebooks, figures and a checkpoint; one model


def needed(workspace: Workspace, plan: Plan) -> float:
    """Bytes under `$CAPLIB_HOME` at the fullest moment of a run that starts from nothing."""
    models = _MODEL * sum(map(len, plan.trained.values()))
    tuned = {(e.encoder, e.finetune): e for e in plan.encoded if e.fine_tuned}.values()
    return (
        _OUTPUT + models + _features(workspace, plan) + sum(_fine_tuning(workspace, e) for e in tuned) + _aravec(plan)
    )


def check(workspace: Workspace, plan: Plan) -> None:
    """What the encoders have already left on the disk counts as done."""
    home = store.home()
    home.mkdir(parents=True, exist_ok=True)
    counted = {home / "features" / cache_key(View.of(each).key, each.precision) for each in plan.encoded}
    for experiment in (each for each in plan.encoded if each.fine_tuned):
        spec = encoder_spec(experiment.encoder)
        counted |= {*home.glob(f"*/{spec.prefix}-people-*"), *home.glob(f"features/{spec.key}-trunk*")}
    done = sum(file.stat().st_size for folder in counted for file in folder.glob("[!.]*") if file.exists())
    if any(home.glob("vectors/aravec-*/matrix.npy")):  # should it be unpacked again after all, that checks for itself
        done += _aravec(plan)
    wanted = max(_OUTPUT, needed(workspace, plan) - done)
    store.check_room(home, wanted, "set CAPLIB_HOME to a folder on a larger disk")


def _features(workspace: Workspace, plan: Plan) -> float:
    """Two bytes a value."""
    photos: dict[tuple[View, bool, str, int], set[Path]] = defaultdict(set)
    for experiment in plan.encoded:
        view = View.of(experiment)
        values = experiment.finetune.width if experiment.fine_tuned else view.values
        for suffix, some in photos_to_encode(experiment, workspace.corpus(experiment), workspace.data_folder).items():
            photos[view, experiment.fine_tuned, suffix, values].update(some)
    return 2 * sum(len(some) * values for (*_, values), some in photos.items())


def _fine_tuning(workspace: Workspace, experiment: Experiment) -> float:
    """The trunk's cached output, and the weights and their momentum in a checkpoint and the next."""
    sizes, new = encoder_spec(experiment.encoder).architecture.tuning, experiment.finetune.width
    pictures = sum(len(split.photos) for split in workspace.task_photos("people"))
    return 2 * sizes.trunk_values * pictures + 4 * 4 * (sizes.weights + (sizes.entering + new) * new)


def _aravec(plan: Plan) -> int:
    named = {each.vectors.aravec for each in plan.read if each.text.vectors == "aravec" and each.vectors.aravec}
    return sum(aravec.scratch_bytes(Path(name).expanduser()) for name in named)
