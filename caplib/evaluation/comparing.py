"""Is one system better than another?"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from caplib import store
from caplib.data.own.columns import FieldNotFoundError, Fields
from caplib.errors import CaplibError, first_of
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
from caplib.evaluation.scoring import Scores, describe, evaluate, reference_set, title_width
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
    >>> known = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     store.write_json(a := Path(folder, "a.json"), {1: "a dog runs on grass", 2: "the red bus stops here"})
    ...     store.write_json(b := Path(folder, "b.json"), {1: "a cat", 2: "two cars"})
    ...     found = compare(a, b, known)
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
        if metrics:
            raise CaplibError("`metrics` are computed from references, and none were given. Pass the references too.")
        first, second = (_stored(path, lang, cleaning) for path in paths)
        for unused in (fields, results_fields):
            for role in unused.named:
                raise CaplibError(f"{unused.option(role)} applies only with --references. Pass that, or leave it out.")
    else:
        language(fields.lang).cleaning(cleaning := cleaning or "standard")  # refused before any file is read
        known = reference_set(references, fields)
        measure = partial(
            evaluate,
            references=known,
            images=images,
            lang=fields.lang,
            cleaning=cleaning,
            meteor=False,
            metrics=metrics,
        )
        first, second = _scored(paths, measure, results_fields)
    names = (str(a), str(b)) if first.name == second.name else (first.name, second.name)
    return compare_systems(first, second, names)


def compare_systems(
    first: System, second: System, names: tuple[str, str] | None = None, *, confidence: float = CONFIDENCE
) -> dict[str, Any]:
    """As `compare`, for systems that are loaded. The verdict calls them by `names`, or else by their titles.

    >>> known = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, known, meteor=False)
    >>> found = compare_systems(System("mine", (run,)), System("twin", (run,)))
    >>> found["difference"], found["better"]
    (0.0, None)
    """
    a, b = names or (first.title, second.title)
    _check_comparable(first, second, a, b)
    ours, theirs = resampled(first.runs), resampled(second.runs)
    photos = first.protocol["photos"]
    custom = custom_metrics_of([*first.runs, *second.runs])
    records = with_custom(custom)
    metrics = {key: _row(ours[key], theirs[key], records[key], photos, confidence) for key in ours if key in theirs}
    decider = DECIDING if DECIDING in metrics else WITHOUT_REFERENCES
    no_verdict = verdicts.obstacles((first, second), (a, b), decider, metrics[decider], confidence)
    if no_verdict:
        metrics = {key: row | {"better": None} for key, row in metrics.items()}
    found = {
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
        found[CUSTOM] = described
    return found | {"verdict": verdicts.verdict_text(found)}


def comparison_text(found: dict[str, Any]) -> str:
    lines = [f"{side.upper()}: {found[side]['name']}, {found[side]['seeds']} run(s)" for side in "ab"]
    records = with_custom(recorded_metrics(found))
    width = title_width(records[key] for key in found["metrics"])
    lines += ["", f"{'x100':{width}}{'A':>8}{'B':>8}{'A - B':>8}   {confidence_text(found['confidence'])} interval"]
    for metric, row in found["metrics"].items():
        if not (ends := verdicts.unusable_interval(row, records[metric])):
            ends = " to ".join(f"{100 * end:+z.1f}" for end in row["interval"])
        a, b, difference = (100 * row[key] for key in ("a", "b", "difference"))
        lines.append(f"{records[metric].title:{width}}{a:8.1f}{b:8.1f}{difference:+z8.1f}   {ends}")
    lines += ["", found["verdict"], f"Protocol: {describe(found['protocol'])}."]
    return "\n".join([*lines, learned.CAVEAT] if WITHOUT_REFERENCES in found["metrics"] else lines)


def _row(ours: Floats, theirs: Floats, metric: Metric, photos: int, confidence: float) -> dict[str, Any]:
    """The difference on one metric, from each side's resampled scores. JSON has no infinity, so such an end is None."""
    difference = interval(ours, theirs, confidence=confidence, photos=photos, limits=metric.limits)
    return {
        "a": float(ours[:, 0].mean()),
        "b": float(theirs[:, 0].mean()),
        "difference": difference.value,
        "interval": [end if math.isfinite(end) else None for end in (difference.low, difference.high)],
        "from_seeds": difference.from_seeds,
        "from_photos": difference.from_photos,
        "too_few_photos": difference.too_few_photos,
        "better": "a" if difference.low > ROUNDING else "b" if difference.high < -ROUNDING else None,
    }


def _stored(path: Path, lang: str | None, cleaning: str | None) -> System:
    """A folder with the scores that it holds, which must be of the language and cleaning if those are given."""
    if not path.is_dir() or (not any(path.glob(f"**/{SCORES}")) and any(path.glob(f"seed*/{PREDICTIONS}"))):
        raise CaplibError(f"{path} holds captions that are not scored yet. Pass --references FILE.")
    system = load_system(path)
    rules = language(lang or system.lang)
    fitting = [rules.protocol(name) for name in rules.cleanings if cleaning in (None, name)]
    if (lang or cleaning) and not any(each.items() <= system.protocol.items() for each in fitting):
        asked = " ".join(f"--{name} {value}" for name, value in (("lang", lang), ("cleaning", cleaning)) if value)
        raise CaplibError(
            f"{path} holds scores in {language(system.lang).name} from the {system.protocol['tokenizer']} tokenizer, "
            f"which {asked} cannot change. Pass --references FILE to score its captions anew."
        )
    return system


def _scored(paths: list[Path], measure: Callable[..., Scores], fields: Fields) -> list[System]:
    systems, lacking = [], []
    for path in paths:
        try:
            systems.append(_system(path, measure, fields))
        except FieldNotFoundError as error:
            lacking.append(error)
            if len(lacking) == len(paths):
                raise
            try:
                systems.append(_system(path, measure, Fields()))
            except CaplibError:
                raise error from None
    return systems


def _system(path: Path, measure: Callable[..., Scores], fields: Fields) -> System:
    files = [*path.glob(PREDICTIONS), *sorted(path.glob(f"seed*/{PREDICTIONS}"))] if path.is_dir() else [path]
    if not files:
        raise CaplibError(
            f"{path} holds no seed0/{PREDICTIONS} to score. If it holds scores, leave out --references and --images."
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
            f"{a} was scored on {describe(first.protocol)}, and {b} on {describe(second.protocol)}. "
            "Pass --references FILE to score both alike."
        )
