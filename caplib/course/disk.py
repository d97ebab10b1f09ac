"""The disk that a run needs, so that it does not fill up an hour in."""

import re
import shutil
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from caplib import store
from caplib.config import DINO, Experiment
from caplib.data import cifar
from caplib.data.examples import photos_of
from caplib.encoders.specs import View
from caplib.errors import CaplibError
from caplib.course import plan
from caplib.vectors import aravec
from caplib.workspace import Workspace

# For each encoder: the values in a photo's features, in its trunk's output and entering the new layers, and the
# weights of the convolutions that fine-tuning trains.
_SIZES = {
    "resnet18": (512, 14 * 14 * 256, 512, 8.4e6),
    "resnet50": (2048, 14 * 14 * 1024, 2048, 15e6),
    "vgg16": (4096, 28 * 28 * 512, 7 * 7 * 512, 11.8e6),
    DINO: (384, 0, 0, 0),
}
_OUTPUT, _SEED = 200e6, 50e6  # bytes: notebooks, figures and a checkpoint; one seed's models
_MAP_DEPTHS = {"resnet18": 512, "resnet50": 2048, "vgg16": 512, DINO: 384}


def needed(workspace: Workspace, needs: Collection[str]) -> float:
    """Bytes under `$CAPLIB_HOME` at the fullest moment of a run that starts from nothing."""
    total = _OUTPUT + _on_regions(workspace, needs) + _aravec(workspace, needs)
    if "encoder" not in needs:
        return total
    base, total = workspace.base, total + _SEED * len(workspace.seeds)
    plain, trunk, entering, convolutions = _SIZES[base.encoder]
    new = base.finetune.width
    if "flickr8k" in needs:
        total += 2 * plain * _photos(workspace, base, "flickr8k")
    if "coco" in needs:
        total += 2 * (plain + new) * _photos(workspace, base, "coco-all", "coco-people")
    if "cifar100" in needs:
        total += 2 * trunk * sum(len(cifar.people(workspace.data, split).photos) for split in ("train", "test"))
        total += 4 * 4 * (convolutions + (entering + new) * new)  # weights and momentum, in a checkpoint and the next
    return total


def check(workspace: Workspace, needs: Collection[str]) -> None:
    """What the encoder has already left on the disk counts as done."""
    home = store.home()
    home.mkdir(parents=True, exist_ok=True)
    keys = {View.of(experiment).key for experiment, _ in plan.on_regions(workspace, needs)}
    counted = {home / "features" / key for key in keys}
    if "encoder" in needs:
        folders = home.glob(f"*/{workspace.base.encoder}-*")
        counted |= {folder for folder in folders if not re.search("-(maps|tokens)", folder.name)}
    kept = (file for folder in counted for file in folder.glob("[!.]*"))
    done = sum(file.stat().st_size for file in kept if file.exists())
    if any(home.glob("vectors/aravec-*/matrix.npy")):  # should it be unpacked again after all, that checks for itself
        done += _aravec(workspace, needs)
    wanted = max(_OUTPUT, needed(workspace, needs) - done)
    if (free := shutil.disk_usage(home).free) < wanted:
        raise CaplibError(
            f"This run needs {wanted / 1e9:.1f} GB in {home}, and {free / 1e9:.1f} GB is free. Make room, or set "
            "CAPLIB_HOME to a folder on a larger disk."
        )


def _aravec(workspace: Workspace, needs: Collection[str]) -> int:
    named = workspace.base.vectors.aravec
    used = "arabic" in needs or ("vectors" in needs and workspace.base.text.vectors == "aravec")
    return aravec.scratch_bytes(Path(named).expanduser()) if named and used else 0


def _on_regions(workspace: Workspace, needs: Collection[str]) -> float:
    photos: dict[tuple[View, str], set[Path]] = defaultdict(set)
    planned = plan.on_regions(workspace, needs)
    for experiment, _ in planned:
        for suffix, some in workspace._photos(experiment).items():
            photos[View.of(experiment), suffix].update(some)
    values = sum(len(some) * (1 + view.side**2) * _MAP_DEPTHS[view.name] for (view, _), some in photos.items())
    return 2 * values + _SEED * sum(len(seeds) for _, seeds in planned)


def _photos(workspace: Workspace, base: Experiment, *corpora: str) -> int:
    sets = (some for name in corpora for some in workspace.corpus(replace(base, corpus=name)).splits.values())
    return len(set(photos_of(*sets)))
