"""Tables and charts that any study can have, with sentences that read them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from caplib.data.corpora import corpus_spec
from caplib.evaluation import tables
from caplib.evaluation.intervals import CONFIDENCE
from caplib.evaluation.metrics import HEADLINE, METRICS
from caplib.evaluation.results import System
from caplib.plots import corpora, curves
from caplib.plots import scores as charts
from caplib.report.answers import Answer, diagnostic, mean
from caplib.report.evidence import baseline
from caplib.report.paper import Paper, cite
from caplib.report.prose import listed, percent
from caplib.studies.published import Published

_BANS = {0: "None", 1: "Words", 2: "Pairs"}  # by search.no_repeat


def scores(paper: Paper, name: str, systems: Sequence[System], where: str, published: Sequence[Published] = ()) -> str:
    """The table scores_<name>, with published scores below ours. Its chart goes to figures/ alone."""
    table, caption = tables.score_table(systems), f"Scores on {where}. The interval is CIDEr's."
    if published:
        rows = [
            {"System": f"{each.title}, published"}
            | {METRICS[key].title: f"{100 * score:.1f}" for key, score in each.scores.items()}
            for each in published
        ]
        cells = pd.concat([table.cells, pd.DataFrame(rows)], ignore_index=True).fillna(tables.ABSENT)
        table = replace(
            table, cells=cells, notes=(*table.notes, *(f"{each.title}: {each.note}." for each in published))
        )
        caption += f" The published rows are those of {cite(*(each.source for each in published))}."
    paper.chart(f"scores_{name}", charts.score_intervals(systems))
    caption = with_faults(caption + _marks(systems), systems)
    return paper.table(f"scores_{name}", table, caption, files_only=("BLEU-2", "BLEU-3"))


def with_faults(caption: str, systems: Sequence[System]) -> str:
    """The paper leaves out a table's notes, so its caption must name the systems whose captions have failed."""
    return " ".join([caption, *tables.failed_captions(systems)])


def _marks(systems: Sequence[System]) -> str:
    others = [system for system in systems if system.protocol != systems[0].protocol]
    if not others:
        return ""
    if all(system.facts.get("baseline") == "human" for system in others):
        return " The row marked † has one reference fewer."
    return " Marked rows have other test photos or references, and do not compare with the rest."


def comparisons(
    paper: Paper, name: str, asked: Mapping[str, Answer | None], where: str, systems: Sequence[System] = ()
) -> tuple[str, str]:
    """The table comparisons_<name> and the chart differences_<name>, of the questions that have an answer.

    Their notes are those of `systems`, or else of the systems compared.
    """
    answers = {question: answer for question, answer in asked.items() if answer}
    if not answers:
        return "", ""
    found = {question: answer.found for question, answer in answers.items()}
    compared = systems or [system for answer in answers.values() for system in (answer.first, answer.second)]
    caption = f"Differences on {where}, with {tables.levels_text(found)} intervals."
    chart_caption = with_faults(f"{caption} A marker is filled where the difference is clear.", compared)
    return (
        paper.table(f"comparisons_{name}", tables.comparison_table(found, compared), with_faults(caption, compared)),
        paper.chart(f"differences_{name}", charts.differences(found, compared), chart_caption),
    )


def diagnostics(paper: Paper, name: str, systems: Sequence[System], where: str) -> str:
    caption = f"What the captions are like, on {where}." + _marks(systems)
    return paper.table(f"diagnostics_{name}", tables.diagnostics_table(systems), caption)


def faults(system: System, author: str = "") -> str:
    """A sentence on a system's row of the diagnostics."""
    shares = {
        "copied": "{} are copies of a training caption",
        "repeating": "{} say a content word twice",
        "chair_captions": "{} name an object that is not there",
        "wrong_gender": '{} of those that say "man" or "woman" disagree with the references',
    }
    said = [
        text.format(percent(share)) for key, text in shares.items() if (share := diagnostic(system, key)) is not None
    ]
    return f"Of the captions by {author or system.title}, {listed(said)}." if said else ""


