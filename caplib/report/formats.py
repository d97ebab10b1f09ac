"""A table as LaTeX, CSV and Markdown, with its notes. In each, text stays text."""

import csv as csv_module
import io
import re
from collections.abc import Callable, Iterable

from caplib.evaluation.tables import Table
from caplib.util.escaping import for_markdown, for_spreadsheet, one_line

_WRAP_FROM = 34  # characters in a cell
_LINE = 5.8 * 72  # points
_LEAST_SHARE = 0.15  # of the line, for a column that wraps
# Brackets and stars are braced because, after a line break or a rule, LaTeX would read them as its arguments.
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "#$%&_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}'}
    | {"×": r"$\times$", "−": "$-$", "†": r"\dag{}", "‡": r"\ddag{}"}
)


def rows(table: Table) -> list[list[str]]:
    """The header and the rows, each cell on one line."""
    return [[one_line(cell) for cell in row] for row in [table.cells.columns, *table.cells.to_numpy()]]


def typeset_rows(table: Table) -> list[list[str]]:
    """The same, with true minus signs in the figures."""
    header, *body = rows(table)
    return [header, *([c if n < table.text_columns else c.replace("-", "−") for n, c in enumerate(r)] for r in body)]


def wrapping(table: Table) -> list[bool]:
    """For each column, whether it holds text long enough to need several lines."""
    return [n < table.text_columns and width >= _WRAP_FROM for n, width in enumerate(_widths(table))]


def latex(table: Table, cell: Callable[[str, int, int], str] = lambda text, *_: for_latex(text)) -> str:
    """A booktabs `tabular` and its notes, to `\\input` inside a `table`. `cell` gets a text, its row and its column."""
    header, *body = typeset_rows(table)
    written = [[cell(text, row, column) for column, text in enumerate(texts)] for row, texts in enumerate(body)]
    headings, wraps, share = _fitted(table, header, body)
    kinds = [f"p{{{share:.2f}\\linewidth}}" if wrap else "lr"[n >= table.text_columns] for n, wrap in enumerate(wraps)]

    def line(cells: Iterable[str]) -> str:
        texts = [r"\raggedright " * wrap + cell for cell, wrap in zip(cells, wraps, strict=True)]
        return " & ".join(texts) + r" \tabularnewline"

    lines = [r"\begingroup\scriptsize\setlength{\tabcolsep}{3pt}", rf"\begin{{tabular}}{{@{{}}{''.join(kinds)}@{{}}}}"]
    lines += [r"\toprule", line(map(_stacked, headings)), r"\midrule", *map(line, written)]
    lines += [r"\bottomrule", r"\end{tabular}", r"\par\smallskip\raggedright"]
    return "\n".join([*lines, *(for_latex(one_line(note)) for note in table.notes), r"\par\endgroup", ""])


def csv(table: Table) -> str:
    """The notes go in a last column. The byte-order mark makes Excel read the file as UTF-8."""
    header, *body = rows(table)
    notes = ["Notes", one_line(" ".join(table.notes)), *[""] * len(body)]
    text = io.StringIO()
    csv_module.writer(text, lineterminator="\n").writerows(
        [_no_formula(cell) for cell in (*row, note)] for row, note in zip([header, *body], notes, strict=False)
    )
    return "\ufeff" + text.getvalue()


def markdown(table: Table) -> str:
    header, *body = ([for_markdown(cell) for cell in row] for row in rows(table))
    rule = [":--" if n < table.text_columns else "--:" for n in range(len(header))]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *body)]
    return "\n".join([*lines, "", for_markdown(one_line(" ".join(table.notes))), ""])


def _widths(table: Table) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows(table), strict=True)]


def _fitted(table: Table, header: list[str], body: list[list[str]]) -> tuple[list[list[str]], list[bool], float]:
    """Each heading's lines, which columns wrap, and the share of the line that each of those gets.

    Until the table fits, it wraps the first column, then breaks the figures' headings, then wraps all its text.
    """
    whole = [[heading] for heading in header]
    broken = [*whole[: table.text_columns], *map(_halves, header[table.text_columns :])]
    long, text = wrapping(table), [n < table.text_columns for n in range(len(header))]
    some = long if any(long) else [True, *long[1:]]
    for headings, wraps in ((whole, long), (whole, some), (broken, some), (broken, [True, *text[1:]])):
        widths = [max(map(_points, [*lines, *cells])) for lines, *cells in zip(headings, *body, strict=True)]
        narrow = sum(width for width, wrap in zip(widths, wraps, strict=True) if not wrap)
        spare = (_LINE - 6 * (len(widths) - 1) - narrow) / _LINE
        if spare >= _LEAST_SHARE * sum(wraps):
            break
    return headings, wraps, max(_LEAST_SHARE * 2 / 3, spare / max(1, sum(wraps)) - 0.01)


def _halves(heading: str) -> list[str]:
    """The heading in the one or two lines that are narrowest."""
    breaks = [[heading[:n], heading[n + 1 :]] for n, character in enumerate(heading) if character == " "]
    return min([[heading], *breaks], key=lambda lines: max(map(_points, lines)))


def _stacked(lines: list[str]) -> str:
    text = r"\\".join(map(for_latex, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{text}\end{{tabular}}" if len(lines) > 1 else text


def _points(cell: str) -> float:
    """A little over a cell's width in LaTeX's script size."""
    return sum(6 if c.isupper() or c in "mw%−+" else 2.8 if c in " .,[]-ilt" else 4.2 for c in cell)


def for_latex(text: str) -> str:
    text = re.sub(r"[\x00-\x1f\x7f]", " ", text).translate(_LATEX)
    return re.sub(r"(?<=([-',]))(?=\1)", "{}", text)  # -- and '' would be set as one sign


def _no_formula(cell: str) -> str:
    """A number with a sign stays a number."""
    return cell if re.fullmatch(r"[+-]\d+(\.\d+)?", cell) else for_spreadsheet(cell)
