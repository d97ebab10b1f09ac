"""A diagram of how byte-pair encoding joins a word's letters."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from matplotlib.figure import Figure

from caplib.plots import fonts
from caplib.plots.diagrams.canvas import Canvas
from caplib.plots.style import WIDTH, styled

Stages = Sequence[Sequence[str]]
_ROW, _LABEL = 0.42, 0.65  # inches


@styled
def merges(words: Mapping[str, Stages]) -> Figure:
    """Under each title, a word's pieces: first its letters, and then a row for each merge that changes them.

    A word's stages are its pieces before any merge, after the first, after the second, and so on. A word in a script
    such as Arabic runs from right to left.

    >>> figure = merges({"dog": [["d", "o", "g"], ["d", "o", "g"], ["d", "og"]]})
    >>> [text.get_text() for text in figure.axes[0].texts][-3:]
    ['Merge 2', 'd', 'og']
    """
    changes = {title: _changed_stages(stages) for title, stages in words.items()}
    height, width = _ROW * max(map(len, changes.values())) + 0.65, WIDTH / len(words)
    canvas = Canvas(height)
    for column, (title, rows) in enumerate(changes.items()):
        left, right = column * width + _LABEL, (column + 1) * width - 0.15
        canvas.text((left + right) / 2, height - 0.17, title, weight="bold", parse_math=False)
        _draw_word(canvas, rows, left, right, height - 0.52)
    canvas.legend({"Trained": "The piece that this merge makes", "Data": "Other pieces"})
    return canvas.figure


def _changed_stages(stages: Stages) -> dict[int, Sequence[str]]:
    """The letters, and the pieces after each merge that changes them, by the number of the merge."""
    changed = {0: stages[0]}
    for number in range(1, len(stages)):
        if list(stages[number]) != list(stages[number - 1]):
            changed[number] = stages[number]
    return changed


def _draw_word(canvas: Canvas, rows: Mapping[int, Sequence[str]], left: float, right: float, top: float) -> None:
    word = "".join(rows[0])
    start, letter = left, (right - left) / len(word)
    if fonts.is_right_to_left(word):
        start, letter = right, -letter
    above: dict[tuple[int, int], float] = {}  # the centre of each piece in the row before, by its span of letters
    for row, (number, pieces) in enumerate(rows.items()):
        y, here = top - row * _ROW, {}
        canvas.note(left - 0.06, y, f"Merge {number}" if number else "Letters", ha="right")
        for piece, end in zip(pieces, accumulate(map(len, pieces)), strict=True):
            first = end - len(piece)
            here[first, end] = x = start + letter * (first + end) / 2
            new = bool(above) and (first, end) not in above
            width, kind = abs(letter) * len(piece) - 0.04, "Trained" if new else "Data"
            box = canvas.box(x, y, width, 0.25, piece, kind, fontsize=10, parse_math=False)
            for (part, _), part_x in above.items():
                if new and first <= part < end:
                    canvas.wire((part_x, y + _ROW - 0.125), (part_x, box.top[1]))
        above = here
