"""Scoring a system that is not trained here: a saved model, a vision-language model, or someone's predictions."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from caplib import __version__, store
from caplib.captioner import Captioner
from caplib.data import Corpus, Example
from caplib.data.corpora import OWN
from caplib.data.demo.layouts import are_drawn
from caplib.data.examples import ImageId, photos_of, references_of
from caplib.encoders import cache
from caplib.encoders.loading import load_encoder
from caplib.evaluation.diagnostics import diagnose
from caplib.evaluation.results import SCORES, write_result
from caplib.evaluation.scoring import evaluate
from caplib.folders.model import ModelFolder, model_files
from caplib.folders.outputs import Outputs
from caplib.runs.scoring import code_facts, finished_result
from caplib.store import provenance
from caplib.studies.study import Predictions, Untrained
from caplib.systems.trained.saved import CodeByStage, first_accepted, saved_captions, saved_results
from caplib.versions.library import Code, code_of
from caplib.vision_language import VisionLanguageModel

_Source = ModelFolder | VisionLanguageModel | Predictions


def score_untrained(
    outputs: Outputs, name: str, system: Untrained, corpus: Corpus, profile: str = OWN
) -> dict[str, Any]:
    """Write results/<name>/seed0 unless it is there for the same system, photos and code. Gives its scores.json."""
    current = untrained_code(system)
    saved, code = first_accepted(untrained_results(outputs, system, corpus), current) or (None, current)
    identity = _identity(system, corpus) | code_facts(code, current)
    if finished := finished_result(outputs, name, 0, identity):
        return finished
    captions = saved_captions(saved) if saved else _captions(system.source, corpus.test)
    facts = identity | {
        "trained": False,
        "diagnostics": diagnose(captions, corpus.test, corpus.train, "standard", corpus.lang),
        "profile": "demo" if are_drawn(corpus.test) else profile,
        "lang": corpus.lang,
        "version": __version__,
        "commit": provenance.commit(),
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    }
    folder = outputs.results / name / "seed0"
    scores = evaluate(captions, references_of(corpus.test), lang=corpus.lang)
    write_result(folder, scores, facts, captions, None, quiet=bool(outputs.saved))
    return store.read_manifest(folder / SCORES)


def must_caption(outputs: Outputs, system: Untrained, corpus: Corpus) -> bool:
    """Whether the saved study lacks the system's captions of the test photos."""
    return first_accepted(untrained_results(outputs, system, corpus), untrained_code(system)) is None


def untrained_results(outputs: Outputs, system: Untrained, corpus: Corpus) -> list[tuple[Path, CodeByStage]]:
    """`saved_results` for this system."""
    identity = _identity(system, corpus)
    return list(saved_results(outputs, 0, identity["captions_key"], identity["fingerprint"]))


def untrained_code(system: Untrained) -> dict[str, Code]:
    """The code that would write its captions now. Someone else's captions depend on none of caplib's."""
    match system.source:
        case ModelFolder():
            return {"search": code_of("search")}
        case VisionLanguageModel():
            return {"prompt": code_of("prompt")}
    return {}


def _identity(system: Untrained, corpus: Corpus) -> dict[str, Any]:
    source, content = _described(system.source)
    photos = [[(e.id, store.digest(e.photo), e.captions) for e in split] for split in (corpus.train, corpus.test)]
    return {
        "title": system.title,
        "source": source,
        "fingerprint": store.fingerprint(content, photos, corpus.lang),
        "captions_key": store.fingerprint(content, [(e.id, store.digest(e.photo)) for e in corpus.test]),
    }


def _described(source: _Source) -> tuple[dict[str, Any], object]:
    """What a paper says of it, and all that its captions depend on."""
    match source:
        case ModelFolder():
            digests = [store.digest(source.path / name) for name in model_files(source.decoder)]
            return {"kind": "model", **source.described}, digests
        case VisionLanguageModel():
            asked = {"prompt": source.prompt, "max_tokens": source.max_tokens, "version": source.version}
            return {"kind": "vision-language", "name": source.title, **asked}, asked
        case Predictions():
            return {"kind": "predictions", "name": source.file.name}, list(source.captions.items())


def _captions(source: _Source, test: Sequence[Example]) -> dict[ImageId, str]:
    photos = photos_of(test)
    match source:
        case ModelFolder():
            spec, key = source.encoder
            if cache.missing(key, photos):
                cache.extract([load_encoder(spec, key)], photos)
            said = Captioner.load(source.path).caption_features(cache.Features(key, photos))
        case VisionLanguageModel():
            said = source.caption(photos)
        case Predictions():
            said = [source.captions[example.id] for example in test]
    return dict(zip((example.id for example in test), said, strict=True))
