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
        subprocess.run([*host.child_command(__name__), file, out, *part], check=False)


def _parts(workspace: Workspace, study: Study) -> Iterator[tuple[str, ...]]:
    """A kind of work and a system's name, then for a trial its candidate. Each is found after the last is done."""
    from caplib.runs.choosing import choose, expected, is_finished, open_trials, run_of
    from caplib.runs.side_by_side import is_long
    from caplib.runs.untrained import must_caption

    assert study.data is not None
    outputs = workspace.outputs
    for name, system in study.untrained.items():
        if isinstance(system.source, VisionLanguageModel) and must_caption(outputs, system, study.data.corpus):
            yield "caption", name
    for name in study.select(workspace):
        if is_finished(workspace, study, name):
            continue
        seeds, options = study.seeds(workspace, name), expected(workspace, study, name)
        if any(is_long(run_of(workspace, study, options[0], seed).recipe, outputs) for seed in seeds):
            yield "encode", name
        trials = open_trials(workspace, study, name)
        if trials and len(trials.recipes) > 1:  # with one candidate, the model is known before the search is chosen
            yield from (("trial", name, label) for label, recipe in trials.recipes.items() if is_long(recipe, outputs))
            options = [choose(workspace, study, name)[0]]
        if any(is_long(run_of(workspace, study, options[0], seed).recipe, outputs) for seed in seeds):
            yield "seeds", name


def _work(file: str, out: str, kind: str, name: str, label: str = "") -> None:
    workspace, study = Workspace.for_output(out), read_study(file)
    if kind == "caption":
        model = study.untrained[name].source
        assert isinstance(model, VisionLanguageModel) and study.data is not None
        model.caption(photos_of(study.data.corpus.test))
        return
    from caplib.runs.choosing import choose, run_of, trials_of
    from caplib.runs.features import extract_features
    from caplib.runs.tuning import least_loss
    from caplib.systems.trained.saved import must_train

    if kind == "encode":
        extract_features(workspace, study.select(workspace, [name]).values(), corpus=study.corpus(name))
    elif kind == "trial" and (trials := trials_of(workspace, study, name)):
        least_loss(trials.recipes[label], workspace.outputs)
    else:
        chosen, _ = choose(workspace, study, name)
        for seed in study.seeds(workspace, name):
            run = run_of(workspace, study, chosen, seed)
            if must_train(run.recipe, workspace.outputs):
                run.train()


def main() -> None:
    warnings.simplefilter("ignore", InputWarning)  # the study's own process gives the notes
    with suppress(CaplibError, OSError, KeyboardInterrupt):
        _work(*sys.argv[1:])
