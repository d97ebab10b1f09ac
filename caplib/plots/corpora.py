"""Charts of the data, from `describe_corpus`'s statistics for each corpus."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from caplib.data.corpora import corpus_spec
from caplib.plots.style import DASHES, GREY, MARKERS, VERBATIM, styled, subplots

__all__ = ["caption_lengths", "people_share", "word_counts"]

Corpora = Mapping[str, Mapping[str, Any]]


@styled
def caption_lengths(corpora: Corpora) -> Figure:
    """The share of training captions of each length, with a line for each corpus.

    >>> figure = caption_lengths({"flickr8k": {"captions_by_length": {"8": 30, "9": 70}}})
    >>> figure.axes[0].lines[0].get_label()
    'Flickr8k'
    """
    figure, axis = subplots(height=2.3)
    for (name, statistics), marker, dashes in zip(corpora.items(), MARKERS, DASHES, strict=False):
        counts = pd.Series({int(length): count for length, count in statistics["captions_by_length"].items()})
        shares = 100 * counts.reindex(range(counts.index.max() + 1), fill_value=0) / counts.sum()
        axis.plot(shares, marker=marker, markersize=3, linestyle=dashes, label=corpus_spec(name).title)
    axis.set(xlabel="Words in a caption, after cleaning", ylabel="Training captions (%)", xlim=(0, None))
    axis.legend()
    return figure


@styled
def word_counts(corpora: Corpora) -> Figure:
    """How often words are used against their rank, and the most common words of the last corpus.

    >>> counts = {"words_by_count": {"9": 1, "4": 1, "1": 5}, "min_count": 2, "commonest": {"a": 9, "dog": 4}}
    >>> [label.get_text() for label in word_counts({"flickr8k": counts}).axes[1].get_yticklabels()]
    ['a', 'dog']
    """
    figure, (left, right) = subplots(1, 2, height=2.9)
    for (name, statistics), dashes in zip(corpora.items(), DASHES, strict=False):
        words_by_count = statistics["words_by_count"]
        counts = np.repeat([int(count) for count in words_by_count], list(words_by_count.values()))
        left.loglog(np.arange(1, len(counts) + 1), counts, linestyle=dashes, label=corpus_spec(name).title)
    min_count = statistics["min_count"]
    left.axhline(min_count, color=GREY, linewidth=0.8, label=f"Kept from {min_count} uses")
    left.set(xlabel="Rank of the word", ylabel="Uses in training captions")
    left.legend(loc="center left", bbox_to_anchor=(0, 0.4))
    sns.barplot(x=list(statistics["commonest"].values()), y=list(statistics["commonest"]), color=GREY, ax=right)
    right.set(xlabel=f"Uses ({corpus_spec(name).title.lower()})", ylabel="Most common words")
    right.yaxis.set_gid(VERBATIM)
    return figure


@styled
def people_share(corpora: Corpora) -> Figure:
    """The share of photos with a person, in each set of each corpus.

    >>> figure = people_share({"coco-all": {"splits": {"train": {"people": 0.54}}}})
    >>> figure.axes[0].texts[0].get_text()
    '54'
    """
    rows = [
        (corpus_spec(name).title, split.capitalize(), 100 * sizes["people"])
        for name, statistics in corpora.items()
        for split, sizes in statistics["splits"].items()
    ]
    figure, axis = subplots(height=2.2)
    axis.axhspan(30, 60, color="#ececec", zorder=0, label="Range required of\nthe general\ntraining set")
    sns.barplot(pd.DataFrame(rows, columns=["corpus", "set", "share"]), x="set", y="share", hue="corpus", ax=axis)
    for bars in axis.containers:
        axis.bar_label(bars, fmt="%.0f", fontsize=7)
    axis.set(xlabel="Set", ylabel="Photos with a person (%)", ylim=(0, 110))
    axis.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure
