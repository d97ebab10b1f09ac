"""The results folder: <experiment>/seed<N>/ holds scores.json, per_photo.csv, predictions.json and history.csv."""

import math
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from caplib import store
from caplib.errors import CaplibError, InputWarning
from caplib.evaluation.files import read_results
from caplib.evaluation.intervals import RESAMPLES, ROUNDING, Interval, interval, resampled_scores
from caplib.evaluation.metrics import CUSTOM, HEADLINE, METRICS, Metric, recorded_metrics, with_custom
from caplib.evaluation.scoring import Scores
from caplib.store import legacy
from caplib.store.staging import scratch_folder
from caplib.text.languages import language_of
from caplib.util.arrays import Floats

__all__ = ["System", "load_results", "load_system"]

SCORES, PER_PHOTO, PREDICTIONS, HISTORY = FILES = ("scores.json", "per_photo.csv", "predictions.json", "history.csv")
EARLIER = "earlier"
METRICS_VERSION = "metrics_version"  # the key in scores.json for what `metrics_version` gave


@dataclass(frozen=True)
class System:
    """The runs of one experiment, by seed. `folders` is empty for a system that was scored from a results file.

    >>> from caplib.evaluation.scoring import evaluate
    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, references, meteor=False)
    >>> system = System("mine", (run,))
    >>> system.title, system.lang, system.protocol["photos"]
    ('mine', 'en', 2)
    """

    name: str
    runs: tuple[Scores, ...]
    folders: tuple[Path, ...] = ()

    @property
    def facts(self) -> dict[str, Any]:
        """The first run's scores.json. All but its scores and provenance hold for every run."""
        return self.runs[0].summary

    @property
    def title(self) -> str:
        return self.facts.get("title", self.name)

    @property
    def protocol(self) -> dict[str, Any]:
        return self.facts["protocol"]

    @property
    def lang(self) -> str:
        """The code of the language that it was scored in."""
        return language_of(self.protocol).code

    @property
    def trained(self) -> bool:
        """False for a baseline that has no randomness, and so needs no seeds."""
        return self.facts.get("trained", True)

    def interval(self, metric: str) -> Interval:
        """A score with its 95% interval, over seeds and photos."""
        scores = resampled(self.runs)
        if metric not in scores:
            raise CaplibError(f'{self.name} has no interval for "{metric}". It has one for {", ".join(scores)}.')
        limits = with_custom(custom_metrics_of(self.runs))[metric].limits
        return interval(scores[metric], photos=self.protocol["photos"], limits=limits)

    def on(self, photos: Collection[str]) -> "System":
        """Its scores on some of its test photos. CIDEr still weighs a word by its rarity in the whole test set."""
        return replace(self, runs=tuple(_subset(run, photos) for run in self.runs))

    def captions(self) -> dict[str, str]:
        """The first seed's captions."""
        return read_results(self.folders[0] / PREDICTIONS)

    def histories(self) -> list[pd.DataFrame]:
        return [pd.read_csv(folder / HISTORY) for folder in self.folders if (folder / HISTORY).exists()]


def custom_metrics_of(runs: Iterable[Scores]) -> dict[str, Metric]:
    """The custom metrics that any of these runs has."""
    return {key: metric for run in runs for key, metric in run.custom_metrics.items()}


def resampled(runs: Sequence[Scores], resamples: int = RESAMPLES) -> dict[str, Floats]:
    """`resampled_scores` of these runs, with their custom metrics."""
    return resampled_scores([run.per_photo for run in runs], resamples, with_custom(custom_metrics_of(runs)))


def _subset(run: Scores, photos: Collection[str]) -> Scores:
    table = run.per_photo[run.per_photo["image_id"].isin(photos)]
    part = replace(run, per_photo=table)
    summary = dict(run.summary)
    summary.update(dict.fromkeys(METRICS | run.custom_metrics))  # None for those that cannot be resampled
    for key, scores in resampled([part], resamples=0).items():
        summary[key] = float(scores[0, 0])
    fingerprint = store.fingerprint(summary["protocol"]["fingerprint"], sorted(table["image_id"]))
    summary["protocol"] = summary["protocol"] | {"photos": len(table), "fingerprint": fingerprint}
    return replace(part, summary=summary)


