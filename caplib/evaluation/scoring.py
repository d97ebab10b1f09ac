"""Captions' scores on every metric, with the protocol that they were made under."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from caplib import store
from caplib.data.own.annotation import Annotation, Rejected, has_words
from caplib.data.own.columns import Fields
from caplib.errors import CaplibError, InputWarning, first_of
from caplib.evaluation import learned
from caplib.evaluation.faults import count_faults, fault_of, fault_sentences
from caplib.evaluation.files import References, ReferenceSet, Results, name_of, note_left_out, result_annotations
from caplib.evaluation.metrics import (
    CUSTOM,
    METRICS,
    PHOTO_METRICS,
    WITHOUT_REFERENCES,
    Metric,
    Texts,
    custom_metrics,
    describe_metric,
    recorded_metrics,
    with_custom,
)
from caplib.evaluation.per_photo import check_replaceable, write_per_photo
from caplib.evaluation.photo_files import photo_files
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
    ids: dict[str, str] = field(default_factory=dict)  # for each image_id of `per_photo`, the results' own
    custom_metrics: dict[str, Metric] = field(default_factory=dict)


def score(
    results: Results,
    references: References | None = None,
    *,
    images: str | Path | None = None,
    per_photo: str | Path | None = None,
    lang: str = "en",
    cleaning: str = "standard",
    meteor: bool = True,
    photo_field: str | None = None,
    caption_field: str | None = None,
    results_photo_field: str | None = None,
    results_caption_field: str | None = None,
    metrics: Sequence[Metric] = (),
) -> dict[str, Any]:
    """What `caplib score --json` prints. Each argument is a file, or a mapping from ids to captions.

    METEOR is None when `meteor` is false, and None with a "hint" when there is no Java. `photo_field` and
    `caption_field` name the columns or keys of the references, and the other two those of the results.

    With `images`, the photos' folder, it adds SigLIPScore, which needs no references, and with references
    RefSigLIPScore. `per_photo` is a CSV file that gets each photo's scores. `metrics` are your own `Metric` records,
    which are computed beside caplib's.

    >>> known = {1: ["Ein Hund läuft im Schnee."], 2: ["Der rote Bus hält an."]}
    >>> scores = score({1: "ein hund läuft im schnee", 2: "der rote bus"}, known, lang="de", meteor=False)
    >>> round(100 * scores["Bleu_4"], 1), scores["protocol"]["photos"]
    (77.9, 2)
    """
    clean("", cleaning, lang)  # refuses an unknown language or cleaning before any file is read
    keys = list(with_custom(custom_metrics(metrics)))
    if per_photo is not None:
        per_photo = Path(per_photo).expanduser()
        check_replaceable(per_photo, keys)
    known = reference_set(references, Fields(photo_field, caption_field, lang))
    fields = Fields(results_photo_field, results_caption_field)
    scores = evaluate(
        results, known, images=images, lang=lang, cleaning=cleaning, meteor=meteor, fields=fields, metrics=metrics
    )
    if per_photo is not None:
        write_per_photo(per_photo, scores.per_photo, scores.ids, keys)
    return scores.summary


def reference_set(references: References | None, fields: Fields) -> ReferenceSet | None:
    if references is None:
        for role in fields.named:
            raise CaplibError(f"{fields.option(role)} applies only to references. Pass those, or leave it out.")
        return None
    return ReferenceSet(references, fields)


def evaluate(
    results: Results,
    references: References | ReferenceSet | None,
    *,
    images: str | Path | None = None,
    lang: str = "en",
    cleaning: str = "standard",
    meteor: bool = True,
    fields: Fields | None = None,
    metrics: Sequence[Metric] = (),
) -> Scores:
    """As `score`, with each photo's scores too. `fields` are those of the results.

    >>> known = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, known, meteor=False)
    >>> run.per_photo["CIDEr"].round(1).tolist()
    [10.0, 4.9]
    """
    if images is not None:
        learned.check_english(lang)
    ours = name_of(results, "The results")
    custom = custom_metrics(metrics)
    if references is None:
        if metrics:
            raise CaplibError("`metrics` are computed from references, and none were given. Pass the references too.")
        if cleaning != "standard":
            raise CaplibError("SigLIP reads captions as they are written. Without references, leave out --cleaning.")
        return _without_references(result_annotations(results, replace(fields or Fields(), lang=lang)), images, ours)
    known = references if isinstance(references, ReferenceSet) else ReferenceSet(references, Fields(lang=lang))
    annotations = result_annotations(results, replace(fields or Fields(), lang=lang))
    captions = known.pair(annotations, ours)
    results_of = dict(zip(captions, annotations, strict=True))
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
    names = (_names(known.annotations[key][0], results_of[key]) for key in wanted)
    photos = () if images is None else tuple(photo_files(names, images, ours))

    scores = _measure(
        Texts(said, list(wanted.values()), lang, photos), list(wanted), custom, skip=() if meteor else ("METEOR",)
    )
    scores.ids.update({key: results_of[key].id for key in wanted})
    if photos:
        written = [[each.caption for each in known.annotations[key] if _is_usable(each)] for key in wanted]
        _add_photo_metrics(scores, Texts([captions[key] for key in wanted], written, lang, photos), PHOTO_METRICS)
    if left_out:
        scores.summary["left_out"] = left_out
    _note_faults(scores, said, lang)
    scores.summary["protocol"] = {
        **language(lang).protocol(cleaning),
        "references_per_photo": round(sum(map(len, wanted.values())) / len(wanted), 2),
        "photos": len(wanted),
        "fingerprint": store.fingerprint({key: sorted(some) for key, some in wanted.items()}),
    }
    return scores


def _without_references(results: Sequence[Annotation], images: str | Path | None, name: str) -> Scores:
    if images is None:
        raise CaplibError("There is nothing to score the captions against. Pass their references, or --images DIR.")
    captions = [each.caption for each in results]
    check_language(captions, "en", name)
    photos = tuple(photo_files([_names(each) for each in results], images, name))
    keys = [photo.as_posix() for photo in photos]
    if repeated := [key for key, count in Counter(keys).items() if count > 1]:
        raise CaplibError(f"{name}: the photo {first_of(repeated)} has two captions. Keep one caption for each photo.")
    ids = {key: each.id for key, each in zip(keys, results, strict=True)}
    scores = Scores({}, pd.DataFrame({"image_id": keys}), ids)
    _add_photo_metrics(scores, Texts(captions, [], "en", photos), [WITHOUT_REFERENCES])
    _note_faults(scores, [" ".join(clean(caption)) for caption in captions], "en")
    fingerprint = store.fingerprint(sorted(map(store.digest, photos)))
    scores.summary["protocol"] = {"references_per_photo": 0, "photos": len(photos), "fingerprint": fingerprint}
    return scores


def _add_photo_metrics(scores: Scores, texts: Texts, keys: Iterable[str]) -> None:
    for key in keys:
        scores.summary[key], columns = PHOTO_METRICS[key].measure(texts)
        scores.per_photo[key] = columns[key]


def _names(*annotations: Annotation) -> list[str]:
    """What a photo may be found by: the file names that its annotations give, and then their ids."""
    return [*(each.photo for each in annotations if each.photo != each.id), *(each.id for each in annotations)]


def _note_faults(scores: Scores, said: Sequence[str], lang: str) -> None:
    """`said` are the cleaned captions, in the order of the table of photos."""
    lengths = scores.per_photo.get("reference_length", [None] * len(said))
    rules = language(lang)
    found = [fault_of(caption.split(), length, rules) for caption, length in zip(said, lengths, strict=True)]
    scores.summary["faults"] = count_faults(found)
    if len(said) > 1 and len(different := set(said)) == 1:
        fault = "the same" if any(different) else "empty"
        scores.summary["degenerate"] = f"All {len(said):,} captions are {fault}, so they say nothing about the photos."


def _is_usable(reference: Annotation) -> bool:
    return not isinstance(reference, Rejected) and has_words(reference.caption)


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


def _measure(texts: Texts, photos: list[str], custom: dict[str, Metric], skip: Collection[str]) -> Scores:
    metrics = METRICS | custom
    summary: dict[str, Any] = dict.fromkeys(metrics)
    table: dict[str, Any] = {"image_id": photos}
    hints = []
    for key, metric in metrics.items():
        if key in skip:
            continue
        if metric.available():
            summary[key], columns = metric.measure(texts)
            table |= columns
        else:
            hints.append(metric.hint)
    if hints:
        summary["hint"] = " ".join(hints)
    if custom:
        summary[CUSTOM] = {key: describe_metric(metric) for key, metric in custom.items()}
    return Scores(summary, pd.DataFrame(table), custom_metrics=custom)


def describe(protocol: Mapping[str, Any]) -> str:
    """A protocol as one phrase."""
    if not protocol["references_per_photo"]:
        return f"{protocol['photos']:,} photos, no references (test set {protocol['fingerprint'][:8]})"
    named = f" for {language(protocol['lang']).name}" if "lang" in protocol else ""
    meteor = f", METEOR with {protocol['meteor']}" if "meteor" in protocol else ""
    return (
        f"{protocol['photos']:,} photos, {protocol['references_per_photo']:g} references a photo, "
        f"{protocol['tokenizer']} tokenizer{named}, {protocol['references']}{meteor} "
        f"(test set {protocol['fingerprint'][:8]})"
    )


def title_width(metrics: Iterable[Metric]) -> int:
    """The width of the column of these metrics' titles, in the text that commands print."""
    return 1 + max(len(metric.title) for metric in metrics)


