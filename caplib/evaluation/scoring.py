"""Captions' scores on every metric, with the protocol that they were made under."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from caplib import store
from caplib.data.own.annotation import Rejected, has_words
from caplib.data.own.columns import Fields
from caplib.errors import CaplibError, InputWarning, first_of
from caplib.evaluation.files import References, ReferenceSet, Results, name_of, note_left_out, result_annotations
from caplib.evaluation.metrics import METRICS, Texts
from caplib.text import clean
from caplib.text.detection import check_language
from caplib.text.languages import language

__all__ = ["Scores", "evaluate", "score"]


@dataclass(frozen=True)
class Scores:
    """A set's scores with their protocol, and for each photo what an interval needs.

    >>> known = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, known, meteor=False)
    >>> round(run.summary["Bleu_1"], 2), run.per_photo["length"].tolist()
    (0.78, [5, 3])
    """

    summary: dict[str, Any]
    per_photo: pd.DataFrame


def score(
    results: Results,
    references: References,
    *,
    lang: str = "en",
    cleaning: str = "standard",
    meteor: bool = True,
    photo_field: str | None = None,
    caption_field: str | None = None,
    results_photo_field: str | None = None,
    results_caption_field: str | None = None,
) -> dict[str, Any]:
    """What `caplib score --json` prints. Each argument is a file, or a mapping from ids to captions.

    METEOR is None when `meteor` is false, and None with a "hint" when there is no Java. `photo_field` and
    `caption_field` name the columns or keys of the references, and the other two those of the results.

    >>> known = {1: ["Ein Hund läuft im Schnee."], 2: ["Der rote Bus hält an."]}
    >>> scores = score({1: "ein hund läuft im schnee", 2: "der rote bus"}, known, lang="de", meteor=False)
    >>> round(100 * scores["Bleu_4"], 1), scores["protocol"]["photos"]
    (77.9, 2)
    """
    clean("", cleaning, lang)  # refuses an unknown language or cleaning before any file is read
    known = ReferenceSet(references, Fields(photo_field, caption_field, lang))
    fields = Fields(results_photo_field, results_caption_field)
    return evaluate(results, known, lang=lang, cleaning=cleaning, meteor=meteor, fields=fields).summary


def evaluate(
    results: Results,
    references: References | ReferenceSet,
    *,
    lang: str = "en",
    cleaning: str = "standard",
    meteor: bool = True,
    fields: Fields | None = None,
) -> Scores:
    """As `score`, with each photo's scores too. `fields` are those of the results.

    >>> known = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, known, meteor=False)
    >>> run.per_photo["CIDEr"].round(1).tolist()
    [10.0, 4.9]
    """
    known = references if isinstance(references, ReferenceSet) else ReferenceSet(references, Fields(lang=lang))
    ours = name_of(results, "The results")
    captions = known.pair(result_annotations(results, fields or Fields()), ours)
    check_language((each.caption for key in captions for each in known.annotations[key]), lang, known.name)
    if isinstance(results, str | Path):  # a model that is being trained may still write its starting model's language
        check_language(captions.values(), lang, ours)
    wanted, left_out = _usable_references(known, captions, cleaning, lang)
    if len(wanted) < 2:
        raise CaplibError(
            f"{ours}: {'only one photo' if wanted else 'no photo'} to score. CIDEr weighs words by how few photos use "
            "them, so it is undefined for a single photo. Score two or more."
        )
    said = [" ".join(clean(captions[key], cleaning, lang)) for key in wanted]

    scores = _measure(Texts(said, list(wanted.values()), lang), list(wanted), skip=() if meteor else ("METEOR",))
    if left_out:
        scores.summary["left_out"] = left_out
    if len(different := set(said)) == 1:
        fault = "the same" if any(different) else "empty"
        scores.summary["degenerate"] = f"All {len(said):,} captions are {fault}, so they say nothing about the photos."
    scores.summary["protocol"] = {
        **language(lang).protocol(cleaning),
        "references_per_photo": round(sum(map(len, wanted.values())) / len(wanted), 2),
        "photos": len(wanted),
        "fingerprint": store.fingerprint({key: sorted(some) for key, some in wanted.items()}),
    }
    return scores


def _usable_references(
    known: ReferenceSet, photos: Iterable[str], cleaning: str, lang: str
) -> tuple[dict[str, list[str]], dict[str, int]]:
    """The photos' cleaned references, and the counts of what was left out.

    A photo whose references are all rejected is not scored: its data set says that it cannot be described.
    """
    wanted, rejected, wordless, undescribed = dict[str, list[str]](), [], [], []
    for key in photos:
        accepted = [each for each in known.annotations[key] if not isinstance(each, Rejected)]
        rejected += [each for each in known.annotations[key] if isinstance(each, Rejected)]
        if not accepted:
            undescribed.append(key)
            continue
        cleaned = [" ".join(clean(each.caption, cleaning, lang)) for each in accepted]
        wanted[key] = [text for text in cleaned if has_words(text)]
        wordless += [each for each, text in zip(accepted, cleaned, strict=True) if not has_words(text)]
    if empty := [key for key, some in wanted.items() if not some]:
        raise CaplibError(f"Photo {first_of(empty)} has no words in {known.name}. Give it a caption, or leave it out.")
    if rejected:
        note_left_out(known.name, rejected, "is flagged as rejected or canned")
    if wordless:
        note_left_out(known.name, wordless, "has no words")
    if undescribed:
        note = f"Photo {first_of(undescribed)} has only rejected references in {known.name}, and is not scored."
        warnings.warn(note, InputWarning, stacklevel=1)
    counts = {"rejected_references": len(rejected), "wordless_references": len(wordless), "photos": len(undescribed)}
    return wanted, {what: count for what, count in counts.items() if count}


def _measure(texts: Texts, photos: list[str], skip: Collection[str]) -> Scores:
    summary: dict[str, Any] = dict.fromkeys(METRICS)
    table: dict[str, Any] = {"image_id": photos}
    hints = []
    for key, metric in METRICS.items():
        if key in skip:
            continue
        if metric.available():
            summary[key], columns = metric.measure(texts)
            table |= columns
        else:
            hints.append(metric.hint)
    if hints:
        summary["hint"] = " ".join(hints)
    return Scores(summary, pd.DataFrame(table))


def describe(protocol: Mapping[str, Any]) -> str:
    """A protocol as one phrase."""
    named = f" for {language(protocol['lang']).name}" if "lang" in protocol else ""
    meteor = f", METEOR with {protocol['meteor']}" if "meteor" in protocol else ""
    return (
        f"{protocol['photos']:,} photos, {protocol['references_per_photo']:g} references a photo, "
        f"{protocol['tokenizer']} tokenizer{named}, {protocol['references']}{meteor} "
        f"(test set {protocol['fingerprint'][:8]})"
    )


def title_width() -> int:
    """The width of the column of metrics' titles, in the text that commands print."""
    return 1 + max(len(metric.title) for metric in METRICS.values())


def summary_text(summary: Mapping[str, Any]) -> str:
    width, lines = title_width(), []
    for key, metric in METRICS.items():
        value = "n/a" if summary.get(key) is None else f"{100 * summary[key]:.1f}"
        lines.append(f"{metric.title:{width}}{value:>7}")
    notes = [summary[key] for key in ("degenerate", "hint") if key in summary]
    if "shuffled_CIDEr" in summary:
        notes.insert(0, f"With the photos shuffled, CIDEr is {100 * summary['shuffled_CIDEr']:.1f}.")
    return "\n".join([*lines, f"Scores x100. Protocol: {describe(summary['protocol'])}.", *notes])
