"""The people study."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from caplib.encoders.specs import encoder_title
from caplib.evaluation import gallery, tables
from caplib.evaluation.results import PREDICTIONS, System
from caplib.plots import corpora, curves, diagrams
from caplib.report.evidence import Evidence
from caplib.report.paper import Paper, cite, figure_ref, table_ref
from caplib.report.parts import shared
from caplib.report.parts.thesis import ELSEWHERE
from caplib.studies.people import NAMES, QUESTIONS, SIZES

__all__ = ["probes_table"]

_WHERE = "the test photos of people"


def write(paper: Paper, evidence: Evidence) -> None:
    systems = evidence.take(NAMES)
    models = {system.name: system for system in systems if system.name in NAMES}
    if not models:
        return
    paper.title = "Does training on photos of people give better captions of people?"
    paper.paragraph(
        "Question",
        "Many photos that need a caption are photos of people. Aracil Muñoz ",
        cite("aracil"),
        " asked whether a captioner describes them better if it specialises, and tried two ways: training only on "
        "photos with a person, and fine-tuning the image encoder to tell kinds of people apart. Model 1 does neither, "
        "Model 2 fine-tunes, Model 3 trains on people and Model 4 does both. The thesis found Model 3 slightly ahead "
        "of Model 1, and Models 2 and 4 poor. "
        f"We run {'the four' if len(models) == len(NAMES) else ', '.join(m.title for m in models.values())} again and "
        "ask whether the differences exceed chance.",
    )
    first = next(iter(models.values()))
    _method(paper, evidence, models)
    paper.summary.append(
        f"We repeat a thesis on captioning photos of people, with {shared.counted(len(first.runs), 'seed')} a model "
        f"and {first.protocol['photos']:,} test photos."
    )
    _scores(paper, systems, models)
    _fine_tuning(paper, evidence, first.facts["settings"]["encoder"])
    paper.heading("Results", "What the captions are like")
    _diagnostics(paper, systems, models)
    if all(name in models and (models[name].folders[0] / PREDICTIONS).exists() for name in ("model1", "model3")):
        _gallery(paper, evidence, models["model1"], models["model3"])
    _limits(paper, evidence, first.facts["settings"])


def _method(paper: Paper, evidence: Evidence, models: Mapping[str, System]) -> None:
    first = next(iter(models.values()))
    settings = first.facts["settings"]
    paper.heading("Method", "The people study")
    paper.paragraph(
        "Method",
        "The demo's drawn scenes stand in for COCO " if evidence.profile == "demo" else "Photos come from COCO ",
        cite("coco"),
        ". The general arm draws from all photos and the people arm from those with a labelled person. The arms are "
        "equal in size and share one test set of people. No photo that is validated or tested on is trained on. Text "
        "is cleaned, and the vocabulary is fitted on training captions alone.",
    )
    if described := evidence.data("coco").get("corpora"):
        paper.table("Method", "data_people", shared.data_table(described), "The two arms.")
        paper.chart("Method", "data_people", corpora.people_share(described), "The share of photos with a person.")
        paper.chart("Method", "data_lengths", corpora.caption_lengths(described), "Lengths of training captions.")
        paper.chart("Method", "data_words", corpora.word_counts(described), "How often words are used.")
    paper.paragraph(
        "Method",
        "The fine-tuned encoder learns the classes baby, boy, girl, man and woman of CIFAR-100 ",
        cite("cifar"),
        f" for {shared.counted(settings['finetune']['epochs'], 'epoch')}, and its features are those of its "
        "second new layer (",
        figure_ref("architecture_encoders"),
        "). All four models have the decoder of ",
        figure_ref("architecture_merge"),
        ", for which the thesis takes word vectors from GloVe ",
        cite("glove"),
        f". {shared.method(first)}",
    )
    tuned_part = next(filter(None, (model.facts.get("tuned_part") for model in models.values())), None)
    encoders = diagrams.encoders(settings, tuned_part)
    paper.chart("Method", "architecture_encoders", encoders, "The plain and fine-tuned encoders.")
    paper.chart("Method", "architecture_merge", diagrams.merge_model(settings), "The merge decoder.")


def _scores(paper: Paper, systems: Sequence[System], models: Mapping[str, System]) -> None:
    paper.heading("Results", "People against general training")
    means = ", ".join(f"{shared.mean(model, 'CIDEr'):.1f} for {model.title}" for model in models.values())
    paper.paragraph(
        "Results", f"Mean CIDEr is {means} (", table_ref("scores_people"), f"). {shared.against_baselines(systems)}"
    )
    shared.add_scores(paper, "people", systems, _WHERE)
    shared.add_comparisons(paper, "people", QUESTIONS, models, headline=list(QUESTIONS.values())[:3])
    shared.add_curves(paper, "people", systems)


def _fine_tuning(paper: Paper, evidence: Evidence, encoder: str) -> None:
    tuning, probes = evidence.fine_tuning(encoder), evidence.data("features")
    if not tuning:
        return
    paper.heading("Results", "What fine-tuning does to the features")
    confusion = np.array(tuning["confusion"])
    text = f"). It is right on {np.trace(confusion) / confusion.sum():.0%} of held-out pictures; guessing gives 20%."
    paper.paragraph(
        "Results", "The fine-tuned encoder is first a classifier (", figure_ref("encoder_fine_tuning"), text
    )
    paper.chart("Results", "encoder_fine_tuning", curves.fine_tuning(tuning), "Fine-tuning on five classes of people.")
    if probes:
        text = " shows what each encoder's features keep of the study's photos."
        if probes["fine_tuned"]["objects_found"] < probes["plain"]["objects_found"]:
            text += " Nothing in a five-class loss rewards remembering objects, and captions are mostly about them."
        paper.paragraph("Results", table_ref("features_people"), text)
        paper.table("Results", "features_people", probes_table(probes), "The features before and after fine-tuning.")


def probes_table(probes: Mapping[str, Any]) -> tables.Table:
    """From lesson 30's `probe_features` of each encoder.

    >>> plain = {"width": 2048, "directions": 300, "objects_found": 0.45}
    >>> tuned = {"width": 1024, "directions": 12, "objects_found": 0.2}
    >>> probes_table({"plain": plain, "fine_tuned": tuned, "profile": "mini"}).cells["Objects found %"].tolist()
    ['45', '20']
    """
    rows = [
        (title, str(found["width"]), str(found["directions"]), f"{100 * found['objects_found']:.0f}")
        for title, found in (("Plain", probes["plain"]), ("Fine-tuned", probes["fine_tuned"]))
    ]
    note = (
        "Directions: the principal components that hold 90% of the variance. Objects found: the share of a validation "
        "photo's objects, people apart, that the nearest training photo has too."
    )
    cells = pd.DataFrame(rows, columns=["Encoder", "Width", "Directions", "Objects found %"])
    return tables.Table(cells, (note, *tables.demo_notes(probes["profile"])))


def _diagnostics(paper: Paper, systems: Sequence[System], models: Mapping[str, System]) -> None:
    best = max(models.values(), key=lambda model: shared.mean(model, "CIDEr"))
    shares = {
        "copied": "of its captions are training captions word for word",
        "chair_captions": "name an object that the photo's labels lack",
        "wrong_gender": 'of those that say "man" or "woman" contradict the references',
    }
    found = {text: [run.summary["diagnostics"][key] for run in best.runs] for key, text in shares.items()}
    said = "; ".join(f"{np.mean(values):.0%} {text}" for text, values in found.items() if None not in values)
    paper.paragraph(
        "Results",
        "One wrong word costs few n-grams, so ",
        table_ref("diagnostics_people"),
        " counts faults directly, hallucinated objects ",
        cite("chair"),
        f" among them. For {best.title}, which has the highest CIDEr, {said}.",
    )
    shared.add_diagnostics(paper, "people", systems, _WHERE)


def _gallery(paper: Paper, evidence: Evidence, general: System, people: System) -> None:
    paper.paragraph("Results", table_ref("gallery_people"), f" is a gallery chosen by rule. {gallery.RULE}")
    caption = "Generated captions of test photos, by COCO id, each with its CIDEr ×100."
    paper.table("Results", "gallery_people", gallery.as_table(general, people), caption)
    caption = "The gallery's test photos, captioned by Models 1 and 3. Check each photo's licence before you share it."
    paper.picture("Results", evidence.picture("gallery_test"), caption)
    caption = "Models 1 and 3 on photos from outside the data set, which may be reprinted."
    paper.picture("Results", evidence.picture("gallery_samples"), caption)


def _limits(paper: Paper, evidence: Evidence, settings: Mapping[str, Any]) -> None:
    if described := evidence.data("coco").get("corpora"):
        photos, thesis = described["coco-people"]["splits"]["train"]["photos"], SIZES["full"]
        encoder = encoder_title(str(thesis.encoder))
        if photos < thesis.split.train or encoder_title(settings["encoder"]) != encoder:
            paper.bullet(
                "Limits",
                f"Each arm trains on {photos:,} photos; the thesis had {thesis.split.train:,}, and {encoder}. "
                "The general arm sees fewer people than the people arm, which may matter less when both see many.",
            )
    if not evidence.take(list(ELSEWHERE.values())):
        paper.bullet("Limits", "The test set holds only people, so it cannot show what specialising costs elsewhere.")
    if evidence.take(("model2", "model4")):
        paper.bullet(
            "Limits", "The encoder was fine-tuned once. Intervals cover the decoders' seeds, and not that run's."
        )
    if settings["text"]["cleaning"] == "thesis":
        paper.bullet(
            "Limits",
            "The thesis's cleaning drops \"a\" from captions and references, so the people study's scores cannot stand "
            "beside scores published elsewhere.",
        )
