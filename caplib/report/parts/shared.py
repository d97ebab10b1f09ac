"""Sentences, tables and charts that every study needs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from caplib.config import AttentionConfig, CustomConfig, MergeConfig, TransformerConfig
from caplib.data.corpora import corpus_spec
from caplib.encoders.specs import encoder_title
from caplib.evaluation import tables
from caplib.evaluation.comparing import compare_systems
from caplib.evaluation.metrics import HEADLINE, METRICS
from caplib.evaluation.results import System
from caplib.plots import corpora, curves, scores
from caplib.report.paper import Paper, table_ref


def mean(system: System, metric: str) -> float:
    """Over seeds, times 100."""
    return 100 * float(np.mean([run.summary[metric] for run in system.runs]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def method(system: System) -> str:
    """How an experiment was built, trained and searched."""
    settings = system.facts["settings"]
    model = _model(system.facts["decoder_kind"], settings)
    return " ".join([model, _training(settings), _search(settings["search"])])


def _model(kind: str, settings: Mapping[str, Any]) -> str:
    """A kind of decoder that has no sentence of its own is described by its settings."""
    encoder, vectors = encoder_title(settings["encoder"]), f"word vectors ({tables.vectors_name(settings)})"
    if kind in _DECODER_SENTENCES:
        return _DECODER_SENTENCES[kind](settings["decoder"], encoder, vectors)
    sizes = ", ".join(f"{name} {value}" for name, value in settings["decoder"].items())
    return f"The encoder is {encoder}. The decoder is of the kind {kind} ({sizes}), and is given {vectors}."


def _merge(decoder: Mapping[str, Any], encoder: str, vectors: str) -> str:
    trained = "trained further" if decoder["train_words"] else "frozen"
    return f"The encoder is {encoder}. The decoder is {decoder['width']} wide, and its {vectors} are {trained}."


def _attention(decoder: Mapping[str, Any], encoder: str, vectors: str) -> str:
    layers = f"{counted(decoder['convolutions'], 'convolution')} of {decoder['filters']} filters"
    if decoder["shortcuts"] and decoder["convolutions"] > 1:
        layers += ", with residual connections"
    return (
        f"The encoder is {encoder}, whose maps of {decoder['side']}×{decoder['side']} regions pass through {layers}. "
        f"The decoder is {decoder['width']} wide, and its {vectors} are trained further."
    )


def _transformer(decoder: Mapping[str, Any], encoder: str, vectors: str) -> str:
    regions = f"{decoder['side']}×{decoder['side']} regions"
    if dropped := decoder.get("region_dropout"):
        regions += f", of which each training caption sees a random {1 - dropped:.0%}"
    return (
        f"The encoder is {encoder}, which gives a summary of the photo and {regions}. The decoder is a transformer of "
        f"{counted(decoder['layers'], 'layer')}, {decoder['width']} wide, and its {vectors} are trained further."
    )


def _custom(decoder: Mapping[str, Any], encoder: str, vectors: str) -> str:
    return f"The encoder is {encoder}. The decoder is our own {decoder['name']}, which is given {vectors}."


_DECODER_SENTENCES = {
    MergeConfig.kind: _merge,
    AttentionConfig.kind: _attention,
    TransformerConfig.kind: _transformer,
    CustomConfig.kind: _custom,
}


def _training(settings: Mapping[str, Any]) -> str:
    training, further = settings["training"], settings.get("self_critical", {})
    stop = f", stopping after {training['patience']} without progress" if training["patience"] else ""
    extras = {"weight_decay": "Weight decay is {:g}.", "label_smoothing": "Label smoothing is {:g}."}
    extras["mirror"] = "Half the photos are mirrored."
    earlier = settings.get("after")
    sentences = [
        *([f'All but its words start from the weights of "{earlier["title"] or earlier["name"]}".'] if earlier else []),
        f"Adam trains it on batches of {training['batch_size']} whole captions at a rate of "
        f"{training['learning_rate']:g}{' that falls to zero' if training['anneal'] else ''}, for up to "
        f"{counted(training['epochs'], 'epoch')}{stop}.",
        *(text.format(training[key]) for key, text in extras.items() if training.get(key)),
        "The epoch of least validation loss is kept.",
    ]
    if further.get("epochs"):
        sentences.append(
            f"Self-critical training follows for {counted(further['epochs'], 'epoch')}, with {further['samples']} "
            f"samples a photo at a temperature of {further['temperature']:g} and a rate of "
            f"{further['learning_rate']:g}, and keeps the epoch of best validation CIDEr."
        )
        if further.get("references"):
            sentences.append(f"Its reward uses each photo's first {counted(further['references'], 'caption')}.")
    return " ".join(sentences)


def _search(search: Mapping[str, Any]) -> str:
    repeats = f" No run of {counted(search['no_repeat'], 'word')} comes twice." if search.get("no_repeat") else ""
    if search.get("temperature"):
        return (
            f"Captions are sampled at a temperature of {search['temperature']:g}, from a nucleus of "
            f"{search['nucleus']:g}.{repeats}"
        )
    penalty = f" and a length penalty of {search['length_penalty']:g}" if search["length_penalty"] else ""
    return f"Captions come from a search with {counted(search['beams'], 'beam')}{penalty}.{repeats}"


def data_table(described: corpora.Corpora) -> tables.Table:
    rows, notes = [], []
    for name, facts in described.items():
        for split, sizes in facts["splits"].items():
            row = {"Corpus": corpus_spec(name).title, "Set": split.capitalize()}
            row |= {"Photos": str(sizes["photos"]), "Captions": str(sizes["captions"])}
            rows.append(row | ({} if sizes["people"] is None else {"With a person %": f"{100 * sizes['people']:.1f}"}))
        vectors = ""
        if facts["vectors"] != "learned":
            vectors = f"; {facts['vector_coverage']:.1%} have a vector in {facts['vectors']}"
        notes.append(
            f"{corpus_spec(name).title}: {facts['vocabulary']:,} words are seen {facts['min_count']} times or more and "
            f"make up {facts['text_covered']:.1%} of the training text{vectors}."
        )
    return tables.Table(pd.DataFrame(rows), tuple(notes), text_columns=2)


def trials_table(tuning: Mapping[str, Any], notes: list[str]) -> tables.Table:
    rows = [
        {"Candidate": trial["candidate"] + (" (chosen)" if trial["chosen"] else "")}
        | {
            "Beams": str(trial["beams"]),
            "Length penalty": f"{trial['length_penalty']:g}",
            "Loss": f"{trial['val_loss']:.3f}",
        }
        | {METRICS[metric].title: f"{100 * trial[metric]:.1f}" for metric in HEADLINE}
        for trial in tuning["trials"]
    ]
    return tables.Table(pd.DataFrame(rows), ("Validation set, one seed, all words kept. Scores ×100.", *notes))


def add_scores(paper: Paper, name: str, systems: Sequence[System], where: str) -> None:
    """The table scores_<name> and its chart."""
    paper.table("Results", f"scores_{name}", tables.score_table(systems), f"Scores on {where}.")
    caption = f"Scores on {where}, with 95% intervals. Ticks mark single seeds, and baselines are grey."
    paper.chart("Results", f"scores_{name}", scores.score_intervals(systems), caption)


def add_comparisons(
    paper: Paper,
    name: str,
    questions: Mapping[str, tuple[str, str]],
    models: Mapping[str, System],
    headline: Sequence[tuple[str, str]],
) -> None:
    """The verdicts, the table comparisons_<name> and its chart. The `headline` pairs' verdicts join the summary."""
    answers = {
        question: compare_systems(models[a], models[b])
        for question, (a, b) in questions.items()
        if a in models and b in models and models[a].protocol == models[b].protocol
    }
    if not answers:
        return
    paper.paragraph("Results", table_ref(f"comparisons_{name}"), " answers the study's questions.")
    for question, found in answers.items():
        paper.bullet("Results", f"{question}. {found['verdict']}")
        if questions[question] in headline:
            paper.summary.append(f"{question}: {found['verdict']}")
    compared = list(models.values())
    paper.table("Results", f"comparisons_{name}", tables.comparison_table(answers, compared), "The comparisons.")
    caption = "Differences with 95% intervals. A hollow marker's interval holds zero."
    paper.chart("Results", f"differences_{name}", scores.differences(answers, compared), caption)


def add_curves(paper: Paper, name: str, systems: Sequence[System]) -> None:
    titles = tables.row_titles(systems)
    histories = {title: runs for title, system in zip(titles, systems, strict=True) if (runs := system.histories())}
    if histories:
        caption = "Training curves: the mean over seeds, in a band from the lowest seed to the highest."
        paper.chart("Results", f"curves_{name}", curves.training_curves(histories), caption)


def add_diagnostics(paper: Paper, name: str, systems: Sequence[System], where: str) -> None:
    caption = f"What n-gram scores do not show, on {where}."
    paper.table("Results", f"diagnostics_{name}", tables.diagnostics_table(systems), caption)


def against_baselines(systems: Sequence[System]) -> str:
    """The verdict of each model against the strongest of its baselines that shares its protocol."""
    verdicts = []
    for model in systems:
        rivals = [s for s in systems if s.facts.get("baseline_of") == model.name and s.protocol == model.protocol]
        rivals = [rival for rival in rivals if rival.facts["baseline"] != "rules"]  # those read people's labels
        if rivals:
            found = compare_systems(model, max(rivals, key=lambda rival: mean(rival, "CIDEr")))
            verdicts.append(f"Against its strongest automatic baseline: {found['verdict']}")
    return " ".join(verdicts)
