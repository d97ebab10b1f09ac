"""Scoring a system, and keeping its result with all that is needed to trust it. Every result is written here."""

import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from caplib import __version__, store
from caplib.data.demo.layouts import are_drawn
from caplib.data.examples import references_of
from caplib.evaluation.diagnostics import diagnose
from caplib.evaluation.metrics import Metric, custom_metrics, lacking, metrics_version
from caplib.evaluation.results import METRICS_VERSION, SCORES, copy_result, kept_result, write_result
from caplib.evaluation.scoring import evaluate, score
from caplib.folders.outputs import Outputs
from caplib.store import provenance
from caplib.systems.saved_captions import reusing_saved
from caplib.systems.system import CaptionSystem, TestData
from caplib.text.languages import language
from caplib.versions.library import code_of


def score_system(
    outputs: Outputs, name: str, system: CaptionSystem, test: TestData, metrics: Sequence[Metric] = ()
) -> dict[str, Any]:
    """Write results/<name>/seed<N>, unless it is there for the same system, photos and code. Gives its scores.json."""
    system = reusing_saved(system, test, outputs)
    identity = _identity(system, test, outputs.profile, metrics)
    folder = outputs.results / name / f"seed{system.seed}"
    if finished := _finished_result(outputs, folder, system.seed, identity):
        if finished != folder:
            copy_result(finished, folder)
        return store.read_manifest(folder / SCORES)

    captions, examples = system.captions(test), system.references(test)
    references, lang = references_of(examples), test.corpus.lang
    files = {example.id: example.photo for example in examples} if custom_metrics(metrics) else None
    scores = evaluate(captions, references, lang=lang, cleaning=system.cleaning, metrics=metrics, files=files)
    metadata = identity | {
        "diagnostics": diagnose(captions, examples, test.corpus.train, system.cleaning, lang),
        "version": __version__,
        "commit": provenance.commit(),
        "hardware": provenance.hardware(),
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    }
    if "unfolded" in language(lang).cleanings:  # published figures differ in whether they normalise Arabic spelling
        metadata["unfolded"] = score(captions, references, lang=lang, cleaning="unfolded", meteor=False)
    shared = captions if system.shares_captions else None
    history = system.history() if test.is_corpus_test else None
    write_result(folder, scores, metadata, shared, history, quiet=outputs.saved is not None)
    return store.read_manifest(folder / SCORES)


def is_scored(outputs: Outputs, name: str, system: CaptionSystem, test: TestData, metrics: Sequence[Metric]) -> bool:
    """Whether `score_system` would find its result finished. A model that is still to be trained is trained first."""
    identity = _identity(system, test, outputs.profile, metrics)
    return _finished_result(outputs, outputs.results / name / f"seed{system.seed}", system.seed, identity) is not None


def _identity(system: CaptionSystem, test: TestData, profile: str, metrics: Sequence[Metric]) -> dict[str, Any]:
    """The part of scores.json that must be the same for a stored result to stand for this one."""
    made_by, current = system.provenance(), system.code()
    identity = {"profile": profile, **system.describe(test)}
    if are_drawn(test.examples):
        identity["profile"] = "demo"
    if made_by.training and test.is_corpus_test:
        identity["training"] = made_by.training
    elif made_by.training:  # the model's main result has the record, and the history
        identity["model"] = store.fingerprint(made_by.training)
    identity |= {
        "lang": test.corpus.lang,
        METRICS_VERSION: metrics_version(metrics),
        "captions_key": system.key(test),
        "code": {**made_by.code, "score": code_of("score")},
        "kept": [stage for stage in current if made_by.code[stage] != current[stage]],
    }
    return json.loads(store.as_json(identity))


def _finished_result(outputs: Outputs, own: Path, seed: int, identity: Mapping[str, Any]) -> Path | None:
    """The folder of a whole result with this identity: one in the saved study, or else the run's `own`."""
    saved = outputs.saved.results(seed) if outputs.saved else []
    for folder in (*saved, own):
        if not identity.items() <= store.cached_manifest(folder / SCORES).items():
            continue
        scores = kept_result(folder)
        if scores and not any(metric.available() for metric in lacking(scores)):
            return folder
    return None
