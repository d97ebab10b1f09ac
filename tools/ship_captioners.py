"""Rebuilds the captioners that come with the package: `python -m tools.ship_captioners DATA`, in a checkout.

Each is the first seed of its language's best experiment, with the search that validated best.
"""

import sys

from caplib import host, store
from caplib.evaluation.results import HISTORY
from caplib.folders.model import ModelFolder, pretrained_folder
from caplib.runs import Run, choose
from caplib.store.staging import Destination
from caplib.studies import modern
from caplib.workspace import Workspace


def ship(workspace: Workspace, name: str) -> None:
    chosen, _ = choose(workspace, modern.STUDY, name)
    source, target = Run(workspace, chosen).folder, pretrained_folder(chosen.lang)
    ModelFolder(source)  # refuses a damaged model
    manifest = store.read_manifest(source / store.MANIFEST)
    names = [file.name for file in store.artefact_files(source) if file.name != HISTORY]
    manifest["digests"] = {name: store.digest(source / name) for name in names}
    with Destination(target, exempt=lambda _: True).staged(last=[store.MANIFEST]) as stage:  # git has the old ones
        for name in names:
            store.write_bytes(stage / name, (source / name).read_bytes())
        store.write_json(stage / store.MANIFEST, manifest | {"search": chosen.search})


if __name__ == "__main__":
    host.configure()
    mini = Workspace("mini", "".join(sys.argv[1:2]) or None)
    ship(mini, modern.BEST)
    ship(mini, modern.ARABIC_BEST)
