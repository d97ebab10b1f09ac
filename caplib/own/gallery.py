"""The figures of a user's study that need its photos. They are kept among the results, so the paper needs none."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from caplib.captioner import Captioner
from caplib.data import Example
from caplib.data.demo.layouts import are_drawn
from caplib.errors import InputWarning
from caplib.folders.model import ModelFolder
from caplib.plots import pictures, style, words
from caplib.report.findings import ATTENTION, EXAMPLES, Findings
from caplib.report.labels import Labels
from caplib.studies import Study
from caplib.studies.extras import WITH_ATTENTION, has_attention
from caplib.systems.saved_model import SavedModel

_PHOTOS = 4  # in one figure
_ATTENTION_PHOTOS, _ATTENTION_WORDS = 2, 20  # in one figure, and of one caption


def draw_gallery(study: Study, findings: Findings, stage: Path, labels: Labels) -> None:
    """`stage` is the study's folder, with its results and models."""
    assert study.data is not None
    test = {example.id: example for example in study.data.corpus.test}
    # The test set's first photos are a random draw.
    examples = [test[photo] for photo in study.gallery.photos] or list(test.values())[:_PHOTOS]
    shown = list(findings.plain.values())[: findings.MOST_IN_GALLERY]
    captions = {labels(system.title): system.captions() for system in shown}
    for number, start in enumerate(range(0, len(examples), _PHOTOS), 1):
        rows = []
        for example in examples[start : start + _PHOTOS]:
            lines = {title: by_photo[str(example.id)] for title, by_photo in captions.items()}
            rows.append((example.photo, lines | {labels("A reference"): example.captions[0]}))
        _save(pictures.side_by_side(rows), EXAMPLES if number == 1 else f"{EXAMPLES}_{number}", stage, examples)
    for name in findings.plain if study.gallery.attention else ():
        if folder := _model_with_attention(study, findings, name, stage):
            _draw_attention(folder, f"{ATTENTION}_{name}", examples, stage)


def _model_with_attention(study: Study, findings: Findings, name: str, stage: Path) -> Path | None:
    if isinstance(system := study.untrained.get(name), SavedModel):
        return system.model.path if has_attention(system) else None
    if findings.plain[name].facts.get("decoder_kind") not in WITH_ATTENTION:
        return None
    if not (stage / "models" / name).is_dir():
        warnings.warn(f"{name} gets no attention maps, since its model has been deleted.", InputWarning, stacklevel=1)
        return None
    return stage / "models" / name


def _draw_attention(folder: Path, name: str, examples: Sequence[Example], stage: Path) -> None:
    model = ModelFolder(folder)
    captioner, preprocessing = Captioner.load(model), model.encoder[0].architecture.preprocessing
    sees_all = preprocessing is not None and preprocessing.squash and preprocessing.resize == preprocessing.side
    for number, start in enumerate(range(0, len(examples), _ATTENTION_PHOTOS), 1):
        rows = []
        for example in examples[start : start + _ATTENTION_PHOTOS]:
            caption, maps = captioner.attention(example.photo)
            shown = example.photo if sees_all else captioner.as_seen(example.photo)
            rows.append((shown, caption[:_ATTENTION_WORDS], maps[:_ATTENTION_WORDS]))
        _save(words.attention_maps(rows), f"{name}_{number}", stage, examples)


def _save(figure: Figure, name: str, stage: Path, examples: Sequence[Example]) -> None:
    if are_drawn(examples):
        style.stamp(figure, "demo")
    style.save(figure, stage / "results" / "figures" / name)
    plt.close(figure)