def write_result(
    folder: Path,
    scores: Scores,
    facts: Mapping[str, Any],
    captions: Mapping[Any, str] | None,
    history: pd.DataFrame | None,
    *,
    quiet: bool = False,
) -> None:
    """Write one seed's files. Results that this one outdates move whole to earlier/<experiment>-<fingerprint>/."""
    if taken := sorted(scores.custom_metrics.keys() & facts.keys()):
        raise CaplibError(f'The key "{taken[0]}" is already in use in {SCORES}. Give your metric another key.')
    with _replacing(folder, quiet) as new:
        pooled = [key for key, metric in METRICS.items() if metric.pooling]  # their counts are kept instead
        store.write_csv(new / PER_PHOTO, scores.per_photo.drop(columns=pooled, errors="ignore"))
        if captions is not None:
            entries = [{"image_id": image_id, "caption": caption} for image_id, caption in captions.items()]
            store.write_json(new / PREDICTIONS, entries, indent=None)
        if history is not None:
            store.write_csv(new / HISTORY, history)
        store.write_manifest(new / SCORES, **scores.summary, **facts)


def copy_result(source: Path, folder: Path) -> None:
    """As `write_result`, for a seed that is finished elsewhere."""
    with _replacing(folder, quiet=True) as new:
        for name in FILES:
            if (source / name).exists():
                store.write_bytes(new / name, (source / name).read_bytes())


@contextmanager
def _replacing(folder: Path, quiet: bool) -> Iterator[Path]:
    """Yield an empty folder for a seed's files. A full disk stops the block before anything has moved."""
    experiment = folder.parent
    with store.locked(experiment), scratch_folder(experiment) as new:
        yield new
        others = [seed for seed in seed_folders(experiment) if seed != folder]
        outdated = [seed for seed in others if not (same_experiment(seed, new) and same_code(seed, new))]
        if folder.exists() and not repeats(new, folder):
            outdated.append(folder)
            outdated += [seed for seed in others if seed not in outdated and _has_replaced_metrics(seed, folder, new)]
        _set_aside(outdated, quiet)
        if not folder.exists():
            store.move(new, folder)
            return
        for name in reversed(FILES):  # scores.json last
            if (new / name).exists():
                store.move(new / name, folder / name)


def _set_aside(seeds: list[Path], quiet: bool) -> None:
    by_fingerprint: dict[str, list[Path]] = {}
    for seed in sorted(seeds):
        fingerprint = str(store.cached_manifest(seed / SCORES).get("fingerprint", "damaged"))
        by_fingerprint.setdefault(re.sub(r"\W", "", fingerprint), []).append(seed)
    for fingerprint, group in by_fingerprint.items():
        experiment = group[0].parent
        first = experiment.parent / EARLIER / f"{experiment.name}-{fingerprint}"
        target, number = first, 1
        while any((target / seed.name).exists() for seed in group):
            number += 1
            target = first.with_name(f"{first.name}-{number}")
        target.mkdir(parents=True, exist_ok=True)
        for seed in group:
            store.move(seed, target / seed.name)
        if quiet:
            continue
        warnings.warn(
            f"{experiment.name} had results that are damaged, or have other settings, data, code or scores. They were "
            f"moved to {target}: {', '.join(seed.name for seed in group)}.",
            InputWarning,
            stacklevel=1,
        )


def same_experiment(one: Path, other: Path) -> bool:
    """Whether two seeds' folders were made with the same settings and data."""
    first, second = (store.cached_manifest(seed / SCORES) for seed in (one, other))
    return all(first.get(key) == second.get(key) for key in ("fingerprint", "protocol", "settings"))


def same_code(one: Path, other: Path) -> bool:
    """Whether two seeds' folders were scored by one version of caplib's code."""
    first, second = (store.cached_manifest(seed / SCORES).get("code", {}).get("score") for seed in (one, other))
    return first == second


def repeats(new: Path, old: Path) -> bool:
    """Whether a seed's folder has the settings, captions and scores of an older one, so that it can stand for it."""
    new_summary, old_summary = (store.cached_manifest(seed / SCORES) for seed in (new, old))
    if not same_experiment(new, old):
        return False
    for key in [*METRICS, *old_summary.get(CUSTOM, ())]:
        if old_summary.get(key) is None:  # METEOR may have been skipped
            continue
        if new_summary.get(key) is None or not math.isclose(new_summary[key], old_summary[key], abs_tol=ROUNDING):
            return False
    return store.cached_json(old / PREDICTIONS) in (None, store.cached_json(new / PREDICTIONS))


def _has_replaced_metrics(seed: Path, old: Path, new: Path) -> bool:
    """Whether a seed was scored by the custom metrics of `old`, which have since changed to those of `new`."""
    its, before, now = (store.cached_manifest(folder / SCORES).get(METRICS_VERSION) for folder in (seed, old, new))
    return its == before != now


