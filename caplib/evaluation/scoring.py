"""Captions' scores on every metric, with the protocol that they were made under."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from caplib import store
from caplib.data.own.annotation import Annotation, Rejected, has_words, key_of
from caplib.data.own.columns import Fields
from caplib.errors import CaplibError, InputWarning, Option, first_of
from caplib.evaluation import learned
from caplib.evaluation.faults import count_faults, fault_of, fault_sentences
from caplib.evaluation.files import (
    References,
    ReferenceSet,
    Results,
    check_replaceable,
    name_of,
    note_left_out,
    photo_files,
    result_annotations,
    write_per_photo,
)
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
from caplib.text import clean
from caplib.text.detection import check_language
from caplib.text.languages import language

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Scores", "evaluate", "score"]


@dataclass(frozen=True)
class Scores:
    """A set's scores with their protocol, and for each photo what an interval needs.

    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, references, meteor=False)
    >>> round(run.summary["Bleu_1"], 2), run.per_photo["length"].tolist()
    (0.78, [5, 3])
    """

    summary: dict[str, Any]
    per_photo: "pd.DataFrame"
    ids: dict[str, str] = field(default_factory=dict)  # for each image_id of `per_photo`, the results' own
    custom_metrics: dict[str, Metric] = field(default_factory=dict)


@dataclass(frozen=True)
class _Measured:
    """`Scores` with plain columns in place of its table, so that a summary does not wait for pandas to load."""

    summary: dict[str, Any]
    columns: dict[str, Any]
    ids: dict[str, str] = field(default_factory=dict)
    custom_metrics: dict[str, Metric] = field(default_factory=dict)

    def with_table(self) -> Scores:
        import pandas as pd

        return Scores(self.summary, pd.DataFrame(self.columns), self.ids, self.custom_metrics)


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

    >>> references = {1: ["Ein Hund läuft im Schnee."], 2: ["Der rote Bus hält an."]}
    >>> scores = score({1: "ein hund läuft im schnee", 2: "der rote bus"}, references, lang="de", meteor=False)
    >>> round(100 * scores["Bleu_4"], 1), scores["protocol"]["photos"]
    (77.9, 2)
    """
    clean("", cleaning, lang)  # refuses an unknown language or cleaning before any file is read
    keys = list(with_custom(custom_metrics(metrics)))
    if per_photo is not None:
        per_photo = Path(per_photo).expanduser()
        check_replaceable(per_photo, keys)
    annotated = reference_set(references, Fields(photo_field, caption_field, lang))
    fields = Fields(results_photo_field, results_caption_field)
    scores = _evaluate(results, annotated, images, lang, cleaning, meteor, fields, metrics)
    if per_photo is not None:
        write_per_photo(per_photo, scores.with_table().per_photo, scores.ids, keys)
    return scores.summary


def reference_set(references: References | None, fields: Fields) -> ReferenceSet | None:
    if references is None:
        if fields.named:
            option = fields.option(next(iter(fields.named)))
            raise CaplibError(option, " applies only to references. Pass those, or leave it out.")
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
    files: Mapping[Any, Path] | None = None,
) -> Scores:
    """As `score`, with each photo's scores too. `fields` are those of the results.

    `files` gives each id's photo to `metrics` that need it. Unlike `images`, it adds no metric.

    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, references, meteor=False)
    >>> run.per_photo["CIDEr"].round(1).tolist()
    [10.0, 4.9]
    """
    return _evaluate(results, references, images, lang, cleaning, meteor, fields, metrics, files).with_table()


