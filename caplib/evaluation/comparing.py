"""Is one system better than another?"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from caplib import store
from caplib.data.own.columns import FieldNotFoundError, Fields
from caplib.errors import CaplibError, Option, Part, first_of
from caplib.evaluation import learned, verdicts
from caplib.evaluation.files import References
from caplib.evaluation.intervals import (
    CONFIDENCE,
    RESAMPLES,
    ROUNDING,
    confidence_text,
    fewest_photos,
    interval,
)
from caplib.evaluation.metrics import (
    CUSTOM,
    DECIDING,
    WITHOUT_REFERENCES,
    Metric,
    describe_metric,
    recorded_metrics,
    with_custom,
)
from caplib.evaluation.results import PREDICTIONS, SCORES, System, custom_metrics_of, load_system, resampled
from caplib.evaluation.scoring import Scores, check_no_metrics, describe, evaluate, reference_set, title_width
from caplib.evaluation.system_faults import fault_notes, faults_of
from caplib.text.languages import language
from caplib.util.arrays import Floats

__all__ = ["compare", "compare_systems"]


def compare(
    a: str | Path,
    b: str | Path,
    references: References | None = None,
    *,
    images: str | Path | None = None,
    lang: str | None = None,
    cleaning: str | None = None,
    photo_field: str | None = None,
    caption_field: str | None = None,
    results_photo_field: str | None = None,
    results_caption_field: str | None = None,
    metrics: Sequence[Metric] = (),
) -> dict[str, Any]:
    """What `caplib compare --json` prints: A minus B on each metric with a 95% interval, and a verdict from CIDEr.

    A and B are results files or experiment folders. Without `references`, folders keep the scores that they hold.
    With them, everything is scored anew, in English and with the standard cleaning unless told. The fields are as
    in `score`. Those of the results apply to each file that has them. With `images`, the photos' folder, the
    captions are also scored anew, on SigLIPScore too. That gives the verdict only if there are no references.
    `metrics` are your own `Metric` records, and need `references`. Folders keep the custom metrics that they hold.
    "better" is "a", "b" or None. Where the evidence allows no verdict, as on too few photos, "no_verdict" says why.

    >>> import tempfile
    >>> from caplib import store
    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     store.write_json(a := Path(folder, "a.json"), {1: "a dog runs on grass", 2: "the red bus stops here"})
    ...     store.write_json(b := Path(folder, "b.json"), {1: "a cat", 2: "two cars"})
    ...     found = compare(a, b, references)
    >>> found["difference"] > 0, found["better"], list(found["no_verdict"])
    (True, None, ['too few photos'])
    """
    paths = [Path(side).expanduser() for side in (a, b)]
    for path in paths:
        if not path.exists():
            raise CaplibError(f"{path} does not exist. Pass a results file or an experiment's folder.")
    fields = Fields(photo_field, caption_field, lang or "en")
    results_fields = Fields(results_photo_field, results_caption_field, results=True)
    if references is None and images is None:
        check_no_metrics(metrics)
        first, second = (_load_scored(path, lang, cleaning) for path in paths)
        for unused in (fields, results_fields):
            for role in unused.named:
                raise CaplibError(
                    unused.option(role), " applies only with ", Option("references"), ". Pass that, or leave it out."
                )
    else:
        cleaning = cleaning or "standard"
        language(fields.lang).cleaning(cleaning)  # refused before any file is read
        annotated = reference_set(references, fields)
        measure = partial(
            evaluate,
            references=annotated,
            images=images,
            lang=fields.lang,
            cleaning=cleaning,
            meteor=False,
            metrics=metrics,
        )
        first, second = _score_both(paths, measure, results_fields)
    names = (str(a), str(b)) if first.name == second.name else (first.name, second.name)
    return compare_systems(first, second, names)


def compare_systems(
    first: System, second: System, names: tuple[str, str] | None = None, *, confidence: float = CONFIDENCE
) -> dict[str, Any]:
    """As `compare`, for systems that are loaded. The verdict calls them by `names`, or else by their titles.

    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, references, meteor=False)
    >>> found = compare_systems(System("mine", (run,)), System("twin", (run,)))
    >>> found["difference"], found["better"]
    (0.0, None)
    """
    a, b = names or (first.title, second.title)
    _check_comparable(first, second, a, b)
    scores_a, scores_b = resampled(first.runs), resampled(second.runs)
    photos = first.protocol["photos"]
    custom = custom_metrics_of([*first.runs, *second.runs])
    records = with_custom(custom)
    metrics = {
        key: _difference(scores_a[key], scores_b[key], records[key], photos, confidence)
        for key in scores_a
        if key in scores_b
    }
    decider = DECIDING if DECIDING in metrics else WITHOUT_REFERENCES
    no_verdict = verdicts.obstacles((first, second), (a, b), decider, metrics[decider], confidence)
    if no_verdict:
        metrics = {key: row | {"better": None} for key, row in metrics.items()}
    comparison = {
        "a": {"name": a, "seeds": len(first.runs), "faults": dict(faults_of(first))},
        "b": {"name": b, "seeds": len(second.runs), "faults": dict(faults_of(second))},
        "metric": decider,
        **{key: metrics[decider][key] for key in ("difference", "interval", "better")},
        "no_verdict": no_verdict,
        "notes": fault_notes({a: first, b: second}),
        "confidence": confidence,
        "covers_training_noise": not any(system.trained and len(system.runs) == 1 for system in (first, second)),
        "metrics": metrics,
        "resamples": RESAMPLES,
        "protocol": first.protocol,
    }
    if described := {key: describe_metric(metric) for key, metric in custom.items() if key in metrics}:
        comparison[CUSTOM] = described
    return comparison | {"verdict": verdicts.verdict_text(comparison)}


def comparison_text(comparison: dict[str, Any]) -> str:
    lines = [f"{side.upper()}: {comparison[side]['name']}, {comparison[side]['seeds']} run(s)" for side in "ab"]
    records = with_custom(recorded_metrics(comparison))
    width = title_width(records[key] for key in comparison["metrics"])
    lines += [
        "",
        f"{'x100':{width}}{'A':>8}{'B':>8}{'A - B':>8}   {confidence_text(comparison['confidence'])} interval",
    ]
    for metric, row in comparison["metrics"].items():
        if not (ends := verdicts.unusable_interval(row, records[metric])):
            ends = " to ".join(f"{100 * end:+z.1f}" for end in row["interval"])
        a, b, difference = (100 * row[key] for key in ("a", "b", "difference"))
        lines.append(f"{records[metric].title:{width}}{a:8.1f}{b:8.1f}{difference:+z8.1f}   {ends}")
    lines += ["", comparison["verdict"], f"Protocol: {describe(comparison['protocol'])}."]
    if WITHOUT_REFERENCES in comparison["metrics"]:
        lines.append(learned.CAVEAT)
    return "\n".join(lines)


def _difference(scores_a: Floats, scores_b: Floats, metric: Metric, photos: int, confidence: float) -> dict[str, Any]:
    """The difference on one metric, from each side's resampled scores. JSON has no infinity, so such an end is None."""
    difference = interval(scores_a, scores_b, confidence=confidence, photos=photos, limits=metric.limits)
    better = None
    if difference.low > ROUNDING:
        better = "a"
    elif difference.high < -ROUNDING:
        better = "b"
    return {
        "a": float(scores_a[:, 0].mean()),
        "b": float(scores_b[:, 0].mean()),
        "difference": difference.value,
        "interval": [end if math.isfinite(end) else None for end in (difference.low, difference.high)],
        "from_seeds": difference.from_seeds,
        "from_photos": difference.from_photos,
        "too_few_photos": difference.too_few_photos,
        "better": better,
    }


