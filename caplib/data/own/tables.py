"""Captions in tables: finding the header, and reading CSV with any usual delimiter, Excel's xlsx, and Parquet."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from caplib import store
from caplib.data.own.annotation import Reading, key_of, split_named
from caplib.data.own.columns import SAMPLE, Columns, Fields, find_columns, no_columns
from caplib.data.own.entries import read_entries
from caplib.data.own.fields import (
    EMBEDDED,
    PHOTO_ENDING,
    TAG,
    is_identifier,
    is_photo_file,
    is_sentence,
    single,
    why_not_captions,
)
from caplib.data.own.rows import read_rows
from caplib.errors import CaplibError, InputWarning

Line = tuple[int, list[str]]  # the line on which a row starts, and its cells

TOP = 50  # rows in which the header must be
_DELIMITERS = "\t|;,"
_ANOTHER_ROW = re.compile(rf"\n.*{PHOTO_ENDING}", re.IGNORECASE)
_TAG = re.compile(rf"(?<=\S){TAG}$|(?<=\d)\.0$")  # pandas writes the id 42 as 42.0 where another is missing
_LAST_ROW = 2**20  # Excel's own limit
_WIDEST = 256  # columns in which a split, a language or a rejection is looked for
_MARGIN = 16  # columns to the right of the table in which a stray cell is noticed


@dataclass(frozen=True)
class Start:
    """A table's first line below any title, its columns, and its header's width: 0 if it has no header."""

    line: int
    columns: Columns
    header: int

    @property
    def last_column(self) -> int:
        used = self.columns
        places = (used.photo, used.id, used.folder, used.group, *used.captions)
        return max(int(at or 0) for at in places)


def read_delimited(path: Path, text: str, fields: Fields) -> Reading:
    tops = {delimiter: list(islice(_rows(text, delimiter), TOP + SAMPLE)) for delimiter in _DELIMITERS}
    found = {delimiter: start for delimiter, top in tops.items() if (start := find_start(top, fields, path))}
    if not found and not fields.named and (rows := _rows_split_at_a_space(text)):
        return read_table(path, rows, Start(rows[0][0], Columns({0: "1", 1: "2"}, 0, None, (1,)), 0), fields)
    if not found:
        raise no_header(tops.values(), fields, path)
    delimiter = min(found, key=lambda each: (not found[each].header, found[each].line))  # a header wins
    return read_table(path, _rows(text, delimiter, path), found[delimiter], fields, delimiter)


def find_start(rows: Sequence[Line], fields: Fields, path: Path) -> Start | None:
    values = [_filled(cells) for _, cells in rows]
    for place, (line, cells) in enumerate(rows[:TOP]):
        filled, below = values[place], values[place + 1 : place + 1 + SAMPLE]
        if len(filled) < 2:
            continue
        has_photo = any(map(is_photo_file, filled.values()))
        has_sentence = any(map(is_sentence, filled.values()))
        if not has_photo and not (has_sentence and _goes_by_number(fields)):
            header = {0: ""} | filled  # pandas gives its index no name
            if columns := find_columns(header, below, fields, f"{path}, line {line}"):
                return Start(line, columns, len(cells))
        is_first = all(len(above) < len(filled) for above in values[:place])  # below nothing, or below a title
        is_data = (has_photo and len(filled) == 2) or (is_first and (has_photo or has_sentence))
        if is_data and (columns := _numbered_columns([filled, *below], fields)):
            return Start(line, columns, 0)
        if sum(map(is_photo_file, filled.values())) == 1:
            return None
    return None


def _rows_split_at_a_space(text: str) -> list[Line]:
    """The rows of a file in which every line is a photo's name or id, a space and a caption."""
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            name, _, caption = line.strip().partition(" ")
            name = name.removesuffix(":")
            if re.search(f"[{_DELIMITERS}]", name) or name.endswith((".", ")")):
                return []  # a row of a table, or an item of a numbered list
            if not (is_photo_file(name) or is_identifier(name)):
                return []
            rows.append((number, [name, caption]))
    return rows if any(is_sentence(cells[1]) for _, cells in rows) else []


def _goes_by_number(fields: Fields) -> bool:
    return bool(fields.named) and all(name.isdecimal() for name in fields.named.values())


def _numbered_columns(rows: Sequence[dict[int, str]], fields: Fields) -> Columns | None:
    """The columns of a table without a header: those whose numbers the options give, or else those that fit."""
    first = rows[0]
    header = {place: str(place + 1) for place in range(max(first) + 1)}
    if fields.named and not _goes_by_number(fields):
        return None
    given = {role: [int(name) - 1] for role, name in fields.named.items()}
    photos = given.get("photo") or [place for place, cell in first.items() if is_photo_file(cell)]
    photos = photos or [place for place, cell in first.items() if is_identifier(cell)]
    captions = given.get("caption") or [place for place in first if place not in photos]
    if len(captions) > 1:
        captions = [place for place in captions if not split_named(first[place]) and not is_identifier(first[place])]
    if len(photos) != 1 or len(captions) != 1 or not {*photos, *captions} <= set(header):
        return None
    if fields.caption is None and why_not_captions([row[captions[0]] for row in rows if captions[0] in row]):
        return None
    if not given:  # any other column holds numbers or splits, and a split counts only under a name that says so
        header |= {place: "split" for place, cell in first.items() if place not in captions and split_named(cell)}
    return Columns(header, photos[0], None, (captions[0],))