def _evaluate(
    results: Results,
    references: References | ReferenceSet | None,
    images: str | Path | None,
    lang: str,
    cleaning: str,
    meteor: bool,
    fields: Fields | None,
    metrics: Sequence[Metric],
    files: Mapping[Any, Path] | None = None,
) -> _Measured:
    if images is not None:
        learned.check_english(lang)
    custom = custom_metrics(metrics)
    source = name_of(results, "The results")
    fields = replace(fields or Fields(), lang=lang)
    if references is None:
        check_no_metrics(metrics)
        if cleaning != "standard":
            raise CaplibError("SigLIP reads captions as they are written. Without references, leave out --cleaning.")
        return _without_references(result_annotations(results, fields), images, source)

    # Pair each caption with its photo's references, and clean both.
    annotated = references if isinstance(references, ReferenceSet) else ReferenceSet(references, Fields(lang=lang))
    annotations = result_annotations(results, fields)
    captions = annotated.pair(annotations, source)
    results_of = dict(zip(captions, annotations, strict=True))
    check_language((each.caption for key in captions for each in annotated.annotations[key]), lang, annotated.name)
    if isinstance(results, str | Path):  # a model that is being trained may still write its starting model's language
        check_language(captions.values(), lang, source)
    cleaned_references, left_out = _usable_references(annotated, captions, cleaning, lang)
    if len(cleaned_references) < 2:
        how_many = "only one photo" if cleaned_references else "no photo"
        raise CaplibError(
            f"{source}: {how_many} to score. CIDEr weighs words by how few photos use "
            "them, so it is undefined for a single photo. Score two or more."
        )
    keys = list(cleaned_references)
    cleaned_captions = [" ".join(clean(captions[key], cleaning, lang)) for key in keys]
    photos: tuple[Path, ...] = ()
    if images is not None:
        names = [_photo_names(annotated.annotations[key][0], results_of[key]) for key in keys]
        photos = tuple(photo_files(names, images, source))
    elif files:
        by_key = {key_of(image_id): file for image_id, file in files.items()}
        photos = tuple(by_key[key_of(results_of[key].id)] for key in keys)

    written_references = [_as_written(annotated.annotations[key]) for key in keys]
    written = Texts([captions[key] for key in keys], written_references, lang, photos)
    texts = Texts(cleaned_captions, list(cleaned_references.values()), lang, photos, written)
    scores = _measure(texts, keys, custom, skip=() if meteor else ("METEOR",))
    scores.ids.update({key: results_of[key].id for key in keys})
    if images is not None:
        _add_photo_metrics(scores, texts, PHOTO_METRICS)
    if left_out:
        scores.summary["left_out"] = left_out
    _record_faults(scores, cleaned_captions, lang)
    scores.summary["protocol"] = _protocol(cleaned_references, cleaning, lang)
    return scores


def check_no_metrics(metrics: Sequence[Metric]) -> None:
    """Refuse custom metrics in a call that has no references."""
    if metrics:
        raise CaplibError("`metrics` are computed from references, and none were given. Pass the references too.")


def _protocol(references: Mapping[str, list[str]], cleaning: str, lang: str) -> dict[str, Any]:
    """All that must be equal before two scores can be compared."""
    reference_count = sum(len(group) for group in references.values())
    return {
        **language(lang).protocol(cleaning),
        "references_per_photo": round(reference_count / len(references), 2),
        "photos": len(references),
        "fingerprint": store.fingerprint({key: sorted(group) for key, group in references.items()}),
    }


def _without_references(results: Sequence[Annotation], images: str | Path | None, name: str) -> _Measured:
    if images is None:
        raise CaplibError(
            "There is nothing to score the captions against. Pass their references, or ", Option("images", "DIR"), "."
        )
    captions = [each.caption for each in results]
    check_language(captions, "en", name)
    photos = tuple(photo_files([_photo_names(each) for each in results], images, name))
    keys = [photo.as_posix() for photo in photos]
    if repeated := [key for key, count in Counter(keys).items() if count > 1]:
        raise CaplibError(f"{name}: the photo {first_of(repeated)} has two captions. Keep one caption for each photo.")
    ids = {key: each.id for key, each in zip(keys, results, strict=True)}
    scores = _Measured({}, {"image_id": keys}, ids)
    _add_photo_metrics(scores, Texts(captions, [], "en", photos), [WITHOUT_REFERENCES])
    _record_faults(scores, [" ".join(clean(caption)) for caption in captions], "en")
    fingerprint = store.fingerprint(sorted(map(store.digest, photos)))
    scores.summary["protocol"] = {"references_per_photo": 0, "photos": len(photos), "fingerprint": fingerprint}
    return scores


