"""Results as tables of text. No table mixes protocols without marking the rows and saying how they differ."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from caplib import store
from caplib.encoders.specs import encoder_title
from caplib.evaluation import learned
from caplib.evaluation.intervals import Interval, confidence_text
from caplib.evaluation.metrics import DECIDING, HEADLINE, METRICS, PHOTO_METRICS, lacking, recorded_metrics, with_custom
from caplib.evaluation.results import System, custom_metrics_of
from caplib.evaluation.scoring import describe
from caplib.evaluation.system_faults import fault_notes
from caplib.evaluation.verdicts import FEW_PHOTOS, unusable_interval
from caplib.vectors.sources import label

__all__ = ["Table", "diagnostics_table", "score_table", "with_baselines"]

ABSENT = "n/a"
_BASELINES = ("shuffled", "fixed", "nearest", "rules", "human")


@dataclass(frozen=True)
class Table:
    """Cells of text, of which the first `text_columns` are words and the rest figures, and the notes under them.

    >>> Table(pd.DataFrame({"System": ["mine"], "CIDEr": ["52.1"]}), ("Scores ×100.",))
    System CIDEr
      mine  52.1
    Scores ×100.
    """

    cells: pd.DataFrame
    notes: tuple[str, ...] = ()
    text_columns: int = 1

    def without_empty_columns(self) -> "Table":
        """The same table without the columns of figures in which no row has a value."""
        empty = [name for name in self.cells.columns[self.text_columns :] if set(self.cells[name]) == {ABSENT}]
        return replace(self, cells=self.cells.drop(columns=empty))

    def _repr_html_(self) -> str:
        notes = f"<p><small>{html.escape(' '.join(self.notes))}</small></p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.cells.to_html(index=False, border=0)}{notes}</div>'

    def __repr__(self) -> str:
        return "\n".join([self.cells.to_string(index=False), *self.notes])


def with_baselines(results: Mapping[str, System], names: Sequence[str]) -> list[System]:
    """The named systems, then their baselines.

    >>> from caplib.evaluation.scoring import Scores
    >>> fixed = Scores({"baseline": "fixed", "baseline_of": "mine"}, pd.DataFrame())
    >>> results = {"mine-fixed": System("mine-fixed", (fixed,)), "mine": System("mine", (Scores({}, pd.DataFrame()),))}
    >>> [system.name for system in with_baselines(results, ["mine"])]
    ['mine', 'mine-fixed']
    """
    return [results[name] for name in names] + baselines_of(results, names)


def baselines_of(results: Mapping[str, System], names: Sequence[str]) -> list[System]:
    baselines = [system for system in results.values() if system.facts.get("baseline_of") in names]
    return sorted(baselines, key=lambda system: _BASELINES.index(system.facts["baseline"]))


def row_titles(systems: Sequence[System]) -> list[str]:
    """The systems' titles, made distinct. Those scored under another protocol than the first carry its mark."""
    titles, protocols = distinct_titles(systems), _protocols(systems)
    marks = [_mark(protocols.index(system.protocol)) for system in systems]
    return [f"{title} {mark}" if mark else title for title, mark in zip(titles, marks, strict=True)]


def distinct_titles(systems: Sequence[System]) -> list[str]:
    titles = [system.title for system in systems]
    return [
        system.title if titles.count(system.title) == 1 else f"{system.title} ({system.name})" for system in systems
    ]


