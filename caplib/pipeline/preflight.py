"""Checks that fail in seconds on what would otherwise fail an hour into a run."""

from collections.abc import Collection
from dataclasses import replace

from caplib.data import cifar
from caplib.encoders.weights import is_resnet, resnet_folder
from caplib.pipeline import disk
from caplib.vectors.glove import vectors_file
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
        vectors_file(workspace.data, base.text.vectors)
    disk.check(workspace, needs)
    if "encoder" in needs and is_resnet(base.encoder):  # VGG16 is fetched by Keras, in the first lesson that uses it
        resnet_folder(base.encoder)
