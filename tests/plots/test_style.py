"""caplib's figures have its style, and the host's keep theirs."""

import io
import subprocess
import sys

import matplotlib.pyplot as plt
import pytest

from caplib import plots
from caplib.plots import corpora, style

FACTS = {"flickr8k": {"words_by_count": {"9": 1, "1": 5}, "min_count": 2, "commonest": {"$a$": 9, "dog": 1}}}


def saved(figure, kind):
    figure.savefig(content := io.BytesIO(), format=kind, metadata={"CreationDate": None})
    plt.close(figure)
    return content.getvalue()


def test_importing_changes_no_setting():
    program = (
        "import matplotlib; matplotlib.use('agg'); before = dict(matplotlib.rcParams); "
        "import caplib.plots, caplib.report, caplib.own; assert dict(matplotlib.rcParams) == before"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_drawing_and_saving_change_no_setting_even_after_an_error(tmp_path):
    with plt.rc_context({"font.size": 31}):
        before = dict(plt.rcParams)
        figure = corpora.word_counts(FACTS)
        style.stamp(figure, "demo")
        style.save(figure, tmp_path / "words")
        with pytest.raises(KeyError):
            corpora.word_counts({"flickr8k": {}})
        assert dict(plt.rcParams) == before
    plt.close("all")


@pytest.mark.parametrize("kind", ["png", "pdf"])
def test_a_figure_saved_later_under_another_theme_is_the_same(kind):
    with plt.rc_context():
        plots.use_style()
        wanted = saved(corpora.word_counts(FACTS), kind)
    with plt.rc_context({"font.family": "serif", "xtick.labelsize": 20, "grid.color": "red", "pdf.fonttype": 3}):
        assert saved(corpora.word_counts(FACTS), kind) == wanted


def test_a_logarithmic_axis_shows_plain_numbers():
    figure, axis = style.subplots()
    axis.semilogx([0.001, 1000], [0, 1])
    figure.canvas.draw()
    labels = {label.get_text() for label in axis.get_xticklabels(which="both")}
    assert {"0.001", "1,000"} <= labels and not any("$" in label for label in labels)
