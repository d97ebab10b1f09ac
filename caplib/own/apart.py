"""A study's heaviest work, each part in a process of its own.

TensorFlow never frees what XLA has compiled, about 0.5 GB for each model, and PyTorch stays loaded. A process that ends
gives it all back. Models and answers are kept on the disk, where `run_study` then finds them.
"""

import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from caplib import host
from caplib.data.examples import photos_of
from caplib.errors import CaplibError, InputWarning
from caplib.studies import Study, read_study
from caplib.vision_language import VisionLanguageModel
from caplib.workspace import Workspace


def work_apart(workspace: Workspace, study: Study, file: Path, out: Path) -> None:
    """A part that fails is left to `run_study`, which meets the same fault and reports it."""
    for part in _parts(workspace, study):
        subprocess.run(
            [sys.executable, "-P", "-c", f"from {__name__} import main; main()", file, out, *part], check=False
        )


def _parts(workspace: Workspace, study: Study) -> Iterator[tuple[str, ...]]:
    """A kind of work and a system's name, then for a trial its candidate. Each is found after the last is done."""
    from caplib.runs.side_by_side import is_long
    from caplib.runs.studies import choose, run_of
    from caplib.runs.untrained import is_scored

    assert study.data is not None
    for name, system in study.untrained.items():
        prompted = isinstance(system.source, VisionLanguageModel)
        if prompted and not is_scored(workspace.outputs, name, system, study.data.corpus):
            yield "caption", name
    for name, experiment in study.select(workspace).items():
        if is_long(run_of(workspace, study, experiment).recipe):
            yield "encode", name
        for label, candidate in (tuning.candidates if (tuning := study.tuning(workspace, name)) else {}).items():
            if is_long(run_of(workspace, study, candidate).recipe):
                yield "trial", name, label
        chosen, _ = choose(workspace, study, name)
        if any(is_long(run_of(workspace, study, chosen, seed).recipe) for seed in study.seeds(workspace, name)):
            yield "seeds", name


def _work(file: str, out: str, kind: str, name: str, label: str = "") -> None:
    workspace, study = Workspace.for_output(out), read_study(file)
    if kind == "caption":
        model = study.untrained[name].source
        assert isinstance(model, VisionLanguageModel) and study.data is not None
        model.caption(photos_of(study.data.corpus.test))
        return
    from caplib.runs.features import extract_features
    from caplib.runs.studies import choose, run_of
    from caplib.runs.tuning import least_loss

    if kind == "encode":
        extract_features(workspace, study.select(workspace, [name]).values(), corpus=study.corpus(name))
    elif kind == "trial" and (tuning := study.tuning(workspace, name)):
        least_loss(run_of(workspace, study, tuning.candidates[label]).recipe, workspace.outputs)
    else:
        chosen, _ = choose(workspace, study, name)
        for seed in study.seeds(workspace, name):
            run_of(workspace, study, chosen, seed).train()


def main() -> None:
    host.configure()
    warnings.simplefilter("ignore", InputWarning)  # the study's own process gives the notes
    with suppress(CaplibError, OSError, KeyboardInterrupt):
        _work(*sys.argv[1:])