def _mark(number: int) -> str:
    """Nothing, then †, ‡, ††, ‡‡ and so on. A number in brackets would read as a citation."""
    return "‡†"[number % 2] * ((number + 1) // 2)


def score_table(systems: Sequence[System]) -> Table:
    """Every metric times 100, as the mean over seeds, and CIDEr's 95% interval.

    >>> from caplib.evaluation.scoring import evaluate
    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, references, meteor=False)
    >>> score_table([System("mine", (run,))]).cells.loc[0, ["System", "BLEU-4"]].tolist()
    ['mine', '77.9']
    """
    custom = custom_metrics_of(run for system in systems for run in system.runs)
    by_photo = {key: metric for key, metric in PHOTO_METRICS.items() if any(key in system.facts for system in systems)}
    rows = []
    for title, system in zip(row_titles(systems), systems, strict=True):
        row = {"System": title, "Seeds": str(len(system.runs)) if system.trained else ABSENT}
        for key, metric in (METRICS | custom | by_photo).items():
            row[metric.title] = mean_text([run.summary.get(key) for run in system.runs], 100)
            if key == DECIDING:
                row["95% interval"] = _score_interval(system.interval(DECIDING))
        rows.append(row)
    notes = ["Scores ×100, mean over seeds. The interval is CIDEr's, over seeds and photos.", *context(systems)]
    if any(system.trained and len(system.runs) == 1 for system in systems):
        notes.append("With one seed, an interval does not cover training noise.")
    if by_photo:
        notes.append(learned.CAVEAT)
    notes += dict.fromkeys(metric.hint for system in systems for metric in lacking(system.facts) if metric.hint)
    return Table(pd.DataFrame(rows), tuple(notes))


def all_scores_table(systems: Sequence[System]) -> Table:
    """Each experiment's CIDEr with what it depends on. `caplib reproduce` checks a rerun against the published one."""
    rows = []
    for system in systems:
        found = system.interval(DECIDING)
        row = {"Experiment": system.name, "Test set": system.protocol["fingerprint"][:8], "Settings": design_of(system)}
        figures = {DECIDING: found.value, "Low": found.low, "High": found.high}
        rows.append(row | {"Seeds": str(len(system.runs))} | {key: f"{100 * n:.1f}" for key, n in figures.items()})
    note = (
        "CIDEr ×100, mean over seeds, with the ends of its 95% interval. Test sets and settings are named by digests."
    )
    return Table(
        pd.DataFrame(rows), (note, *demo_notes(*(s.facts.get("profile", "") for s in systems))), text_columns=3
    )


def design_of(system: System) -> str:
    """A digest of an experiment's main settings. It leaves out those that an older result may not have recorded."""
    settings = system.facts["settings"]
    main = [settings.get(key) for key in ("corpus", "encoder", "fine_tuned", "split")]
    main += [settings["text"]["vectors"], system.facts["decoder_kind"], settings["decoder"].get("width")]
    main += [settings["training"][key] for key in ("epochs", "batch_size", "learning_rate", "patience")]
    return store.fingerprint(main)[:8]


def _score_interval(interval: Interval) -> str:
    return FEW_PHOTOS if interval.too_few_photos else f"[{100 * interval.low:.1f}, {100 * interval.high:.1f}]"


def difference_interval(comparison: Mapping[str, Any], metric: str) -> str:
    """A table's cell for the interval of one metric's difference, from `compare_systems`."""
    row = comparison["metrics"][metric]
    low, high = row["interval"]
    return (
        unusable_interval(row, with_custom(recorded_metrics(comparison))[metric])
        or f"[{100 * low:z.1f}, {100 * high:z.1f}]"
    )


def levels_text(comparisons: Mapping[str, Mapping[str, Any]]) -> str:
    """The confidence of these comparisons' intervals, such as "95%"."""
    return " or ".join(dict.fromkeys(confidence_text(comparison["confidence"]) for comparison in comparisons.values()))


def diagnostics_table(systems: Sequence[System]) -> Table:
    """What `diagnose` counted for each system, as the mean over seeds.

    >>> from caplib.evaluation.scoring import evaluate
    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, references, meteor=False)
    >>> run.summary["diagnostics"] = {"copied": 0.5}
    >>> diagnostics_table([System("mine", (run,))]).cells.loc[0, "Copied %"]
    '50.0'
    """
    columns = {
        "Copied %": ("copied", 100, 1),
        "Words used": ("vocabulary", 1, 0),
        "Length": ("mean_length", 1, 1),
        "CHAIR-s %": ("chair_captions", 100, 1),
        "CHAIR-i %": ("chair_objects", 100, 1),
        "Wrong gender %": ("wrong_gender", 100, 1),
    }
    later = {"No gender %": ("no_gender", 100, 1), "Repeats %": ("repeating", 100, 1)}  # older results lack them
    models = [system for system in systems if "baseline" not in system.facts] or systems
    if has_later := any("repeating" in model.facts.get("diagnostics", ()) for model in models):
        columns |= later
    rows = []
    for title, system in zip(row_titles(systems), systems, strict=True):
        row = {"System": title}
        by_seed = [run.summary.get("diagnostics", {}) for run in system.runs]
        for name, (key, scale, digits) in columns.items():
            row[name] = mean_text([diagnostics.get(key) for diagnostics in by_seed], scale, digits)
        rows.append(row)
    legend = (
        "Means over seeds. Copied: captions found word for word in the training set. CHAIR-s: captions that name an "
        "object which the photo's labels lack; CHAIR-i: such objects among all named. Wrong gender: captions with "
        '"man" or "woman" that contradict references which name only one gender.'
    )
    if has_later:
        legend += ' No gender: captions of people that say "a person" or the like. Repeats: a content word twice.'
    return Table(pd.DataFrame(rows), (legend, *context(systems)))


def comparison_table(comparisons: Mapping[str, Mapping[str, Any]], systems: Sequence[System]) -> Table:
    """`compare_systems`' results by question, with the notes of the systems compared."""
    shown = {key: METRICS[key] for key in HEADLINE}
    for comparison in comparisons.values():
        shown |= recorded_metrics(comparison)
    rows = []
    for question, comparison in comparisons.items():
        row = {"Question": question, "A minus B": f"{comparison['a']['name']} − {comparison['b']['name']}"}
        row["Verdict"] = {"a": "A higher", "b": "B higher", None: "Not significant"}[comparison["better"]]
        if comparison["no_verdict"]:
            row["Verdict"] = f"None: {', '.join(comparison['no_verdict'])}"
        elif comparison["better"] and not comparison["covers_training_noise"]:
            row["Verdict"] += ", one seed"
        for key, metric in shown.items():
            row[metric.title] = row[f"{metric.title} interval"] = ABSENT
            if key in comparison["metrics"]:
                row[metric.title] = f"{100 * comparison['metrics'][key]['difference']:z.1f}"
                row[f"{metric.title} interval"] = difference_interval(comparison, key)
        rows.append(row)
    levels = levels_text(comparisons)
    notes = [
        f"Differences ×100 with {levels} intervals over seeds and paired photos. The verdict is CIDEr's.",
        *context(systems),
    ]
    if not all(comparison["covers_training_noise"] for comparison in comparisons.values()):
        notes.append("Where a side has one run, training noise is not covered.")
    return Table(pd.DataFrame(rows), tuple(notes), text_columns=3)


def context(systems: Sequence[System]) -> list[str]:
    """What must be said beside these systems' numbers: protocols, the encoder and vectors, the data, and faults."""
    notes = []
    for number, protocol in enumerate(_protocols(systems)):
        heading = "Protocol" if number == 0 else f"{_mark(number)} Another protocol"
        notes.append(f"{heading}: {describe(protocol)}.")
    return notes + setting_notes(systems) + failed_captions(systems)


def setting_notes(systems: Sequence[System]) -> list[str]:
    """The part of `context` that holds beyond the test set."""
    notes = []
    settings = [system.facts["settings"] for system in systems if "settings" in system.facts]
    if settings:
        encoders = " and ".join(dict.fromkeys(encoder_title(s["encoder"]) for s in settings))
        vectors = " and ".join(dict.fromkeys(map(vectors_name, settings)))
        notes.append(f"Encoder: {encoders}. Word vectors: {vectors}.")
    if any(system.facts.get("baseline") == "rules" for system in systems):
        notes.append("The rules are given the boxes that people drew on the test photos.")
    return notes + data_notes(systems)


def failed_captions(systems: Sequence[System]) -> list[str]:
    """Sentences that name the systems whose captions are empty, repetitive or far too long."""
    distinct = list({system.name: system for system in systems}.values())
    return fault_notes(dict(zip(distinct_titles(distinct), distinct, strict=True)))


def kept_notes(systems: Sequence[System]) -> list[str]:
    """A sentence that names the systems whose models or captions `--keep` has taken over from other code."""
    kept = [system.title for system in systems if any(run.summary.get("kept") for run in system.runs)]
    if not kept:
        return []
    return [f"Another version of caplib's code made these, and they were kept: {'; '.join(dict.fromkeys(kept))}."]


def data_notes(systems: Sequence[System]) -> list[str]:
    notes = []
    if any(system.facts.get("reduced_photos") for system in systems):
        notes.append("The photos came reduced to 224×224, so scores are slightly below what the originals give.")
    notes += kept_notes(systems)
    return notes + demo_notes(*(system.facts.get("profile", "") for system in systems))


def demo_notes(*profiles: str) -> list[str]:
    return ["DEMO PROFILE: drawn scenes, not a result."] if "demo" in profiles else []


def vectors_name(settings: Mapping[str, Any]) -> str:
    if "rank" in settings.get("decoder", {}):
        return "the language model's own"
    return label(settings["text"]["vectors"], settings.get("vectors", {}).get("bert", ""))


def _protocols(systems: Sequence[System]) -> list[dict[str, Any]]:
    return list({describe(system.protocol): system.protocol for system in systems}.values())


def mean_text(values: Sequence[Any], scale: float, digits: int = 1) -> str:
    return ABSENT if None in values else f"{scale * np.mean(values):.{digits}f}"
