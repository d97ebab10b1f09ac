"""Diagrams of what happens inside an LSTM, attention and a transformer."""

from collections.abc import Mapping
from itertools import pairwise

from matplotlib.figure import Figure
from scipy.special import softmax

from caplib.plots.diagrams.sheet import ACCENT, Shape, Sheet
from caplib.plots.style import styled

_KEY = {"Trained": "A layer that is trained", "Fixed": "A fixed operation"}


@styled
def lstm() -> Figure:
    """One step of an LSTM: its three gates, its proposal and its cell.

    >>> sum("gate" in text.get_text() for text in lstm().axes[0].texts)
    3
    """
    sheet, cell_line, input_line = Sheet(3.3), 2.75, 1.0
    sheet.frame(0.9, 0.8, 4.95, 3.15)
    names = {"f": "Forget gate", "i": "Input gate", "g": "Proposal", "o": "Output gate"}
    layers = {}
    for place, (letter, name) in enumerate(names.items()):
        x, activation = 1.45 + 0.82 * place, "tanh" if letter == "g" else "sigmoid"
        layers[letter] = sheet.box(x, 1.45, 0.74, 0.4, f"{name}\n{activation}", "Trained", fontsize=7.5)
        sheet.text(x + 0.12, 1.78, f"${letter}_t$", fontsize=9)
        sheet.wire((x, input_line) if letter == "o" else sheet.fork(x, input_line), layers[letter].bottom)
    forget, write, proposal, output = layers.values()
    sheet.wire((0.75, input_line), (output.x, input_line), head=False)
    sheet.wire((1.1, 0.62), sheet.fork(1.1, input_line))
    sheet.text(0.42, input_line, "Previous\noutput\n$h_{t-1}$")
    sheet.text(1.1, 0.5, "This word's vector $x_t$")

    kept, added = sheet.operator(forget.x, cell_line, "×"), sheet.operator(proposal.x, cell_line, "+")
    written = sheet.operator(proposal.x, 2.15, "×")
    sheet.wire(forget.top, kept.bottom)
    sheet.wire(write.top, (write.x, written.y), written.left)
    sheet.wire(proposal.top, written.bottom)
    sheet.wire(written.top, added.bottom)
    for start, end in (((0.75, cell_line), kept.left), (kept.right, added.left), (added.right, (5.12, cell_line))):
        sheet.wire(start, end, accent=True)
    sheet.text(0.42, cell_line, "Previous\ncell\n$c_{t-1}$", color=ACCENT)
    sheet.text(5.45, cell_line, "New\ncell\n$c_t$", color=ACCENT)
    sheet.note(kept.x, 2.97, "keep a share")
    sheet.note(added.x, 2.97, "add new content")

    squashed, shown = sheet.box(4.6, 2.42, 0.42, 0.22, "tanh", "Fixed"), sheet.operator(4.6, 2.0, "×")
    sheet.wire(sheet.fork(4.6, cell_line, accent=True), squashed.top)
    sheet.wire(squashed.bottom, shown.top)
    sheet.wire(output.top, (output.x, shown.y), shown.left)
    sheet.wire(shown.bottom, (shown.x, input_line), (5.12, input_line))
    sheet.note(4.07, 2.13, "show a share")
    sheet.text(5.45, input_line, "New\noutput\n$h_t$")
    sheet.note(3.75, 0.5, "× and + work on each number of a vector separately.")
    sheet.key(_KEY)
    return sheet.figure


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
    sheet, middle = Sheet(highest + 0.75), (lowest + highest) / 2
    headings = {0.5: "The photo's\nregions", 1.85: "1. Score each\nregion", 3.15: "2. Turn scores\ninto weights"}
    for x, heading in (headings | {4.75: "3. Take the weighted\nmean of the regions"}).items():
        sheet.text(x, highest + 0.48, heading, weight="bold", fontsize=7.5)
    normalise = sheet.box(2.85, middle, 0.26, highest - lowest + 0.36, "Softmax", "Fixed", rotation=90)
    total, asked = sheet.operator(4.92, middle, "+"), sheet.box(1.2, 0.62, 0.9, 0.38, f"Query $q$\n“{query}”", "Data")

    weights = softmax(list(scores.values()))
    for n, ((name, score), weight) in enumerate(zip(scores.items(), weights, strict=True), 1):
        y = highest - gap * (n - 1)
        region = sheet.box(0.5, y + 0.07, 0.76, 0.3, f"$r_{{{n}}}$: {name}", "Data")
        scorer = sheet.box(1.85, y, 0.62, 0.36, "Compare", "Trained")
        sheet.wire(region.right, (scorer.left[0], region.y))
        branch = (asked.x, y - 0.09) if n == 1 else sheet.fork(asked.x, y - 0.09, accent=True)
        sheet.wire(branch, (scorer.left[0], y - 0.09), accent=True)
        sheet.wire(scorer.right, (normalise.left[0], y))
        sheet.text(2.42, y + 0.11, f"{score:.1f}".replace("-", "−"))

        product = sheet.box(4.22, y, 0.56, 0.3, f"$\\alpha_{{{n}}}\\, r_{{{n}}}$", "Fixed", fontsize=9)
        sheet.wire((normalise.right[0], y), product.left)
        sheet.text(3.07, y + 0.11, f"$\\alpha_{{{n}}}$ =", ha="left")
        sheet.text(3.38, y + 0.115, f"{weight:.2f}", ha="left")
        sheet.axis.barh(y - 0.12, 0.7 * weight, 0.09, left=3.07, color=ACCENT, linewidth=0)
        turn = [] if abs(y - middle) < gap / 4 else [(total.x, y)]
        sheet.wire(product.right, *turn, total.left if not turn else total.top if y > middle else total.bottom)
    sheet.wire(asked.top, (asked.x, highest - 0.09), accent=True, head=False)

    context = sheet.box(5.47, middle, 0.56, 0.38, "Context\n$c$", "Data")
    sheet.wire(total.right, context.left)
    reader = sheet.box(2.6, asked.y, 1.25, 0.38, "The decoder reads\nthe words so far", "Trained")
    writer = sheet.box(4.3, asked.y, 1.35, 0.38, "The decoder predicts\nthe next word", "Trained")
    sheet.wire(reader.left, asked.right, accent=True)
    sheet.wire(reader.right, writer.left)
    sheet.wire(context.bottom, (context.x, writer.y), writer.right)
    sheet.key(_KEY)
    return sheet.figure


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
    sheet = Sheet(6.15)
    words = sheet.box(_COLUMN, 0.47, 1.5, 0.24, "<start>   a   dog", "Data")
    embedded = sheet.box(_COLUMN, 0.87, 1.5, 0.24, "Word embeddings", "Trained")
    last = sheet.operator(_COLUMN, 1.25, "+")
    _upwards(sheet, words, embedded, last)
    sheet.wire(sheet.box(4.0, last.y, 1.2, 0.24, "Position encoding", "Fixed").left, last.right)
    sheet.note(4.3, words.y, "The words so far.", ha="left")

    sheet.frame(1.95, 1.45, 4.15, 4.78)
    sheet.text(1.87, 4.55, "One layer,\nrepeated\nseveral times", ha="right", weight="bold", fontsize=7.5)
    parts = []
    for place, (name, meaning) in enumerate(_SUBLAYERS.items()):
        part, last = _sublayer(sheet, last, 1.55 + place * _SUBLAYER_HEIGHT, name)
        sheet.note(4.3, part.y, meaning, ha="left")
        parts.append(part)
    sheet.note(4.3, 1.68, "A residual connection\ngoes round each part.", ha="left", color=ACCENT)

    norm = sheet.box(_COLUMN, 5.02, 1.5, 0.2, "Layer normalisation", "Trained", fontsize=7)
    scores = sheet.box(_COLUMN, 5.44, 1.5, 0.26, "Logits, then softmax", "Trained")
    following = sheet.box(_COLUMN, 5.88, 1.5, 0.24, "a   dog   runs", "Data")
    _upwards(sheet, last, norm, scores, following)
    sheet.note(4.3, following.y, "The next word\nat each place.", ha="left")

    photo = sheet.box(0.85, words.y, 1.3, 0.24, "Photo", "Data")
    encoder = sheet.box(0.85, 1.0, 1.3, 0.4, "Frozen\nencoder", "Fixed")
    regions = sheet.box(0.85, 1.85, 1.3, 0.56, "Dense layer,\nposition vectors,\nlayer normalisation", "Trained")
    _upwards(sheet, photo, encoder, regions)
    sheet.wire(regions.top, (regions.x, parts[1].y), parts[1].left)
    sheet.note(1.35, parts[1].y + 0.11, "keys and values")
    sheet.note(_COLUMN - 0.08, parts[1].y - 0.23, "queries", ha="right", fontsize=7)
    sheet.key({"Trained": "Trained with the captions", "Fixed": "Fixed"})
    return sheet.figure


def _sublayer(sheet: Sheet, below: Shape, bottom: float, name: str) -> tuple[Shape, Shape]:
    """Draws x + part(norm(x)), and gives the part and the sum."""
    norm = sheet.box(_COLUMN, bottom + 0.2, 1.5, 0.17, "Layer normalisation", "Trained", fontsize=7)
    part = sheet.box(_COLUMN, bottom + 0.58, 1.5, 0.26, name, "Trained")
    total = sheet.operator(_COLUMN, bottom + 0.93, "+")
    _upwards(sheet, below, norm, part, total)
    sheet.wire(sheet.fork(_COLUMN, bottom, accent=True), (3.95, bottom), (3.95, total.y), total.right, accent=True)
    return part, total


def _upwards(sheet: Sheet, *shapes: Shape) -> None:
    for lower, upper in pairwise(shapes):
        sheet.wire(lower.top, upper.bottom)
