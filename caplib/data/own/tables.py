"""Captions in rows: CSV with any usual delimiter, and Excel's xlsx."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from caplib import store
from caplib.data.own.columns import Columns, find_columns
from caplib.data.own.record import Record, key_of, record
from caplib.errors import CaplibError, InputWarning
from caplib.images import SUFFIXES

__all__: list[str] = []

Row = tuple[int, list[str]]  # the line on which it starts, and its cells

_DELIMITERS = "\t|;,"
_TOP = 50  # rows in which the header must be
_NAME = rf"(?:{'|'.join(map(re.escape, SUFFIXES))})(?:#\d+)?"  # how a photo's name ends; a token file numbers it
_PHOTO = re.compile(rf"[^\t|]+{_NAME}", re.IGNORECASE)
_ANOTHER_ROW = re.compile(rf"\n.*{_NAME}", re.IGNORECASE)


def read_delimited(path: Path, text: str) -> list[Record]:
    found = {}
    for delimiter in _DELIMITERS:
        if start := _start(list(islice(_rows(text, delimiter), _TOP)), str(path)):
            found[delimiter] = start
    if not found:
        raise _no_columns(path)
    delimiter = min(found, key=lambda each: (not found[each][2], found[each][0]))  # a header wins, then the earliest
    return _records(path, _rows(text, delimiter, path), found[delimiter], delimiter)


def read_xlsx(path: Path) -> list[Record]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            store.check_size(path, sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles that it cannot read
            sheets = {}
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs write a wrong size
                cells = (["" if value is None else key_of(value) for value in row] for row in sheet.values)
                sheets[sheet.title] = [row for row in enumerate(cells, 1) if any(row[1])]
    except OSError as error:
        raise CaplibError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise CaplibError(f"{path} is empty, cut off or not an xlsx file. Save it again as xlsx or CSV.") from error
    found = {title: start for title, rows in sheets.items() if (start := _start(rows[:_TOP], str(path)))}
    if not found:
        raise _no_columns(path)
    if len(found) > 1:
        raise CaplibError(f"{path} has captions on several sheets: {', '.join(found)}. Put them all on one.")
    ((title, start),) = found.items()
    return _records(path, sheets[title], start)


def _rows(text: str, delimiter: str, path: Path | None = None) -> Iterator[Row]:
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


def _start(rows: Sequence[Row], name: str) -> tuple[int, Columns, int] | None:
    """The first line below any title, the columns, and the header's width: 0 if there is none."""
    for line, cells in rows:
        if columns := find_columns(cells, f"{name}, line {line}"):
            return line, columns, len(cells)
        filled = [place for place, cell in enumerate(cells) if cell.strip()]
        photos = [place for place in filled if _PHOTO.fullmatch(cells[place].strip())]
        if len(photos) == 1 and len(filled) > 1:
            others = [place for place in filled if place != photos[0]]
            return (line, Columns(photos[0], None, (others[0],)), 0) if len(others) == 1 else None
    return None


def _records(path: Path, rows: Iterable[Row], start: tuple[int, Columns, int], delimiter: str = "") -> list[Record]:
    (first, columns, header), records = start, list[Record]()
    last = max(place or 0 for place in (columns.photo, columns.id, columns.split, *columns.captions))
    width, short = header or last + 1, 0
    for line, cells in rows:
        if line < first and not header:
            warnings.warn(f"{path}, line {line}: names no photo; read as a title.", InputWarning, stacklevel=1)
        if line < first + bool(header):
            continue
        if any(cell.strip() for cell in cells[width:]):
            if delimiter not in (",", ";") or columns.captions != (width - 1,):
                raise CaplibError(
                    f"{path}, line {line}: {len(cells)} cells, where {width} are wanted. Put the caption in double "
                    "quotes, or give the further column a name in the header."
                )
            cells = [*cells[: width - 1], delimiter.join(cells[width - 1 :])]  # typed without quotes
        short = line if delimiter and len(cells) <= min(columns.captions) else 0
        photo, image_id, split, *captions = (
            cells[place].strip() if place is not None and place < len(cells) else ""
            for place in chain((columns.photo, columns.id, columns.split), columns.captions)
        )
        photo, image_id = (re.sub(r"#\d+$", "", name) for name in (photo, image_id))
        captions = [caption for caption in captions if caption] or [""]
        records += [record(path, "line", line, photo, caption, image_id, split) for caption in captions]
    if short:
        raise CaplibError(f"{path}, line {short}: the last row has no caption. If the file is cut off, save it again.")
    return records


def _no_columns(path: Path) -> CaplibError:
    return CaplibError(
        f"{path}: cannot tell which column names the photo and which holds the caption. Give it a header such as "
        '"image,caption". A JSON file needs a name that ends in .json or .jsonl.'
    )
