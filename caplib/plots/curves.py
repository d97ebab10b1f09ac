"""Charts of training."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from caplib.config.user_code import TERM_PREFIX
from caplib.evaluation.intervals import Interval
from caplib.plots.style import COLOURS, DASHES, MARKERS, styled, subplots

__all__ = ["fine_tuning", "training_curves"]

_MOST_COLUMNS = 4


@styled
def training_curves(histories: Mapping[str, Sequence[pd.DataFrame]]) -> Figure:
    """Each model's mean over seeds, in a band from its lowest to its highest, for the epochs that all seeds ran.

    The loss and the accuracy have a row each, and so has each extra loss term.

    >>> history = {"epoch": [1, 2], "loss": [3, 2], "val_loss": [3, 2.5], "accuracy": 0.3, "val_accuracy": 0.2}
    >>> training_curves({"mine": [pd.DataFrame(history)]}).axes[1].get_title()
    'Validation'
    """
    labels = _measures(histories)
    figure, axes = subplots(len(labels), 2, height=2.0 * len(labels), sharex=True, sharey="row")
    for number, runs in enumerate(histories.values()):
        colour, dashes = COLOURS[number % len(COLOURS)], DASHES[number % len(DASHES)]
        for row, name in zip(axes, labels, strict=True):
            if name not in runs[0]:  # a term of another model
                continue
            for axis, column in zip(row, (name, f"val_{name}"), strict=True):
                _draw_seeds(axis, runs, column, colour, dashes)
    for axis, label in zip(axes[:, 0], labels.values(), strict=True):
        axis.set(ylabel=label)
    axes[0, 0].set(title="Training")
    axes[0, 1].set(title="Validation")
    for axis in axes[-1]:
        axis.set(xlabel="Epoch")
        axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[0, 1].legend(axes[0, 1].lines, list(histories))  # given outright: matplotlib hides a label that starts with _
    return figure


@styled
def curves_by_model(histories: Mapping[str, Sequence[pd.DataFrame]]) -> Figure:
    """As `training_curves`, with a column for each model. Use it where their vocabularies or validation sets differ."""
    labels, columns = _measures(histories), min(len(histories), _MOST_COLUMNS)
    rows = len(labels) * math.ceil(len(histories) / columns)
    figure, axes = subplots(rows, columns, height=1.25 * rows + 0.5, squeeze=False)
    for number, (title, runs) in enumerate(histories.items()):
        block, column = divmod(number, columns)
        panels = axes[block * len(labels) : (block + 1) * len(labels), column]
        for axis, (name, label) in zip(panels, labels.items(), strict=True):
            if name in runs[0]:
                _draw_seeds(axis, runs, name, COLOURS[0], DASHES[0])
                _draw_seeds(axis, runs, f"val_{name}", COLOURS[1], DASHES[1])
            axis.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
            axis.set(ylabel="" if column else textwrap.fill(label, 12, break_on_hyphens=False))
        panels[0].set_title(textwrap.fill(title, 88 // columns, max_lines=3, break_on_hyphens=False), fontsize=7.5)
        panels[-1].set(xlabel="Epoch")
    for axis in axes[-len(labels) :, len(histories) % columns or columns :].flat:
        axis.set_axis_off()
    figure.legend(axes[0, 0].lines, ["Training", "Validation"], loc="outside lower center", ncols=2)
    return figure


@styled
def learning_curves(systems: Mapping[str, Mapping[int, Interval]]) -> Figure:
    """Each system's CIDEr with its interval, by the number of its training photos."""
    figure, axis = subplots(height=2.4)
    for number, points in enumerate(systems.values()):
        values, lows, highs = 100 * np.array([(each.value, each.low, each.high) for each in points.values()]).T
        look = {"marker": MARKERS[number % len(MARKERS)], "linestyle": DASHES[number % len(DASHES)]}
        axis.errorbar(list(points), values, [values - lows, highs - values], capsize=2, markersize=3.5, **look)
    sizes = sorted({size for points in systems.values() for size in points})
    axis.set(xscale="log", xlabel="Training photos", ylabel="CIDEr (×100)", ylim=(0, None))
    axis.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axis.minorticks_off()
    axis.legend(axis.containers, list(systems))
    return figure


def _measures(histories: Mapping[str, Sequence[pd.DataFrame]]) -> dict[str, str]:
    """The label of each column to draw."""
    labels = {"loss": "Loss (nats per token)", "accuracy": "Next-token accuracy"}
    for runs in histories.values():
        for column in runs[0].columns:
            if column.startswith(TERM_PREFIX):
                labels[column] = f"Loss term: {column.removeprefix(TERM_PREFIX)}"
    return labels


def _draw_seeds(axis: Any, runs: Sequence[pd.DataFrame], column: str, colour: Any, dashes: str) -> None:
    epochs = min(len(run) for run in runs)
    values = pd.concat([run.head(epochs) for run in runs]).groupby("epoch")[column]
    mean = values.mean()
    axis.plot(mean, color=colour, linestyle=dashes, marker="o" if epochs == 1 else "")
    axis.fill_between(mean.index, values.min(), values.max(), color=colour, alpha=0.25, linewidth=0)


@styled
def fine_tuning(facts: Mapping[str, Any]) -> Figure:
    """Curves and the confusion matrix, from what `fine_tune` gives.

    >>> history = {"epoch": [1, 2], "loss": [3, 2], "val_loss": [3, 2.5], "accuracy": 0.3, "val_accuracy": 0.2}
    >>> figure = fine_tuning({"history": history, "classes": ["boy", "girl"], "confusion": [[8, 2], [3, 7]]})
    >>> figure.axes[2].get_xlabel()
    'Predicted class'
    """
    history = pd.DataFrame(facts["history"]).set_index("epoch")
    figure, (losses, accuracies, matrix) = subplots(1, 3, height=2.3, width_ratios=[1, 1, 1.25])
    for axis, column, label in ((losses, "loss", "Loss (nats)"), (accuracies, "accuracy", "Accuracy")):
        axis.plot(history[column], marker="o", markersize=3, label="Training")
        axis.plot(history[f"val_{column}"], marker="s", markersize=3, linestyle="--", label="Held out")
        axis.set(xlabel="Epoch", ylabel=label)
        axis.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.legend(*losses.get_legend_handles_labels(), loc="outside lower left", ncols=2)
    confusion = pd.DataFrame(facts["confusion"], index=facts["classes"], columns=facts["classes"])
    sns.heatmap(confusion, annot=True, fmt="d", cmap="Blues", cbar=False, annot_kws={"size": 7}, ax=matrix)
    matrix.set(xlabel="Predicted class", ylabel="True class")
    matrix.tick_params(axis="y", rotation=0)
    matrix.tick_params(axis="x", rotation=45)
    return figure