def _load_scored(path: Path, lang: str | None, cleaning: str | None) -> System:
    """A folder with the scores that it holds, which must be of the language and cleaning if those are given."""
    only_captions = any(path.glob(f"seed*/{PREDICTIONS}")) and not any(path.glob(f"**/{SCORES}"))
    if not path.is_dir() or only_captions:
        raise CaplibError(
            f"{path} holds captions that are not scored yet. ", Option("references", "FILE", verb="Pass"), "."
        )
    system = load_system(path)
    rules = language(lang or system.lang)
    allowed = [rules.protocol(name) for name in rules.cleanings if cleaning in (None, name)]
    if (lang or cleaning) and not any(each.items() <= system.protocol.items() for each in allowed):
        asked: list[Part] = []
        for name, value in (("lang", lang), ("cleaning", cleaning)):
            if value:
                asked += [Option(name, value), " "]
        raise CaplibError(
            f"{path} holds scores in {language(system.lang).name} from the {system.protocol['tokenizer']} tokenizer, "
            "which ",
            *asked,
            "cannot change. ",
            Option("references", "FILE", verb="Pass"),
            " to score its captions anew.",
        )
    return system


def _score_both(paths: list[Path], measure: Callable[..., Scores], fields: Fields) -> list[System]:
    """The named fields apply to each side that has them, and at least one side must."""
    systems, missing_fields = [], []
    for path in paths:
        try:
            systems.append(_score_system(path, measure, fields))
        except FieldNotFoundError as error:
            missing_fields.append(error)
            if len(missing_fields) == len(paths):
                raise
            try:
                systems.append(_score_system(path, measure, Fields()))
            except CaplibError:
                raise error from None
    return systems


def _score_system(path: Path, measure: Callable[..., Scores], fields: Fields) -> System:
    files = [*path.glob(PREDICTIONS), *sorted(path.glob(f"seed*/{PREDICTIONS}"))] if path.is_dir() else [path]
    if not files:
        raise CaplibError(
            f"{path} holds no seed0/{PREDICTIONS} to score. If it holds scores, leave out ",
            Option("references"),
            " and ",
            Option("images"),
            ".",
        )
    runs = tuple(measure(file, fields=fields) for file in files)
    for file, run in zip(files, runs, strict=True):
        if run.summary["protocol"] != runs[0].summary["protocol"]:
            raise CaplibError(f"{file} and {files[0]} caption different photos. Seeds must share one test set.")
    if not path.is_dir():
        return System(path.resolve().name, runs)
    stored = store.cached_manifest(files[0].with_name(SCORES))
    for run in runs:
        run.summary.update({key: stored[key] for key in ("trained", "baseline") if key in stored})
    return System(path.resolve().name, runs, tuple(file.parent for file in files))


def _check_comparable(first: System, second: System, a: str, b: str) -> None:
    photos = [set(system.runs[0].per_photo["image_id"]) for system in (first, second)]
    if unpaired := sorted(photos[0] ^ photos[1]):
        raise CaplibError(
            f"{a} and {b} caption different photos: {first_of(unpaired)} is in only one. "
            "A comparison pairs photos, so caption the same test set with both."
        )
    if len(photos[0]) < 2:
        raise CaplibError(
            f"{a} and {b} caption one photo, which gives no interval. Compare them on {fewest_photos()} or more."
        )
    if first.protocol != second.protocol:
        raise CaplibError(
            f"{a} was scored on {describe(first.protocol)}, and {b} on {describe(second.protocol)}. ",
            Option("references", "FILE", verb="Pass"),
            " to score both alike.",
        )