def kept_result(folder: Path) -> dict[str, Any]:
    """A seed's scores.json. It is empty if that seed must be scored again, because a file is absent or damaged."""
    summary = store.cached_manifest(folder / SCORES)
    try:
        _load_run(folder)
    except CaplibError:
        return {}
    return summary if all(store.is_whole(folder / name, {}) for name in FILES if (folder / name).exists()) else {}


def seed_folders(experiment: Path) -> list[Path]:
    """The finished seeds of an experiment, in order."""
    found = [path.parent for path in experiment.glob(f"seed*/{SCORES}") if re.fullmatch(r"seed\d+", path.parent.name)]
    return sorted(found, key=lambda folder: int(folder.name.removeprefix("seed")))


def load_system(folder: str | Path, seeds: Collection[int] | None = None) -> System:
    """An experiment's folder, with all its seeds or just these, or the folder of one of its seeds.

    >>> import tempfile
    >>> from caplib.evaluation.scoring import evaluate
    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> captions = {1: "a dog runs on grass", 2: "the red bus"}
    >>> scores = evaluate(captions, references, meteor=False)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_result(Path(folder, "mine", "seed0"), scores, {}, captions, None)
    ...     load_system(Path(folder, "mine")).captions()
    {'1': 'a dog runs on grass', '2': 'the red bus'}
    """
    folder = Path(folder).expanduser()
    one_seed = (folder / SCORES).exists()
    folders = [folder] if one_seed else seed_folders(folder)
    if seeds is not None:
        folders = [seed for seed in folders if int(seed.name.removeprefix("seed")) in seeds]
    if not folders:
        raise CaplibError(f"{folder} holds no finished run: wanted seed0/{SCORES} in it. Pass an experiment's folder.")
    runs = tuple(_load_run(seed) for seed in folders)
    for seed, run in zip(folders, runs, strict=True):
        if any(run.summary.get(key) != runs[0].summary.get(key) for key in ("protocol", "settings")):
            raise CaplibError(
                f"{seed} and {folders[0].name} differ in protocol or settings, so they are not seeds of one "
                "experiment. Move one to a folder of its own."
            )
    named = folder.resolve()
    return System(f"{named.parent.name}/{named.name}" if one_seed else named.name, runs, tuple(folders))


def load_results(folder: str | Path) -> dict[str, System]:
    """Every finished experiment of a results folder, by name.

    >>> import tempfile
    >>> from caplib.evaluation.scoring import evaluate
    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> captions = {1: "a dog runs on grass", 2: "the red bus"}
    >>> scores = evaluate(captions, references, meteor=False)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_result(Path(folder, "mine", "seed0"), scores, {}, captions, None)
    ...     list(load_results(Path(folder)))
    ['mine']
    """
    folder = Path(folder).expanduser()
    experiments = [path for path in sorted(folder.glob("*/")) if seed_folders(path)]
    if not experiments:
        raise CaplibError(
            f"{folder} holds no results: wanted <experiment>/seed0/{SCORES} in it. `caplib run` ends by naming its "
            "results folder."
        )
    return {path.name: load_system(path) for path in experiments}


def _load_run(folder: Path) -> Scores:
    summary = store.read_manifest(folder / SCORES)
    if absent := [key for key in (*HEADLINE, "protocol") if summary.get(key) is None]:
        raise CaplibError(f'{folder / SCORES} has no "{absent[0]}". Score that run again.')
    summary = dict.fromkeys(METRICS) | summary  # a metric may be newer than the result
    if "decoder_kind" not in summary and "settings" in summary:
        summary["decoder_kind"] = legacy.decoder_kind(summary["settings"])
    custom = recorded_metrics(summary)
    columns: dict[str, type] = {"image_id": str}
    for key, metric in with_custom(custom).items():
        if summary.get(key) is not None and metric.resampling:
            columns |= dict.fromkeys(metric.resampling.columns, float)
    try:
        table = pd.read_csv(folder / PER_PHOTO, dtype=columns, keep_default_na=False)[list(columns)]
    except (OSError, ValueError, KeyError) as error:
        raise CaplibError(f"Cannot read {folder / PER_PHOTO} ({error}). Score that run again.") from error
    if not len(table) == table["image_id"].nunique() == summary["protocol"]["photos"]:
        raise CaplibError(
            f"{folder / PER_PHOTO} has {len(table):,} rows, not one for each of {summary['protocol']['photos']:,} "
            "photos. Score that run again."
        )
    return Scores(summary, table, custom_metrics=custom)