def no_header(tops: Iterable[Sequence[Line]], fields: Fields, path: Path) -> CaplibError:
    """The error for the row that looks most like a header: the first that is as wide as the rows below it."""

    def likeliest(top: Sequence[Line]) -> tuple[int, int, list[dict[int, str]]]:
        values = [_filled(cells) for _, cells in top]
        widths = [max(row) + 1 for row in values]
        usual = sorted(widths)[len(widths) // 2]
        first = next(place for place, width in enumerate(widths) if width >= usual)
        return usual, top[first][0], values[first:]

    _, line, rows = max((likeliest(top) for top in tops if top), key=lambda found: found[0], default=(0, 1, [{}]))
    is_data = len(rows[0]) > 1 and any(is_photo_file(cell) or is_sentence(cell) for cell in rows[0].values())
    if is_data and (not fields.named or _goes_by_number(fields)):
        cells = ", ".join(f'{place + 1} is "{cell:.30}"' for place, cell in islice(rows[0].items(), 10))
        return CaplibError(
            f"{path}, line {line}: with no header, caplib cannot tell which column names the photo and which the "
            "caption. Give their numbers with ",
            fields.option("photo"),
            " and ",
            fields.option("caption"),
            f": {cells}.",
        )
    return no_columns(rows[0], rows[1:], fields, f"{path}, line {line}")


def read_table(path: Path, rows: Iterable[Line], start: Start, fields: Fields, delimiter: str = "") -> Reading:
    return read_rows(_body(path, rows, start, delimiter), start.columns, fields, path, "line")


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
    columns, width, short = start.columns, start.header or max(start.columns.header) + 1, 0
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


def read_xlsx(path: Path, fields: Fields) -> Reading:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            store.check_size(path, sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # about styles that it cannot read
                sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
                tops = {sheet: list(islice(_sheet_rows(path, sheet), TOP + SAMPLE)) for sheet in sheets}
                found = {sheet: start for sheet, top in tops.items() if (start := find_start(top, fields, path))}
                if not found:
                    raise no_header(tops.values(), fields, path)
                if len(found) > 1:
                    titles = ", ".join(sheet.title for sheet in found)
                    raise CaplibError(f"{path} has captions on several sheets: {titles}. Put them all on one.")
                ((sheet, start),) = found.items()
                # openpyxl fills a row up to its last cell, which may be 16,384 columns away.
                rows = list(_sheet_rows(path, sheet, max(start.last_column + 1, min(start.header, _WIDEST)) + _MARGIN))
            return read_table(path, rows, start, fields)
    except OSError as error:
        raise CaplibError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise CaplibError(f"{path} is empty, cut off or not an xlsx file. Save it again as xlsx or CSV.") from error


def _sheet_rows(path: Path, sheet: Any, width: int | None = None) -> Iterator[Line]:
    """The rows that hold anything."""
    sheet.reset_dimensions()  # some programs write a wrong size
    for number, values in enumerate(sheet.iter_rows(max_col=width, values_only=True), 1):
        if number > _LAST_ROW:
            raise CaplibError(f"{path} has more rows than Excel's limit of {_LAST_ROW:,}. Save it as CSV.")
        if values.count(None) < len(values):
            cells = ["" if value is None else key_of(value) for value in values]
            if any(cells):
                yield number, cells


def read_parquet(path: Path, fields: Fields) -> Reading:
    """Columns of bytes, in which Hugging Face keeps the photos themselves, are not loaded."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise CaplibError(f"{path} is a Parquet file, which needs pyarrow. Run `pip install pyarrow`.") from error
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            columns = [file.schema.column(place) for place in range(len(file.schema))]
            kept = [
                n for n, c in enumerate(columns) if (c.physical_type, c.logical_type.type) != ("BYTE_ARRAY", "NONE")
            ]
            groups = [file.metadata.row_group(place) for place in range(file.num_row_groups)]
            store.check_size(path, sum(group.column(n).total_uncompressed_size for group in groups for n in kept))
            entries = file.read(columns=[columns[n].path for n in kept]).to_pylist()
    except (OSError, pyarrow.ArrowException) as error:
        raise CaplibError(f"Cannot read {path} as Parquet ({error}). Check the path, or download it again.") from error
    embedded = {column.path.partition(".")[0] for place, column in enumerate(columns) if place not in kept}
    for entry in entries if embedded else ():
        for key in embedded:
            if not single(entry.get(key)):  # the photo has bytes, and no name
                entry[key] = EMBEDDED
    return read_entries(entries, fields, path, "row")