def _add_photo_metrics(scores: _Measured, texts: Texts, keys: Iterable[str]) -> None:
    for key in keys:
        scores.summary[key], columns = PHOTO_METRICS[key].measure(texts)
        scores.columns[key] = columns[key]


def _photo_names(*annotations: Annotation) -> list[str]:
    """What a photo may be found by: the file names that its annotations give, and then their ids."""
    return [*(each.photo for each in annotations if each.photo != each.id), *(each.id for each in annotations)]


def _record_faults(scores: _Measured, captions: Sequence[str], lang: str) -> None:
    """The captions are cleaned, and in the order of the table of photos."""
    lengths = scores.columns.get("reference_length", [None] * len(captions))
    rules = language(lang)
    faults = [fault_of(caption.split(), length, rules) for caption, length in zip(captions, lengths, strict=True)]
    scores.summary["faults"] = count_faults(faults)
    if len(captions) > 1 and len(set(captions)) == 1:
        fault = "the same" if captions[0] else "empty"
        scores.summary["degenerate"] = (
            f"All {len(captions):,} captions are {fault}, so they say nothing about the photos."
        )


def _as_written(references: Iterable[Annotation]) -> list[str]:
    """The text of each usable reference, without cleaning."""
    return [each.caption for each in references if not isinstance(each, Rejected) and has_words(each.caption)]


def _usable_references(
    annotated: ReferenceSet, photos: Iterable[str], cleaning: str, lang: str
) -> tuple[dict[str, list[str]], dict[str, int]]:
    """The photos' cleaned references, and the counts of what was left out.

    A photo whose references are all rejected is not scored: its data set says that it cannot be described.
    """
    usable: dict[str, list[str]] = {}
    rejected, wordless, all_rejected = [], [], []
    for key in photos:
        for each in annotated.annotations[key]:
            if isinstance(each, Rejected):
                rejected.append(each)
                continue
            texts = usable.setdefault(key, [])
            if has_words(text := " ".join(clean(each.caption, cleaning, lang))):
                texts.append(text)
            else:
                wordless.append(each)
        if key not in usable:
            all_rejected.append(key)
    if empty := [key for key, group in usable.items() if not group]:
        raise CaplibError(
            f"Photo {first_of(empty)} has no words in {annotated.name}. Give it a caption, or leave it out."
        )
    if rejected:
        note_left_out(annotated.name, rejected, "is flagged as rejected or canned")
    if wordless:
        note_left_out(annotated.name, wordless, "has no words")
    if all_rejected:
        note = f"Photo {first_of(all_rejected)} has only rejected references in {annotated.name}, and is not scored."
        warnings.warn(note, InputWarning, stacklevel=1)
    counts = {"rejected_references": len(rejected), "wordless_references": len(wordless), "photos": len(all_rejected)}
    return usable, {what: count for what, count in counts.items() if count}


def _measure(texts: Texts, photos: list[str], custom: dict[str, Metric], skip: Collection[str]) -> _Measured:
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
    return _Measured(summary, table, custom_metrics=custom)


def describe(protocol: Mapping[str, Any]) -> str:
    """A protocol as one phrase."""
    if not protocol["references_per_photo"]:
        return f"{protocol['photos']:,} photos, no references (test set {protocol['fingerprint'][:8]})"
    named = f" for {language(protocol['lang']).name}" if "lang" in protocol else ""
    meteor = f", METEOR with {protocol['meteor']}" if "meteor" in protocol else ""
    return (
        f"{protocol['photos']:,} photos, {protocol['references_per_photo']:g} references per photo, "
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
    width = title_width(shown.values())
    lines = []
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
