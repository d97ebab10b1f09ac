"""Scoring a system that is not trained here: a saved model, a vision-language model, or someone's predictions."""

import time
from collections.abc import Sequence
from typing import Any

from caplib import __version__, _provenance, store
from caplib.captioner import Captioner
from caplib.data import Corpus, Example
from caplib.data.corpora import OWN
from caplib.data.demo.layouts import are_drawn
from caplib.data.examples import ImageId, photos_of, references_of
from caplib.encoders import cache
from caplib.encoders.loading import load_encoder
from caplib.evaluation.diagnostics import diagnose
from caplib.evaluation.metrics import lacking
from caplib.evaluation.results import SCORES, kept_result, write_result
from caplib.evaluation.scoring import evaluate
from caplib.model_folder import ModelFolder, model_files
from caplib.outputs import Outputs
from caplib.runs import code
from caplib.studies.study import Predictions, Untrained
from caplib.vision_language import VisionLanguageModel

_Source = ModelFolder | VisionLanguageModel | Predictions


def score_untrained(
    outputs: Outputs, name: str, system: Untrained, corpus: Corpus, profile: str = OWN
) -> dict[str, Any]:
    """Write results/<name>/seed0 unless it is there for the same system and photos. Gives its scores.json."""
    folder = outputs.results / name / "seed0"
    if is_scored(outputs, name, system, corpus):
        return store.read_manifest(folder / SCORES)
    captions = _captions(system.source, corpus.test)
    facts = _identity(system, corpus) | {
        "trained": False,
        "diagnostics": diagnose(captions, corpus.test, corpus.train, "standard", corpus.lang),
        "profile": "demo" if are_drawn(corpus.test) else profile,
        "lang": corpus.lang,
        "version": __version__,
        "commit": _provenance.commit(),
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    }
    write_result(folder, evaluate(captions, references_of(corpus.test), lang=corpus.lang), facts, captions, None)
    return store.read_manifest(folder / SCORES)


def is_scored(outputs: Outputs, name: str, system: Untrained, corpus: Corpus) -> bool:
    kept = kept_result(outputs.results / name / "seed0")
    return _identity(system, corpus).items() <= kept.items() and not any(metric.available() for metric in lacking(kept))


def _identity(system: Untrained, corpus: Corpus) -> dict[str, Any]:
    source, content = _described(system.source)
    photos = [[(e.id, store.digest(e.photo), e.captions) for e in split] for split in (corpus.train, corpus.test)]
    return {"title": system.title, "source": source, "fingerprint": store.fingerprint(content, photos, corpus.lang)}


def _described(source: _Source) -> tuple[dict[str, Any], object]:
    """What a paper says of it, and all that its captions depend on."""
    match source:
        case ModelFolder():
            digests = [store.digest(source.path / name) for name in model_files(source.decoder)]
            return {"kind": "model", **source.described}, [digests, code.search_edits()]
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
