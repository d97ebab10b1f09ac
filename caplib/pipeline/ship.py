"""Rebuilds the captioners that come with the package: `python -m caplib.pipeline.ship DATA`, in a checkout.

Each is the first seed of its language's best experiment, with the search that validated best.
"""

import sys
from pathlib import Path

from caplib import store
from caplib.config import Experiment
from caplib.model_folder import WEIGHTS, WORDS, pretrained_folder
from caplib.runs import Run, tune
from caplib.studies import modern
from caplib.workspace import Workspace

__all__: list[str] = []


def ship(workspace: Workspace, experiment: Experiment, target: Path) -> None:
    chosen, _ = tune(workspace, {experiment.title: experiment}, modern.searches(workspace))
    source = Run(workspace, chosen).folder
    for name in (WEIGHTS, WORDS):
        store.write_bytes(target / name, (source / name).read_bytes())
    store.write_json(target / store.MANIFEST, store.read_manifest(source / store.MANIFEST) | {"search": chosen.search})


if __name__ == "__main__":
    mini = Workspace("mini", "".join(sys.argv[1:2]) or None)
    for best in (modern.ladder(mini)[modern.BEST], modern.arabic_best(mini)):
        ship(mini, best, pretrained_folder(best.lang))
