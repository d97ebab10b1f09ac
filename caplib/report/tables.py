"""The tables that any study can have, and the numbers behind its charts. `rated` is one of a study's "ratings"."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from caplib.data.corpora import corpus_spec
from caplib.evaluation import tables
from caplib.evaluation.metrics import HEADLINE, METRICS
from caplib.evaluation.ratings import Tally
from caplib.evaluation.results import System
from caplib.evaluation.tables import Table
from caplib.plots import corpora
from caplib.report.answers import Answer, answered
from caplib.report.prose import single_spaced
from caplib.studies.published import Published

_BANS = {0: "None", 1: "Words", 2: "Pairs"}  # by search.no_repeat


def score_table(systems: Sequence[System], published: Sequence[Published] = ()) -> Table:
    """With published scores below ours."""
    table = tables.score_table(systems)
    if not published:
        return table
    rows = []
    for paper in published:
        scores = {METRICS[metric].title: f"{100 * score:.1f}" for metric, score in paper.scores.items()}
        rows.append({"System": f"{paper.title}, published"} | scores)
    cells = pd.concat([table.cells, pd.DataFrame(rows)], ignore_index=True).fillna(tables.ABSENT)
    notes = [f"{paper.title}: {paper.note}." for paper in published]
    return replace(table, cells=cells, notes=(*table.notes, *notes))


def marked_rows(systems: Sequence[System]) -> list[str | None]:
    """For each system whose protocol is not the first one's, its kind of baseline or None."""
    return [system.facts.get("baseline") for system in systems if system.protocol != systems[0].protocol]


class Comparisons:
    """The answers in one table or chart. Its notes are those of `systems`, or else of the systems compared."""

    def __init__(self, questions: Mapping[str, Answer | None], systems: Sequence[System] = ()) -> None:
        answers = answered(questions)
        self.results = {question: answer.comparison for question, answer in answers.items()}
        self.systems = systems or [side for answer in answers.values() for side in (answer.first, answer.second)]
        self.levels = tables.levels_text(self.results)

    def table(self) -> Table:
        return tables.comparison_table(self.results, self.systems)


@dataclass(frozen=True)
class Training:
    """Each seed's history by the system's title, and the epoch of least validation loss in each run."""

    histories: dict[str, list[pd.DataFrame]]
    best_epochs: list[int]
    share_still_improving: float  # of the runs, at their last epoch


def training(systems: Sequence[System]) -> Training | None:
    """None if no history was kept."""
    histories = {}
    for title, system in zip(tables.row_titles(systems), systems, strict=True):
        if seeds := system.histories():
            histories[title] = seeds
    runs = [run for seeds in histories.values() for run in seeds]
    if not runs:
        return None
    best_epochs = [int(run["val_loss"].argmin()) + 1 for run in runs]
    improving = sum(epoch == len(run) for epoch, run in zip(best_epochs, runs, strict=True))
    return Training(histories, best_epochs, improving / len(runs))


def data_table(described: corpora.Corpora) -> Table:
    rows, notes = [], []
    for name, corpus in described.items():
        for split, sizes in corpus["splits"].items():
            row = {"Corpus": corpus_spec(name).title, "Set": split.capitalize()}
            row |= {"Photos": str(sizes["photos"]), "Captions": str(sizes["captions"])}
            rows.append(row | ({} if sizes["people"] is None else {"With a person %": f"{100 * sizes['people']:.1f}"}))
        vectors = ""
        if corpus["vectors"] != "learned":
            vectors = f"; {corpus['vector_coverage']:.1%} have a vector in {corpus['vectors']}"
        notes.append(
            f"{corpus_spec(name).title}: {corpus['vocabulary']:,} words are seen {corpus['min_count']} times or "
            f"more and make up {corpus['text_covered']:.1%} of the training text{vectors}."
        )
    return Table(pd.DataFrame(rows), tuple(notes), text_columns=2)


def tuning_table(trials: Sequence[Mapping[str, Any]], model: System) -> Table:
    with_bans = len({trial.get("no_repeat", 0) for trial in trials}) > 1
    rows = []
    for trial in trials:
        row = {"Candidate": (trial["candidate"] or "The model") + (" (chosen)" if trial["chosen"] else "")}
        row |= {"Beams": str(trial["beams"]), "Length penalty": f"{trial['length_penalty']:g}"}
        if with_bans:
            row["Repeats banned"] = _BANS.get(trial["no_repeat"], f"Runs of {trial['no_repeat']}")
        row["Loss"] = f"{trial['val_loss']:.3f}"
        rows.append(row | {METRICS[metric].title: f"{100 * trial[metric]:.1f}" for metric in HEADLINE})
    notes = ("Validation set, one seed, all words kept. Scores ×100.", *tables.setting_notes([model]))
    return Table(pd.DataFrame(rows), notes)


def prompts_table(trials: Sequence[Mapping[str, Any]]) -> Table:
    rows = []
    for trial in trials:
        row = {"Prompt": trial["prompt"], "Chosen": "Yes" if trial["chosen"] else ""}
        rows.append(row | {METRICS[metric].title: f"{100 * trial[metric]:.1f}" for metric in HEADLINE})
    return Table(pd.DataFrame(rows), ("Validation set. Scores ×100.",), text_columns=2)


def tally_of(rated: Mapping[str, Any]) -> Tally:
    return Tally(rated["a"], rated["b"], rated["ties"], rated["confidence"])


def any_undecided(ratings: Sequence[Mapping[str, Any]]) -> bool:
    """Whether a question has too few photos with a winner for a share."""
    return any(tally_of(rated).share is None for rated in ratings)


def alpha_text(alpha: float) -> str:
    return f"{alpha:z.2f}".replace("-", "−")


def ratings_table(ratings: Sequence[Mapping[str, Any]], labels: Mapping[str, str], note: str) -> tables.Table:
    """`labels` has each question's name for its row."""
    rows = [_row(labels[rated["question"]], rated) for rated in ratings]
    return tables.Table(pd.DataFrame(rows), (single_spaced(note),))


def _row(question: str, rated: Mapping[str, Any]) -> dict[str, str]:
    tally = tally_of(rated)
    share = tables.ABSENT
    if tally.share is not None:
        low, high = tally.interval
        share = f"{100 * tally.share:.0f} [{100 * low:.0f}, {100 * high:.0f}]"
    return {
        "Question": question,
        "Raters": str(rated["raters"]),
        "A wins": str(tally.a),
        "B wins": str(tally.b),
        "Ties": str(tally.ties),
        "Same": str(rated["same_captions"]),
        "A's share %": share,
        "Alpha": tables.ABSENT if rated["agreement"] is None else alpha_text(rated["agreement"]),
    }
