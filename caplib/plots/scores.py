"""Charts of scores, and of how far they can be trusted."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from caplib.evaluation.calibration import METHODS
from caplib.evaluation.intervals import interval, resampled_scores
from caplib.evaluation.metrics import ALL_METRICS, HEADLINE, METRICS
from caplib.evaluation.results import System
from caplib.evaluation.tables import context, levels_text, row_titles
from caplib.evaluation.verdicts import FEW_PHOTOS, unusable_interval
from caplib.plots.style import COLOURS, GREY, MARKERS, footnote, styled, subplots

__all__ = ["differences", "expert_agreement", "false_alarms", "score_intervals"]

_SHORTEST_AXIS = 0.5  # points. A BLEU-4 of zero is stored as a tiny number, which must not fill the chart


@styled
def score_intervals(systems: Sequence[System]) -> Figure:
    """Means with 95% intervals, and a tick for each seed. Baselines are grey.

    >>> from caplib.evaluation.scoring import evaluate
    >>> known = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, known, meteor=False)
    >>> score_intervals([System("mine", (run,))]).axes[1].get_xlabel()
    'CIDEr (×100)'
    """
    figure, axes = subplots(1, 2, height=0.75 + 0.27 * len(systems), sharey=True)
    for row, system in enumerate(systems):
        scores = resampled_scores([run.per_photo for run in system.runs])
        colour = GREY if "baseline" in system.facts else COLOURS[0]
        for axis, metric in zip(axes, HEADLINE, strict=True):
            found = interval(scores[metric], photos=system.protocol["photos"], limits=METRICS[metric].limits)
            ends = FEW_PHOTOS if found.too_few_photos else (found.low, found.high)
            _mark(axis, row, found.value, ends, color=colour, markersize=3.5)
            seeds = 100 * scores[metric][:, 0]
            if len(seeds) > 1:
                axis.plot(seeds, [row + 0.3] * len(seeds), "|", color=colour, markersize=3, markeredgewidth=0.7)
    for axis, metric in zip(axes, HEADLINE, strict=True):
        axis.set(xlabel=f"{METRICS[metric].title} (×100)", xlim=(0, max(_SHORTEST_AXIS, axis.get_xlim()[1])))
    _name_rows(axes[0], row_titles(systems))
    footnote(figure, ["The bars are 95% intervals.", *context(systems)])
    return figure


@styled
def differences(comparisons: Mapping[str, Mapping[str, Any]], systems: Sequence[System]) -> Figure:
    """Each comparison's difference with its interval. A marker is filled where the difference is clear.

    >>> from caplib.evaluation.comparing import compare_systems
    >>> from caplib.evaluation.scoring import evaluate
    >>> known = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, known, meteor=False)
    >>> systems = [System("mine", (run,)), System("twin", (run,))]
    >>> differences({"Is mine better?": compare_systems(*systems)}, systems).axes[1].get_xlabel()
    'Difference in CIDEr (×100)'
    """
    figure, axes = subplots(1, 2, height=0.75 + 0.42 * len(comparisons), sharey=True)
    for axis, metric in zip(axes, HEADLINE, strict=True):
        axis.axvline(0, color="black", linewidth=0.8)
        for row, comparison in enumerate(comparisons.values()):
            found = comparison["metrics"][metric]
            ends = unusable_interval(found, metric) or found["interval"]
            face = COLOURS[0] if found["better"] else "white"
            _mark(axis, row, found["difference"], ends, color=COLOURS[0], mfc=face)
        low, high = axis.get_xlim()
        axis.set_xlim(min(low, -_SHORTEST_AXIS), max(high, _SHORTEST_AXIS))
        axis.set(xlabel=f"Difference in {METRICS[metric].title} (×100)")
    _name_rows(axes[0], list(comparisons))
    footnote(figure, [f"The bars are {levels_text(comparisons)} intervals.", *context(systems)])
    return figure


@styled
def false_alarms(simulations: Sequence[Mapping[str, Any]]) -> Figure:
    """From `alarm_rates` without a gap: a panel for each number of seeds.

    >>> from caplib.evaluation.calibration import alarm_rates
    >>> false_alarms([alarm_rates(3, 0.01, trials=5)]).axes[0].get_title()
    '3 seeds per system'
    """
    table = pd.DataFrame(simulations).query("gap == 0")
    counts = sorted(table["seeds"].unique())
    figure, axes = subplots(1, len(counts), height=2.5, sharey=True, squeeze=False)
    for axis, count in zip(axes[0], counts, strict=True):
        rows = table[table["seeds"] == count]
        axis.axhline(5, color="black", linewidth=0.8, linestyle=":", label="5%")
        for (method, label), marker in zip(METHODS.items(), MARKERS, strict=False):
            axis.plot(100 * rows["seed_noise"], 100 * rows[method], marker=marker, markersize=3.5, label=label)
        axis.set(title=f"{count} seeds per system", xlabel="Training noise (points)")
    axes[0, 0].set(ylabel="Equal systems called\ndifferent (%)")
    figure.legend(*axis.get_legend_handles_labels(), loc="outside lower center", ncols=4, columnspacing=1, fontsize=7)
    return figure


@styled
def expert_agreement(facts: Mapping[str, Any]) -> Figure:
    """Each metric's rank correlations with people's ratings, from `rank_correlations`.

    >>> figure = expert_agreement({"metrics": {"CIDEr": {"kendall": 0.44, "spearman": 0.58}}})
    >>> [text.get_text() for text in figure.axes[0].texts]
    ['0.44', '0.58']
    """
    names = {"kendall": "Kendall's tau-c", "spearman": "Spearman's rho"}
    rows = [
        (ALL_METRICS[metric].title.replace("Score", "\nScore"), names[kind], value)
        for metric, both in facts["metrics"].items()
        for kind, value in both.items()
    ]
    figure, axis = subplots(height=2.3)
    sns.barplot(pd.DataFrame(rows, columns=["metric", "kind", "value"]), x="metric", y="value", hue="kind", ax=axis)
    for bars in axis.containers:
        axis.bar_label(bars, fmt="%.2f", fontsize=6.5)
    axis.set(xlabel="Metric", ylabel="Rank correlation with\nexpert ratings", ylim=(None, 1))
    axis.legend(ncols=2, loc="upper left")
    return figure


def _mark(axis: Any, row: int, value: float, ends: Sequence[float] | str, **style: Any) -> None:
    """A score or a difference, times 100, with a bar between its interval's `ends`, or with why there is none."""
    if isinstance(ends, str):
        axis.plot(100 * value, row, "o", **style)
        place = {"xycoords": axis.get_yaxis_transform(), "xytext": (0, 5), "textcoords": "offset points"}
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        axis.annotate(f"No interval: {ends}", (0.02, row), fontsize=6, color=GREY, bbox=backing, **place)
        return
    below, above = max(0, value - ends[0]), max(0, ends[1] - value)
    axis.errorbar(100 * value, row, xerr=[[100 * below], [100 * above]], fmt="o", capsize=2, **style)


def _name_rows(axis: Any, titles: Sequence[str]) -> None:
    axis.set_yticks(
        range(len(titles)), [textwrap.fill(title, 34, max_lines=3, break_on_hyphens=False) for title in titles]
    )
    axis.set_ylim(len(titles) - 0.4, -0.6)
