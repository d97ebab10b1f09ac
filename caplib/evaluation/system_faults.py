"""The failed captions of whole systems, and the notes that name them beside their scores."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from caplib import store
from caplib.evaluation.faults import FAULTS, count_faults, fault_of
from caplib.evaluation.results import PREDICTIONS, System
from caplib.evaluation.scoring import Scores
from caplib.text import clean
from caplib.text.languages import language

_MIN_SHARE = 0.01  # of the captions must have a fault before it is reported, but one empty caption is enough


def faults_of(system: System) -> Counter[str]:
    """As `count_faults`, summed over seeds. A baseline has none, since it only repeats others' captions."""
    total = Counter[str]()
    if "baseline" in system.facts:
        return total
    for number, run in enumerate(system.runs):
        counts = run.summary.get("faults", {})
        if system.folders and counts.get("captions") != len(run.per_photo):  # an older result, or some of its photos
            counts = _count_again(run, system.folders[number] / PREDICTIONS, system.lang)
        total.update(counts)
    return total


def fault_notes(systems: Mapping[str, System]) -> list[str]:
    """A sentence for each fault that names the systems which have it. The keys are what to call them."""
    counts = {title: faults_of(system) for title, system in systems.items()}
    notes = []
    for fault, name in FAULTS.items():
        named = []
        for title, system in systems.items():
            count, captions = counts[title][fault], counts[title]["captions"]
            if count and (fault == "empty" or count >= _MIN_SHARE * captions):
                named.append(f"{title} ({_how_many(counts[title], fault, len(system.runs))})")
        if named:
            notes.append(f"Captions are {name} for {_joined(named)}.")
    if alike := [title for title, system in systems.items() if _is_degenerate(system, counts[title])]:
        notes.append(f"Every photo gets the same caption from {_joined(alike)}, in at least one run.")
    return notes


def _is_degenerate(system: System, counts: Counter[str]) -> bool:
    if "baseline" in system.facts or counts["empty"] >= system.protocol["photos"]:
        return False
    return any("degenerate" in run.summary for run in system.runs)


def _how_many(counts: Counter[str], fault: str, runs: int) -> str:
    share = counts[fault] / counts["captions"]
    if runs == 1 or not 0.01 <= share <= 0.99:
        return f"{counts[fault]:,} of {counts['captions']:,}" + (f" over {runs} seeds" if runs > 1 else "")
    return f"{share:.0%}"


def _joined(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if items[1:] else items[0]


def _count_again(run: Scores, predictions: Path, lang: str) -> dict[str, int]:
    """Where a caption was not kept, its length still shows whether it was empty."""
    entries = store.read_json(predictions) if predictions.exists() else []
    captions = {str(entry["image_id"]): entry["caption"] for entry in entries}
    cleanings, tokenizer = language(lang).cleanings, run.summary["protocol"]["tokenizer"]
    cleaning = next((name for name, each in cleanings.items() if each.tokenizer == tokenizer), "standard")
    faults = []
    for photo, length, reference_length in run.per_photo[["image_id", "length", "reference_length"]].to_numpy():
        if photo in captions:
            faults.append(_fault(captions[photo], reference_length, cleaning, lang))
        else:
            faults.append(None if length else "empty")
    return count_faults(faults)


@functools.lru_cache(maxsize=2**18)  # a report asks about each system many times
def _fault(caption: str, reference_length: float, cleaning: str, lang: str) -> str | None:
    return fault_of(clean(caption, cleaning, lang), reference_length, language(lang))
