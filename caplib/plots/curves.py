"""Charts of training."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from caplib.config.user_code import TERM_PREFIX
from caplib.plots.style import COLOURS, DASHES, styled, subplots

__all__ = ["fine_tuning", "training_curves"]


@styled
def training_curves(histories: Mapping[str, Sequence[pd.DataFrame]]) -> Figure:
    """Each model's mean over seeds, in a band from its lowest to its highest, for the epochs that all seeds ran.

    The loss and the accuracy have a row each, and so has each extra loss term.

    >>> history = {"epoch": [1, 2], "loss": [3, 2], "val_loss": [3, 2.5], "accuracy": 0.3, "val_accuracy": 0.2}
    >>> training_curves({"mine": [pd.DataFrame(history)]}).axes[1].get_title()
    'Validation'
    """
    labels = {"loss": "Loss (nats per token)", "accuracy": "Next-token accuracy"}
    for runs in histories.values():
        for column in runs[0].columns:
            if column.startswith(TERM_PREFIX):
                labels[column] = f"Loss term: {column.removeprefix(TERM_PREFIX)}"
    figure, axes = subplots(len(labels), 2, height=2.0 * len(labels), sharex=True, sharey="row")
    for number, runs in enumerate(histories.values()):
        epochs = min(len(run) for run in runs)
        by_epoch = pd.concat([run.head(epochs) for run in runs]).groupby("epoch")
        colour, dashes = COLOURS[number % len(COLOURS)], DASHES[number % len(DASHES)]
        for row, name in zip(axes, labels, strict=True):
            if name not in runs[0]:  # a term of another model
                continue
            for axis, column in zip(row, (name, f"val_{name}"), strict=True):
                values = by_epoch[column]
                mean = values.mean()
                axis.plot(mean, color=colour, linestyle=dashes, marker="o" if epochs == 1 else "")
                axis.fill_between(mean.index, values.min(), values.max(), color=colour, alpha=0.25, linewidth=0)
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