def caption_notes(summary: Mapping[str, Any]) -> list[str]:
    """Sentences on what is wrong with one run's captions."""
    if "degenerate" in summary:
        return [summary["degenerate"]]
    return fault_sentences(summary["faults"]) if "faults" in summary else []


def summary_text(summary: Mapping[str, Any]) -> str:
    metrics = with_custom(recorded_metrics(summary))
    shown = {key: metric for key, metric in metrics.items() if key in METRICS or key in summary}
    if not summary["protocol"]["references_per_photo"]:
        shown = {WITHOUT_REFERENCES: shown[WITHOUT_REFERENCES]}
    width, lines = title_width(shown.values()), []
    for key, metric in shown.items():
        value = "n/a" if summary.get(key) is None else f"{100 * summary[key]:.1f}"
        lines.append(f"{metric.title:{width}}{value:>7}")
    notes = caption_notes(summary)
    if "hint" in summary:
        notes.append(summary["hint"])
    if WITHOUT_REFERENCES in summary:
        notes.append(learned.CAVEAT)
    if "shuffled_CIDEr" in summary:
        notes.insert(0, f"With the photos shuffled, CIDEr is {100 * summary['shuffled_CIDEr']:.1f}.")
    return "\n".join([*lines, f"Scores x100. Protocol: {describe(summary['protocol'])}.", *notes])
