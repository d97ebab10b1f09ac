"""Scoring captions of the test set, and keeping the result with all that is needed to trust it."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import pandas as pd
from PIL import Image

from caplib import __version__, _provenance, store
from caplib.config import Experiment
from caplib.data import Corpus, Example
from caplib.data.examples import ImageId, references_of
from caplib.evaluation import meteor
from caplib.evaluation.diagnostics import diagnose
from caplib.evaluation.results import SCORES, kept_result, write_result
from caplib.evaluation.scoring import evaluate, score
from caplib.images import SIDE
from caplib.workspace import Workspace

Captioned = tuple[Mapping[ImageId, str], Sequence[Example]]


class _Run(Protocol):
    workspace: Workspace
    experiment: Experiment
    corpus: Corpus
    seed: int

    @property
    def _origin(self) -> dict[str, str]: ...


def record(
    run: _Run,
    name: str,
    inputs: object,
    make: Callable[[], Captioned],
    facts: Mapping[str, Any],
    *,
    history: pd.DataFrame | None = None,
    keep_captions: bool = True,
) -> dict[str, Any]:
    """Write results/<name>/seed<N> unless it is there for the same `inputs` and test set. Gives its scores.json."""
    test = [(e.id, store.digest(e.photo), e.captions, sorted(e.objects or ())) for e in run.corpus.test]
    fingerprint = store.fingerprint(inputs, test)
    folder = run.workspace.results / name / f"seed{run.seed}"
    origin = {
        "fingerprint": fingerprint,
        "captions_files": [_described(file, run.workspace.data) for file in run.corpus.files],
        "started_from": run._origin or None,
    }
    kept = kept_result(folder)
    current = all(kept.get(key) == value for key, value in origin.items())
    if not current or (kept["METEOR"] is None and meteor.available()):
        captions, examples = make()
        cleaning, lang = run.experiment.text.cleaning, run.experiment.lang
        with Image.open(examples[0].photo) as photo:
            reduced = run.workspace.profile != "demo" and photo.size == (SIDE, SIDE)
        facts = {
            **facts,
            "diagnostics": diagnose(captions, examples, run.corpus.train, cleaning, lang),
            "seed": run.seed,
            "profile": run.workspace.profile,
            "reduced_photos": reduced,
            "settings": run.experiment,
            **origin,
            "version": __version__,
            "commit": _provenance.commit(),
            "hardware": _provenance.hardware(),
            "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        }
        scores = evaluate(captions, references_of(examples), lang=lang, cleaning=cleaning)
        if lang == "ar":  # published figures differ in whether they fold
            facts["unfolded"] = score(captions, references_of(examples), lang=lang, cleaning="unfolded", meteor=False)
        write_result(folder, scores, facts, captions if keep_captions else None, history)
    return store.read_manifest(folder / SCORES)


def _described(file: Path, data: Path) -> dict[str, str]:
    """A file's name, from the data folder if it lies there, and a digest of its bytes."""
    name = file.relative_to(data) if file.is_relative_to(data) else file
    files = sorted(file.rglob("[!.]*.txt")) if file.is_dir() else []
    return {
        "name": name.as_posix(),
        "digest": store.fingerprint([*map(store.digest, files)]) if files else store.digest(file),
    }
