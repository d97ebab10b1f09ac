"""Diagrams of what happens inside an LSTM, attention and a transformer."""

from collections.abc import Mapping
from itertools import pairwise

from matplotlib.figure import Figure
from scipy.special import softmax

from caplib.plots.diagrams.canvas import ACCENT, Canvas, Shape
from caplib.plots.style import styled

_KEY = {"Trained": "A layer that is trained", "Fixed": "A fixed operation"}


@styled
def lstm() -> Figure:
    """One step of an LSTM: its three gates, its proposal and its cell.

    >>> sum("gate" in text.get_text() for text in lstm().axes[0].texts)
    3
    """
    canvas, cell_line, input_line = Canvas(3.3), 2.75, 1.0
    canvas.frame(0.9, 0.8, 4.95, 3.15)
    names = {"f": "Forget gate", "i": "Input gate", "g": "Proposal", "o": "Output gate"}
    layers = {}
    for place, (letter, name) in enumerate(names.items()):
        x, activation = 1.45 + 0.82 * place, "tanh" if letter == "g" else "sigmoid"
        layers[letter] = canvas.box(x, 1.45, 0.74, 0.4, f"{name}\n{activation}", "Trained", fontsize=7.5)
        canvas.text(x + 0.12, 1.78, f"${letter}_t$", fontsize=9)
        canvas.wire((x, input_line) if letter == "o" else canvas.fork(x, input_line), layers[letter].bottom)
    forget, write, proposal, output = layers.values()
    canvas.wire((0.75, input_line), (output.x, input_line), head=False)
    canvas.wire((1.1, 0.62), canvas.fork(1.1, input_line))
    canvas.text(0.42, input_line, "Previous\noutput\n$h_{t-1}$")
    canvas.text(1.1, 0.5, "This word's vector $x_t$")

    kept, added = canvas.operator(forget.x, cell_line, "×"), canvas.operator(proposal.x, cell_line, "+")
    written = canvas.operator(proposal.x, 2.15, "×")
    canvas.wire(forget.top, kept.bottom)
    canvas.wire(write.top, (write.x, written.y), written.left)
    canvas.wire(proposal.top, written.bottom)
    canvas.wire(written.top, added.bottom)
    for start, end in (((0.75, cell_line), kept.left), (kept.right, added.left), (added.right, (5.12, cell_line))):
        canvas.wire(start, end, accent=True)
    canvas.text(0.42, cell_line, "Previous\ncell\n$c_{t-1}$", color=ACCENT)
    canvas.text(5.45, cell_line, "New\ncell\n$c_t$", color=ACCENT)
    canvas.note(kept.x, 2.97, "keep a share")
    canvas.note(added.x, 2.97, "add new content")

    squashed, shown = canvas.box(4.6, 2.42, 0.42, 0.22, "tanh", "Fixed"), canvas.operator(4.6, 2.0, "×")
    canvas.wire(canvas.fork(4.6, cell_line, accent=True), squashed.top)
    canvas.wire(squashed.bottom, shown.top)
    canvas.wire(output.top, (output.x, shown.y), shown.left)
    canvas.wire(shown.bottom, (shown.x, input_line), (5.12, input_line))
    canvas.note(4.07, 2.13, "show a share")
    canvas.text(5.45, input_line, "New\noutput\n$h_t$")
    canvas.note(3.75, 0.5, "× and + work on each number of a vector separately.")
    canvas.legend(_KEY)
    return canvas.figure


@styled
def attention(scores: Mapping[str, float], query: str) -> Figure:
    """Attention for one word: from each region's score to its weight, and from the weights to the context.

    `scores` holds a few regions' scores by name, and `query` says in a word or two what the decoder looks for.

    >>> figure = attention({"dog": 2.2, "lawn": 0.0}, query="Who?")
    >>> "0.90" in [text.get_text() for text in figure.axes[0].texts]
    True
    """
    lowest, gap = 1.45, 0.55
    highest = lowest + gap * (len(scores) - 1)
    canvas, middle = Canvas(highest + 0.75), (lowest + highest) / 2
    headings = {0.5: "The photo's\nregions", 1.85: "1. Score each\nregion", 3.15: "2. Turn scores\ninto weights"}
    for x, heading in (headings | {4.75: "3. Take the weighted\nmean of the regions"}).items():
        canvas.text(x, highest + 0.48, heading, weight="bold", fontsize=7.5)
    normalise = canvas.box(2.85, middle, 0.26, highest - lowest + 0.36, "Softmax", "Fixed", rotation=90)
    total, asked = canvas.operator(4.92, middle, "+"), canvas.box(1.2, 0.62, 0.9, 0.38, f"Query $q$\n“{query}”", "Data")

    weights = softmax(list(scores.values()))
    for n, ((name, score), weight) in enumerate(zip(scores.items(), weights, strict=True), 1):
        y = highest - gap * (n - 1)
        region = canvas.box(0.5, y + 0.07, 0.76, 0.3, f"$r_{{{n}}}$: {name}", "Data")
        scorer = canvas.box(1.85, y, 0.62, 0.36, "Compare", "Trained")
        canvas.wire(region.right, (scorer.left[0], region.y))
        branch = (asked.x, y - 0.09) if n == 1 else canvas.fork(asked.x, y - 0.09, accent=True)
        canvas.wire(branch, (scorer.left[0], y - 0.09), accent=True)
        canvas.wire(scorer.right, (normalise.left[0], y))
        canvas.text(2.42, y + 0.11, f"{score:.1f}".replace("-", "−"))

        product = canvas.box(4.22, y, 0.56, 0.3, f"$\\alpha_{{{n}}}\\, r_{{{n}}}$", "Fixed", fontsize=9)
        canvas.wire((normalise.right[0], y), product.left)
        canvas.text(3.07, y + 0.11, f"$\\alpha_{{{n}}}$ =", ha="left")
        canvas.text(3.38, y + 0.115, f"{weight:.2f}", ha="left")
        canvas.axis.barh(y - 0.12, 0.7 * weight, 0.09, left=3.07, color=ACCENT, linewidth=0)
        turn = [] if abs(y - middle) < gap / 4 else [(total.x, y)]
        canvas.wire(product.right, *turn, total.left if not turn else total.top if y > middle else total.bottom)
    canvas.wire(asked.top, (asked.x, highest - 0.09), accent=True, head=False)

    context = canvas.box(5.47, middle, 0.56, 0.38, "Context\n$c$", "Data")
    canvas.wire(total.right, context.left)
    reader = canvas.box(2.6, asked.y, 1.25, 0.38, "The decoder reads\nthe words so far", "Trained")
    writer = canvas.box(4.3, asked.y, 1.35, 0.38, "The decoder predicts\nthe next word", "Trained")
    canvas.wire(reader.left, asked.right, accent=True)
    canvas.wire(reader.right, writer.left)
    canvas.wire(context.bottom, (context.x, writer.y), writer.right)
    canvas.legend(_KEY)
    return canvas.figure


