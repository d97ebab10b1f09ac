"""What a notebook shows of a mistake, and what it stores beside a figure."""

import nbformat
import numpy as np
from jupyter_client.manager import run_kernel
from nbclient import NotebookClient

from caplib import plots
from caplib.data.samples import sample_photos
from caplib.util.alt_text import alt_text

MISTAKES = {
    'Workspace("mini", "nowhere")': "Check `data`.",
    'Workspace("mini")': "Get some with `caplib fetch`, or set `data` to a folder,",
    'Workspace("demo", "photos")': 'set profile = "small".',
    'Workspace("Mini")': 'Did you mean "mini"?',
    'Workspace("mini", 3)': "data is 3, but it must be the path of a folder",
    'Workspace(settings="training.epochs=5")': "it must be a dictionary",
    'raise TryLaterError("Try later.")': "CaplibError: Try later.",
}
SETUP = """
from caplib import host, plots
from caplib.translation.translator import TryLaterError
from caplib.workspace import Workspace
host.configure()
"""
FIGURE = "figure, axes = plots.subplots(); axes.plot([1, 2]); axes.set(xlabel='epoch', ylabel='loss');"


def test_a_kernel_shows_a_mistake_in_two_lines_and_describes_a_figure(home, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # a command that an earlier test ran may have set it
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, [SETUP, *MISTAKES, "1 / 0", FIGURE])))
    NotebookClient(notebook, allow_errors=True, kernel_name="python3").execute()
    *mistakes, other, figure = (cell.outputs[-1] for cell in notebook.cells[1:])
    for (code, advice), error in zip(MISTAKES.items(), mistakes, strict=True):
        message, place = error.traceback
        assert advice in message and "--" not in message
        assert place == f"It came from line 1: {code}"
    assert "Check --data." in mistakes[0].evalue  # which is what `caplib run` reports
    assert len(other.traceback) > 2
    assert figure.data["text/plain"] == "A chart. loss against epoch." and "image/png" in figure.data


def test_progress_is_not_red_for_a_person_and_stays_apart_from_results_for_a_program():
    code = (
        "from caplib.util.progress import progress, status\nstatus('Waiting.')\nprogress('Model', 2, 'batch').display()"
    )

    def streams(kernel, attended):
        messages = []
        kernel.execute_interactive(code, allow_stdin=attended, output_hook=messages.append)
        found = [message["content"] for message in messages if message["msg_type"] == "stream"]
        assert all(part in "".join(each["text"] for each in found) for part in ("Waiting.", "0/2"))
        return {each["name"] for each in found}

    with run_kernel(kernel_name="python3") as kernel:
        assert streams(kernel, attended=True) == {"stdout"}
        assert streams(kernel, attended=False) == {"stderr"}


def test_alt_text_tells_what_a_figure_holds():
    figure, (left, right) = plots.subplots(1, 2)
    left.plot([1, 2], label="Model 1")
    left.set(title="Training", xlabel="epoch", ylabel="loss")
    left.legend()
    right.barh(["cat", "dog"], [1, 2])
    right.set_xlabel("photos")
    assert alt_text(figure) == "2 charts. Training: loss against epoch. photos (cat, dog). Legend: Model 1."
    grid = plots.captioned([(name.title(), sample_photos()[name], [f"a {name}"]) for name in ("cat", "rocket")])
    assert alt_text(grid) == "2 pictures. Cat: a cat. Rocket: a rocket."
    assert alt_text(plots.panels({r"$\alpha_{1}$, $5 or $6": np.eye(2)})) == "A picture. alpha_1, $5 or $6."
    assert len(alt_text(plots.panels({str(n) * 400: np.eye(2) for n in range(4)}))) <= 1000
