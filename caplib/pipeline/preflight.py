"""Checks that fail in seconds on what would otherwise fail an hour into a run."""

from collections.abc import Collection
from dataclasses import replace

from caplib import _pretrained
from caplib.data import cifar
from caplib.data.tasks import task_photos
from caplib.encoders.weights import is_resnet, resnet_folder
from caplib.pipeline import disk
from caplib.studies import arabic
from caplib.vectors.sources import source_of
from caplib.workspace import Workspace

__all__: list[str] = []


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
    rows = arabic.rows(workspace).values() if "arabic" in needs else ()
    for row in rows:
        workspace.corpus(row)
        if source_of(row, workspace.data).kind in ("bert", "elmo"):
            _pretrained.require(f"The row {row.title}, unless you pass --set vectors.{row.text.vectors}=,")
        for task in row.side_tasks if "side-tasks" in needs else ():
            task_photos(workspace.data, task)
    disk.check(workspace, needs)
    encoders = {row.encoder for row in rows if "maps" in needs} | ({base.encoder} if "encoder" in needs else set())
    for encoder in filter(is_resnet, encoders):  # VGG16 is fetched by Keras, in the first lesson that uses it
        resnet_folder(encoder)
