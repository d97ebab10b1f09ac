"""What the paper of a user's study needs beyond its scores. It is kept with them, so the paper needs no photos."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from caplib import store
from caplib.data import Corpus
from caplib.report.bibliography import cited_bibliography, with_exact_keys
from caplib.report.paper import SECTIONS
from caplib.studies import Study
from caplib.systems.saved_model import SavedModel
from caplib.text import clean

#: The files in which a user adds their own text, by the paper's part.
TEXT_FILES = {part: f"text/{part.lower().replace(' ', '-')}.txt" for part in ("Abstract", *SECTIONS)}
BIBLIOGRAPHY = "text/references.bib"


def own_writing(out: Path) -> dict[str, Any]:
    """A user's text by the paper's part, and the references that it cites. Both go into a file for sharing."""
    text = {part: store.read_text(out / name) for part, name in TEXT_FILES.items() if (out / name).exists()}
    bibtex = store.read_text(out / BIBLIOGRAPHY) if (out / BIBLIOGRAPHY).exists() else ""
    if bibtex.strip():
        citing = {part: text[part] for part in text if part != "Abstract"}
        bibtex = cited_bibliography(
            out / BIBLIOGRAPHY, bibtex, {out / TEXT_FILES[part]: citing[part] for part in citing}
        )
        text |= {part: with_exact_keys(citing[part], bibtex) for part in citing}
    return {"text": text, "bibliography": bibtex.strip()}


def study_metadata(study: Study, systems: Sequence[str]) -> dict[str, Any]:
    data = study.data
    assert data is not None
    whole, subsets = data.corpus, [*data.train_on, *data.controls, *data.sizes]
    sources = {name: system.model for name, system in study.untrained.items() if isinstance(system, SavedModel)}
    rows = {model.path.resolve(): name for name, model in reversed(sources.items())}
    return {
        "title": study.title,
        "author": study.author,
        "data": data.name,
        "sizes": _sizes(whole),
        "subsets": {name: _sizes(data.corpus_of(name)) for name in subsets},
        **_repeats(whole),
        "grouped_by": data.grouped_by,
        "groups": {str(example.id): data.groups[example.id] for example in whole.test if data.groups},
        "systems": list(systems),
        "train_on": data.train_on,
        "controls": data.controls,
        "curve_points": data.sizes,
        "chosen_gallery": bool(study.gallery.photos),
        "starts": {
            name: rows[model.path.resolve()] for name, model in study.starts.items() if model.path.resolve() in rows
        },
        "questions": [
            {"text": text, "a": a, "b": b, "on": study.asked_on.get(text, ())}
            for text, (a, b) in study.questions.items()
        ],
    }


def _sizes(corpus: Corpus) -> dict[str, dict[str, int]]:
    return {
        name: {"photos": len(examples), "captions": sum(len(example.captions) for example in examples)}
        for name, examples in corpus.splits.items()
    }


def _repeats(corpus: Corpus) -> dict[str, Any]:
    """The share of test captions that stand word for word in the training set, and the photos that have none such."""
    known = {tuple(clean(caption, lang=corpus.lang)) for example in corpus.train for caption in example.captions}
    flags = {str(e.id): [tuple(clean(c, lang=corpus.lang)) in known for c in e.captions] for e in corpus.test}
    return {
        "repeated_captions": sum(map(sum, flags.values())) / sum(map(len, flags.values())),
        "photos_with_new_captions": [photo for photo, repeated in flags.items() if not any(repeated)],
    }