_COLUMN, _SUBLAYER_HEIGHT = 2.95, 1.08
_SUBLAYERS = {
    "Masked self-attention": "Each word reads itself\nand the words before it.",
    "Cross-attention": "Each word reads\nthe photo's regions.",
    "Feed-forward network": "Two dense layers work\non each word alone.",
}


@styled
def transformer() -> Figure:
    """caplib's transformer decoder, from the words and the photo at the bottom to the next words at the top.

    >>> "Cross-attention" in [text.get_text() for text in transformer().axes[0].texts]
    True
    """
    canvas = Canvas(6.15)
    words = canvas.box(_COLUMN, 0.47, 1.5, 0.24, "<start>   a   dog", "Data")
    embedded = canvas.box(_COLUMN, 0.87, 1.5, 0.24, "Word embeddings", "Trained")
    last = canvas.operator(_COLUMN, 1.25, "+")
    _upwards(canvas, words, embedded, last)
    canvas.wire(canvas.box(4.0, last.y, 1.2, 0.24, "Position encoding", "Fixed").left, last.right)
    canvas.note(4.3, words.y, "The words so far.", ha="left")

    canvas.frame(1.95, 1.45, 4.15, 4.78)
    canvas.text(1.87, 4.55, "One layer,\nrepeated\nseveral times", ha="right", weight="bold", fontsize=7.5)
    parts = []
    for place, (name, meaning) in enumerate(_SUBLAYERS.items()):
        part, last = _sublayer(canvas, last, 1.55 + place * _SUBLAYER_HEIGHT, name)
        canvas.note(4.3, part.y, meaning, ha="left")
        parts.append(part)
    canvas.note(4.3, 1.68, "A residual connection\ngoes round each part.", ha="left", color=ACCENT)

    norm = canvas.box(_COLUMN, 5.02, 1.5, 0.2, "Layer normalisation", "Trained", fontsize=7)
    scores = canvas.box(_COLUMN, 5.44, 1.5, 0.26, "Logits, then softmax", "Trained")
    following = canvas.box(_COLUMN, 5.88, 1.5, 0.24, "a   dog   runs", "Data")
    _upwards(canvas, last, norm, scores, following)
    canvas.note(4.3, following.y, "The next word\nat each position.", ha="left")

    photo = canvas.box(0.85, words.y, 1.3, 0.24, "Photo", "Data")
    encoder = canvas.box(0.85, 1.0, 1.3, 0.4, "Frozen\nencoder", "Fixed")
    regions = canvas.box(0.85, 1.85, 1.3, 0.56, "Dense layer,\nposition vectors,\nlayer normalisation", "Trained")
    _upwards(canvas, photo, encoder, regions)
    canvas.wire(regions.top, (regions.x, parts[1].y), parts[1].left)
    canvas.note(1.35, parts[1].y + 0.11, "keys and values")
    canvas.note(_COLUMN - 0.08, parts[1].y - 0.23, "queries", ha="right", fontsize=7)
    canvas.legend({"Trained": "Trained with the captions", "Fixed": "Fixed"})
    return canvas.figure


def _sublayer(canvas: Canvas, below: Shape, bottom: float, name: str) -> tuple[Shape, Shape]:
    """Draws x + part(norm(x)), and gives the part and the sum."""
    norm = canvas.box(_COLUMN, bottom + 0.2, 1.5, 0.17, "Layer normalisation", "Trained", fontsize=7)
    part = canvas.box(_COLUMN, bottom + 0.58, 1.5, 0.26, name, "Trained")
    total = canvas.operator(_COLUMN, bottom + 0.93, "+")
    _upwards(canvas, below, norm, part, total)
    canvas.wire(canvas.fork(_COLUMN, bottom, accent=True), (3.95, bottom), (3.95, total.y), total.right, accent=True)
    return part, total


def _upwards(canvas: Canvas, *shapes: Shape) -> None:
    for lower, upper in pairwise(shapes):
        canvas.wire(lower.top, upper.bottom)
