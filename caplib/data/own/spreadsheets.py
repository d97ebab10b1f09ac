"""Captions in the two binary table formats: Excel's xlsx, and Parquet."""

import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from caplib import store
from caplib.data.own.annotation import key_of
from caplib.data.own.columns import SAMPLE, Fields
from caplib.data.own.entries import read_entries
from caplib.data.own.reading import Reading
from caplib.data.own.tables import TOP, Line, find_start, no_header, read_table
from caplib.data.own.values import EMBEDDED, single
from caplib.errors import CaplibError

_LAST_ROW = 2**20  # Excel's own limit
_WIDEST = 256  # columns in which a split, a language or a rejection is looked for
_MARGIN = 16  # columns to the right of the table in which a stray cell is noticed


def read_xlsx(path: Path, fields: Fields) -> Reading:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            store.check_size(path, sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # about styles that it cannot read
                sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
                tops = {sheet: list(islice(_rows(path, sheet), TOP + SAMPLE)) for sheet in sheets}
                found = {sheet: start for sheet, top in tops.items() if (start := find_start(top, fields, path))}
                if not found:
                    raise no_header(tops.values(), fields, path)
                if len(found) > 1:
                    titles = ", ".join(sheet.title for sheet in found)
                    raise CaplibError(f"{path} has captions on several sheets: {titles}. Put them all on one.")
                ((sheet, start),) = found.items()
                # openpyxl fills a row up to its last cell, which may be 16,384 columns away.
                rows = list(_rows(path, sheet, max(start.last_column + 1, min(start.header, _WIDEST)) + _MARGIN))
            return read_table(path, rows, start, fields)
    except OSError as error:
        raise CaplibError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise CaplibError(f"{path} is empty, cut off or not an xlsx file. Save it again as xlsx or CSV.") from error


def _rows(path: Path, sheet: Any, width: int | None = None) -> Iterator[Line]:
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
