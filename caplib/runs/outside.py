"""The systems of a study that are not trained here: their jobs, and the choice of a prompt on the validation set."""

from dataclasses import replace
from typing import Any

from caplib import store
from caplib.data import Corpus
from caplib.data.examples import at_most, references_of
from caplib.evaluation import score
from caplib.evaluation.metrics import DECIDING, HEADLINE
from caplib.folders.outputs import Outputs
from caplib.systems.plan import Job
from caplib.systems.saved_captions import reusing_saved
from caplib.systems.system import OutsideSystem, TestData
from caplib.versions.library import code_of
from caplib.versions.reuse import accepts

MOST_VALIDATION_PHOTOS = 200  # for each candidate, since a vision-language model takes seconds for a photo


def chosen(name: str, system: OutsideSystem, corpus: Corpus, outputs: Outputs) -> OutsideSystem:
    """The candidate that validates best. The trials are recorded, and then not made again."""
    if not system.candidates():
        return system
    record = _recorded(name, system, corpus, outputs) or _try_candidates(system, corpus)
    outputs.write_metadata(f"tuning-{name}", {key: record[key] for key in ("prompts", "photos", "fingerprint", "code")})
    return _best_in(record, system)


def outside_jobs(name: str, system: OutsideSystem, corpus: Corpus, outputs: Outputs) -> list[Job]:
    test = TestData.of(corpus)
    if system.candidates():
        if record := _recorded(name, system, corpus, outputs):
            system = _best_in(record, system)
        else:  # the test set waits for the choice, and counts only towards the estimate
            trials = [job for each in system.candidates().values() for job in each.jobs(_validation(corpus))]
            return trials + [replace(job, run=None) for job in system.jobs(test) if job.kind != "download"]
    return reusing_saved(system, test, outputs).jobs(test)


def _validation(corpus: Corpus) -> TestData:
    return TestData(corpus, at_most(corpus.validation, MOST_VALIDATION_PHOTOS))


def _try_candidates(system: OutsideSystem, corpus: Corpus) -> dict[str, Any]:
    validation, rows = _validation(corpus), list[dict[str, Any]]()
    for label, candidate in system.candidates().items():
        captions = candidate.captions(validation)
        scores = score(captions, references_of(validation.examples), lang=corpus.lang, meteor=False)
        rows.append({"prompt": label} | {metric: scores[metric] for metric in HEADLINE})
    best = max(rows, key=lambda row: row[DECIDING])  # of equals, the first
    return {
        "prompts": [row | {"chosen": row is best} for row in rows],
        "photos": len(validation.examples),
        "fingerprint": _fingerprint(system, corpus),
        "code": code_of("prompt"),
    }


def _recorded(name: str, system: OutsideSystem, corpus: Corpus, outputs: Outputs) -> dict[str, Any]:
    """From the saved study or from this run. Empty if the trials must be carried out."""
    files = [*(outputs.saved.tunings() if outputs.saved else ()), outputs.metadata_file(f"tuning-{name}")]
    fingerprint = _fingerprint(system, corpus)
    for record in map(store.cached_manifest, files):
        if record.get("fingerprint") == fingerprint and accepts(record["code"], code_of("prompt")):
            return record
    return {}


def _fingerprint(system: OutsideSystem, corpus: Corpus) -> str:
    validation = _validation(corpus)
    keys = [candidate.key(validation) for candidate in system.candidates().values()]
    return store.fingerprint(keys, [example.captions for example in validation.examples], corpus.lang)


def _best_in(record: dict[str, Any], system: OutsideSystem) -> OutsideSystem:
    return system.candidates()[next(row["prompt"] for row in record["prompts"] if row["chosen"])]
