"""Checks that fail in seconds on what would otherwise fail an hour into a run."""

from collections.abc import Collection
from dataclasses import replace

from caplib import _pretrained
from caplib.config import DINO
from caplib.data import cifar
from caplib.encoders.specs import hub_folder, is_on_hub
from caplib.course import disk, plan
from caplib.studies import arabic
from caplib.vectors import bert
from caplib.vectors.sources import source_of
from caplib.workspace import Workspace


def check(workspace: Workspace, needs: Collection[str]) -> None:
    base = workspace.base
    if "coco" in needs:
        workspace.corpus(base)
    if "flickr8k" in needs:
        workspace.corpus(replace(base, corpus="flickr8k"))
    if "cifar100" in needs:
        for split in ("train", "test"):
            cifar.people(workspace.data, split)
    if "vectors" in needs:
        source_of(base, workspace.data)
    planned = [experiment for experiment, _ in plan.on_regions(workspace, needs)]
    rows = [*planned, *(arabic.rows(workspace).values() if "arabic" in needs else ())]
    for row in rows:
        workspace.corpus(row)
        if source_of(row, workspace.data).kind in ("bert", "elmo"):
            _pretrained.require(f"The row {row.title}, unless you pass --set vectors.{row.text.vectors}=,")
            _pretrained.imported("torch")
    disk.check(workspace, needs)  # it lists every photo, the side tasks' too
    encoders = [base.encoder] * ("encoder" in needs) + [each.encoder for each in planned] + [DINO] * ("dino" in needs)
    for encoder in filter(
        is_on_hub, dict.fromkeys(encoders)
    ):  # VGG16 is fetched by Keras, in the first lesson that uses it
        hub_folder(encoder)
    for row in rows:
        if (source := source_of(row, workspace.data)).kind == "bert":
            bert.check(source.place)
