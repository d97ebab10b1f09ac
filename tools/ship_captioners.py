"""Rebuilds the captioners that come with the package: `python -m tools.ship_captioners DATA [NAME ...]`, in a checkout.

Each is the first seed of its experiment, with the settings and the search that validated best. Its weights are stored
in 16 bits, which halves their size. They are 32-bit again once they are loaded. Three seeds of each are scored.
"""

import io
import sys
from pathlib import Path

import h5py

from caplib import host, store
from caplib.evaluation.results import HISTORY
from caplib.folders.model import WEIGHTS, ModelFolder, pretrained_folder
from caplib.runs import Run, choose, run_study
from caplib.runs.transfer import count_invented, name_things, score_on_arabic_coco
from caplib.store.staging import Destination
from caplib.studies import captioners, modern
from caplib.workspace import Workspace

_EXPERIMENTS = {
    "en": (modern.STUDY, modern.BEST),
    "en-large": (captioners.STUDY, captioners.LARGE.name),
    "ar": (modern.STUDY, modern.ARABIC_BEST),
}
_COMPRESSED_FROM = 4096  # values. For a smaller array, compression costs more than it saves


def half_precision(weights: Path) -> bytes:
    """A copy of an HDF5 file, with its arrays in float16."""
    content = io.BytesIO()
    with h5py.File(weights, "r") as source, h5py.File(content, "w") as target:
        names: list[str] = []
        source.visit(names.append)
        for name in names:
            if not isinstance(source[name], h5py.Dataset):
                continue
            array = source[name][()].astype("float16")
            if array.size < _COMPRESSED_FROM:
                target[name] = array
            else:
                target.create_dataset(name, data=array, chunks=array.shape, shuffle=True, compression="gzip")
    return content.getvalue()


def ship(workspace: Workspace, captioner: str) -> None:
    study, experiment = _EXPERIMENTS[captioner]
    run_study(workspace, study, [experiment])
    chosen, _ = choose(workspace, study, experiment)
    if chosen.lang == "en":
        name_things(workspace, [chosen])
    else:
        score_on_arabic_coco(workspace, chosen, modern.ARABIC_ON_COCO)
        count_invented(workspace, chosen)
    source, target = Run(workspace, chosen).folder, pretrained_folder(captioner)
    ModelFolder(source)  # refuses a damaged model
    manifest = store.read_manifest(source / store.MANIFEST)
    names = [file.name for file in store.artefact_files(source) if file.name not in (HISTORY, store.CARD)]
    with Destination(target, exempt=lambda _: True).staged(last=[store.MANIFEST]) as stage:  # git has the old ones
        for name in names:
            content = half_precision(source / name) if name == WEIGHTS else (source / name).read_bytes()
            store.write_bytes(stage / name, content)
        manifest["digests"] = {name: store.digest(stage / name) for name in names}
        store.write_json(stage / store.MANIFEST, manifest | {"search": chosen.search})


if __name__ == "__main__":
    host.configure()
    mini = Workspace("mini", "".join(sys.argv[1:2]) or None, seeds=3)
    for name in sys.argv[2:] or _EXPERIMENTS:
        ship(mini, name)