def training_curves(paper: Paper, name: str, systems: Sequence[System]) -> str:
    """The chart curves_<name>. Gives sentences that read it, or none if no history was kept."""
    titles = tables.row_titles(systems)
    histories = {title: runs for title, system in zip(titles, systems, strict=True) if (runs := system.histories())}
    if not histories:
        return ""
    caption = "Training curves: the mean over seeds, in a band from the lowest seed to the highest."
    figure = paper.chart(f"curves_{name}", curves.training_curves(histories), caption)
    runs = [run for some in histories.values() for run in some]
    best = [int(run["val_loss"].argmin()) + 1 for run in runs]
    when = f"at epoch {best[0]}" if min(best) == max(best) else f"between epochs {min(best)} and {max(best)}"
    if (late := np.mean([epoch == len(run) for epoch, run in zip(best, runs, strict=True)])) > 0.5:
        reading = f"That is the last epoch in {'all' if late == 1 else 'most'} runs, so longer training might help."
    else:
        reading = "Later epochs do no better on photos that the model has not seen."
    return f"{figure} shows how training went. The validation loss is lowest {when}. {reading}"


def against_baselines(
    model: System, systems: Sequence[System], subject: str = "", confidence: float = CONFIDENCE
) -> str:
    """Sentences on whether a model beats the strongest baseline that needs no labels, and uses the photo.

    A model that was picked for its score needs the `confidence` of as many questions as there were models.
    """
    rivals = [baseline(systems, kind) for kind in ("fixed", "nearest")]
    sentences = []
    if answers := [answer for rival in rivals if (answer := Answer.of(model, rival, confidence))]:
        answer = max(answers, key=lambda each: mean(each.second))
        rival = {"fixed": "one fixed sentence", "nearest": "the nearest training photo"}[
            answer.second.facts["baseline"]
        ]
        verb = answer.pick("beats", "loses to", "is not clearly different from")
        rival = f"the best baseline that is given no labels, {rival}"
        if answer.obstacle:
            sentences.append(f"There is no verdict on {subject or model.title} against {rival}: {answer.obstacle}.")
        else:
            sentences.append(f"{subject or model.title} {verb} {rival} ({answer.size()}).")
    if (shuffled := baseline(systems, "shuffled")) and shuffled.facts["baseline_of"] == model.name:
        sentences.append(f"With the photos shuffled, its CIDEr goes from {mean(model):.1f} to {mean(shuffled):.1f}.")
    return " ".join(sentences)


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


def trials(paper: Paper, name: str, tuning: Mapping[str, Any], model: System) -> str:
    """The table tuning_<name>. Gives sentences that read it, or none if nothing was tried."""
    if not tuning:
        return ""
    with_bans = len({trial.get("no_repeat", 0) for trial in tuning["trials"]}) > 1
    rows = []
    for trial in tuning["trials"]:
        row = {"Candidate": (trial["candidate"] or "The model") + (" (chosen)" if trial["chosen"] else "")}
        row |= {"Beams": str(trial["beams"]), "Length penalty": f"{trial['length_penalty']:g}"}
        if with_bans:
            row["Repeats banned"] = _BANS.get(trial["no_repeat"], f"Runs of {trial['no_repeat']}")
        row["Loss"] = f"{trial['val_loss']:.3f}"
        rows.append(row | {METRICS[metric].title: f"{100 * trial[metric]:.1f}" for metric in HEADLINE})
    notes = ("Validation set, one seed, all words kept. Scores ×100.", *tables.setting_notes([model]))
    caption = f'The settings that were tried for "{model.title}", on the validation set and with one seed.'
    table = paper.table(f"tuning_{name}", tables.Table(pd.DataFrame(rows), notes), caption)
    ciders = [100 * trial["CIDEr"] for trial in tuning["trials"]]
    chosen = next(trial["candidate"] for trial in tuning["trials"] if trial["chosen"])
    span = f"from {min(ciders):.1f} to {max(ciders):.1f}"
    failed = "".join(f' Training diverged with "{label}".' for label in tuning.get("diverged", ()))
    taken = f'"{chosen}"' if chosen else "the search with the highest"
    return f"{table} lists the trials. Their CIDEr runs {span}, and we took {taken}.{failed}"
