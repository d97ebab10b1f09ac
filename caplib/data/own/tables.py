"""Captions in rows: finding a table's header, and reading CSV with any usual delimiter."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from caplib.data.own.annotation import Annotation
from caplib.data.own.columns import PHOTO_ENDING, SAMPLE, TAG, Columns, Fields, find_columns, is_photo_file, no_columns
from caplib.data.own.rows import annotations_of
from caplib.errors import CaplibError, InputWarning

Line = tuple[int, list[str]]  # the line on which a row starts, and its cells

TOP = 50  # rows in which the header must be
_DELIMITERS = "\t|;,"
_ANOTHER_ROW = re.compile(rf"\n.*{PHOTO_ENDING}", re.IGNORECASE)
_TAG = re.compile(rf"(?<=\S){TAG}$|(?<=\d)\.0$")  # pandas writes the id 42 as 42.0 where another is missing


@dataclass(frozen=True)
class Start:
    """A table's first line below any title, its columns, and its header's width: 0 if it has no header."""

    line: int
    columns: Columns
    header: int

    @property
    def last_column(self) -> int:
        used = self.columns
        places = (used.photo, used.id, used.split, used.folder, used.group, *used.captions, *used.flags)
        return max(int(at or 0) for at in places)


def read_delimited(path: Path, text: str, fields: Fields) -> list[Annotation]:
    tops = {delimiter: list(islice(_rows(text, delimiter), TOP + SAMPLE)) for delimiter in _DELIMITERS}
    found = {delimiter: start for delimiter, top in tops.items() if (start := find_start(top, fields, path))}
    if not found:
        raise no_header(tops.values(), fields, path)
    delimiter = min(found, key=lambda each: (not found[each].header, found[each].line))  # a header wins
    return table_annotations(path, _rows(text, delimiter, path), found[delimiter], fields, delimiter)


def find_start(rows: Sequence[Line], fields: Fields, path: Path) -> Start | None:
    values = [_filled(cells) for _, cells in rows]
    for place, (line, cells) in enumerate(rows[:TOP]):
        filled = values[place]
        photos = [key for key, cell in filled.items() if is_photo_file(cell)]
        if len(photos) == 1 and len(filled) > 1:
            others = [key for key in filled if key != photos[0]]
            bare = len(others) == 1 and not fields.named
            return Start(line, Columns(photos[0], None, (others[0],)), 0) if bare else None
        below = values[place + 1 : place + 1 + SAMPLE]
        header = {0: ""} | filled  # pandas gives its index no name
        if not photos and (columns := find_columns(header, below, fields, f"{path}, line {line}")):
            return Start(line, columns, len(cells))
    return None


def no_header(tops: Iterable[Sequence[Line]], fields: Fields, path: Path) -> CaplibError:
    """The error for the row that looks most like a header: the first that is as wide as the rows below it."""

    def likeliest(top: Sequence[Line]) -> tuple[int, int, list[dict[int, str]]]:
        values = [_filled(cells) for _, cells in top]
        widths = [max(row) + 1 for row in values]
        usual = sorted(widths)[len(widths) // 2]
        first = next(place for place, width in enumerate(widths) if width >= usual)
        return usual, top[first][0], values[first:]

    _, line, rows = max((likeliest(top) for top in tops if top), key=lambda found: found[0], default=(0, 1, [{}]))
    return no_columns(rows[0], rows[1:], fields, f"{path}, line {line}")


def table_annotations(
    path: Path, rows: Iterable[Line], start: Start, fields: Fields, delimiter: str = ""
) -> list[Annotation]:
    return annotations_of(_body(path, rows, start, delimiter), start.columns, fields, path, "line")


def _filled(cells: Sequence[str]) -> dict[int, str]:
    return {place: cell.strip() for place, cell in enumerate(cells) if cell and cell.strip()}


def _rows(text: str, delimiter: str, path: Path | None = None) -> Iterator[Line]:
    """The rows that hold anything. Given `path`, a quotation that does not end is an error.

    The csv module would drop the quotes of `"Stop" says a sign`, or join it to the rows below, and Flickr30k has such.
    """
    cell = re.compile(rf' *+"((?:[^"]++|"")*+)" *+([{delimiter}\n]|\Z)|([^{delimiter}\n]*+)([{delimiter}\n]|\Z)')
    cells, first, line = list[str](), 1, 1
    for found in cell.finditer(text):
        quoted, plain, end = found[1], found[3], found[2] or found[4]
        unclosed = plain and plain.lstrip().startswith('"') and plain.count('"') % 2
        cut = unclosed and (delimiter in ",;" or found.end() == len(text))
        if path and (cut or (quoted and _ANOTHER_ROW.search(quoted))):
            raise CaplibError(
                f"{path}, line {line}: a quotation mark opens a cell and none closes it. Close it or, if the file is "
                "cut off, save it again."
            )
        cells.append((plain if quoted is None else quoted.replace('""', '"')) or "")
        line += found[0].count("\n")
        if end != delimiter:
            if any(each.strip() for each in cells):
                yield first, cells
            cells, first = [], line


def _body(path: Path, rows: Iterable[Line], start: Start, delimiter: str) -> Iterator[tuple[int, dict[int, str]]]:
    """The rows below the header, each with a cell for every caption column."""
    columns, width, short = start.columns, start.header or start.last_column + 1, 0
    names = [int(place) for place in (columns.photo, columns.id) if place is not None]
    captions = [int(place) for place in columns.captions]
    for line, cells in rows:
        if line < start.line and not start.header:
            warnings.warn(f"{path}, line {line}: names no photo; read as a title.", InputWarning, stacklevel=1)
        if line < start.line + bool(start.header):
            continue
        if len(cells) > width and any(cell.strip() for cell in cells[width:]):
            if delimiter not in (",", ";") or captions != [width - 1]:
                raise CaplibError(
                    f"{path}, line {line}: {max(_filled(cells)) + 1} cells, where {width} are wanted. Put the caption "
                    "in double quotes, or give the further column a name in the header."
                )
            cells = [*cells[: width - 1], delimiter.join(cells[width - 1 :])]  # typed without quotes
        short = line if delimiter and len(cells) <= captions[0] else 0
        row = dict(enumerate(cells))
        row.setdefault(captions[0], "")
        for place in names:
            if "#" in (name := row.get(place, "").strip()) or name.endswith(".0"):
                row[place] = _TAG.sub("", name)
        yield line, row
    if short:
        raise CaplibError(f"{path}, line {short}: the last row has no caption. If the file is cut off, save it again.")
