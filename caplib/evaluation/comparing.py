"""Is one system better than another?"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from caplib.data.own.columns import FieldNotFoundError, Fields
from caplib.errors import CaplibError, first_of
from caplib.evaluation import learned
from caplib.evaluation.files import References
from caplib.evaluation.intervals import CONFIDENCE, RESAMPLES, Interval, confidence_text, interval, resampled_scores
from caplib.evaluation.metrics import ALL_METRICS, DECIDING, WITHOUT_REFERENCES
from caplib.evaluation.results import PREDICTIONS, SCORES, System, load_system
from caplib.evaluation.scoring import Scores, describe, evaluate, reference_set, title_width
from caplib.text.languages import language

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
) -> dict[str, Any]:
    """What `caplib compare --json` prints: A minus B on each metric with a 95% interval, and a verdict from CIDEr.

    A and B are results files or experiment folders. Without `references`, folders keep the scores that they hold.
    With them, everything is scored anew, in English and with the standard cleaning unless told. The fields are as
    in `score`. Those of the results apply to each file that has them. With `images`, the photos' folder, the
    captions are also scored anew, on SigLIPScore too. That gives the verdict only if there are no references.

    >>> import tempfile
    >>> from caplib import store
    >>> known = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     store.write_json(a := Path(folder, "a.json"), {1: "a dog runs on grass", 2: "the red bus stops here"})
    ...     store.write_json(b := Path(folder, "b.json"), {1: "a cat", 2: "two cars"})
    ...     compare(a, b, known)["better"]
    'a'
    """
    paths = [Path(side).expanduser() for side in (a, b)]
    for path in paths:
        if not path.exists():
            raise CaplibError(f"{path} does not exist. Pass a results file or an experiment's folder.")
    fields = Fields(photo_field, caption_field, lang or "en")
    results_fields = Fields(results_photo_field, results_caption_field, results=True)
    if references is None and images is None:
        first, second = (_stored(path, lang, cleaning) for path in paths)
        for unused in (fields, results_fields):
            for role in unused.named:
                raise CaplibError(f"{unused.option(role)} applies only with --references. Pass that, or leave it out.")
    else:
        language(fields.lang).cleaning(cleaning := cleaning or "standard")  # refused before any file is read
        known = reference_set(references, fields)
        measure = partial(evaluate, references=known, images=images, lang=fields.lang, cleaning=cleaning, meteor=False)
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
    ours, theirs = (resampled_scores([run.per_photo for run in system.runs]) for system in (first, second))
    metrics = {}
    for metric in [key for key in ours if key in theirs]:
        difference = interval(ours[metric], theirs[metric], confidence=confidence, photos=first.protocol["photos"])
        metrics[metric] = {
            "a": float(ours[metric][:, 0].mean()),
            "b": float(theirs[metric][:, 0].mean()),
            "difference": difference.value,
            "interval": [difference.low, difference.high],
            "from_seeds": difference.from_seeds,
            "from_photos": difference.from_photos,
            "better": _better(difference),
        }
    decider = DECIDING if DECIDING in metrics else WITHOUT_REFERENCES
    deciding = metrics[decider]
    single = [name for name, system in ((a, first), (b, second)) if system.trained and len(system.runs) == 1]
    return {
        "a": {"name": a, "seeds": len(first.runs)},
        "b": {"name": b, "seeds": len(second.runs)},
        "metric": decider,
        **{key: deciding[key] for key in ("difference", "interval", "better")},
        "verdict": _verdict(a, b, decider, deciding, single, confidence_text(confidence)),
        "confidence": confidence,
        "covers_training_noise": not single,
        "metrics": metrics,
        "resamples": RESAMPLES,
        "protocol": first.protocol,
    }


def comparison_text(found: dict[str, Any]) -> str:
    lines = [f"{side.upper()}: {found[side]['name']}, {found[side]['seeds']} run(s)" for side in "ab"]
    width = title_width(found["metrics"])
    lines += ["", f"{'x100':{width}}{'A':>8}{'B':>8}{'A - B':>8}   95% interval"]
    for metric, row in found["metrics"].items():
        a, b, difference, low, high = (100 * x for x in (row["a"], row["b"], row["difference"], *row["interval"]))
        title = ALL_METRICS[metric].title
        lines.append(f"{title:{width}}{a:8.1f}{b:8.1f}{difference:+8.1f}   {low:+.1f} to {high:+.1f}")
    lines += ["", found["verdict"], f"Protocol: {describe(found['protocol'])}."]
    return "\n".join([*lines, learned.CAVEAT] if WITHOUT_REFERENCES in found["metrics"] else lines)


def _better(difference: Interval) -> str | None:
    rounding = 1e-9  # equal runs summed in another order are still equal
    return "a" if difference.low > rounding else "b" if difference.high < -rounding else None


def _verdict(a: str, b: str, metric: str, result: dict[str, Any], single: list[str], level: str) -> str:
    difference, (low, high) = 100 * result["difference"], (100 * end for end in result["interval"])
    if result["better"] is None:
        text = f"No clear difference: {a} minus {b} is {difference:+.1f} {metric} points "
        text += f"({level} interval {low:+.1f} to {high:+.1f})."
    else:
        if result["better"] == "b":
            a, b, difference, low, high = b, a, -difference, -high, -low
        text = f"{a} scores higher than {b}, by {difference:.1f} {metric} points "
        text += f"({level} interval {low:.1f} to {high:.1f})."
    if single:
        who = "Each side has" if len(single) == 2 else f"{single[0]} has"
        text += f" {who} one run, so training noise is not covered: another seed could change this."
    return text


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
    return System(path.resolve().name, runs)


def _check_comparable(first: System, second: System, a: str, b: str) -> None:
    photos = [set(system.runs[0].per_photo["image_id"]) for system in (first, second)]
    if unpaired := sorted(photos[0] ^ photos[1]):
        raise CaplibError(
            f"{a} and {b} caption different photos: {first_of(unpaired)} is in only one. "
            "A comparison pairs photos, so caption the same test set with both."
        )
    if len(photos[0]) < 2:
        raise CaplibError(f"{a} and {b} caption one photo, which gives no interval. Compare them on two or more.")
    if first.protocol != second.protocol:
        raise CaplibError(
            f"{a} was scored on {describe(first.protocol)}, and {b} on {describe(second.protocol)}. "
            "Pass --references FILE to score both alike."
        )
