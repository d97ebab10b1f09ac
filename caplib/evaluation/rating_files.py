"""The files that raters save, also after a spreadsheet has saved them again.

A row holds a rater, an item's code, the system on each side, and the side that was chosen. The page writes each system
as an alias that differs from item to item. Earlier files have the system's name there.
"""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from caplib import store
from caplib.errors import CaplibError, InputWarning, first_of

COLUMNS = ("rater", "item", "left", "right", "choice")
TIE = ""
_SUFFIXES = (".csv", ".tsv", ".xlsx")
_DELIMITERS = ",;\t|"
_ALIAS = re.compile(r"s[0-9a-f]{16}")
_SYSTEM_FILE = re.compile(r"\..*|~\$.*|thumbs\.db|desktop\.ini", re.IGNORECASE)  # "~$" marks Excel's lock on a file

_Row = tuple[str, list[str]]  # the file and line, and the cells


@dataclass(frozen=True)
class Choice:
    """`systems` are two aliases or names, and `winner` is one of them, or `TIE`. `place` is the file and line."""

    rater: str
    code: str
    systems: frozenset[str]
    winner: str
    place: str


def alias(code: str, system: str) -> str:
    """What stands for a system's name in one item. An alias and `TIE` stand for themselves."""
    system = system.casefold()
    if system == TIE or _ALIAS.fullmatch(system):
        return system
    return f"s{store.fingerprint(code, system)}"  # with a letter in front, Excel sees no number


def _files_of(paths: Iterable[Path]) -> tuple[Path, ...]:
    """A folder stands for the tables in it. A warning names anything else in it, and a folder without tables."""
    files = []
    for path in paths:
        files += _tables_in(path) if path.is_dir() else [path]
    return tuple(dict.fromkeys(files))


def _tables_in(folder: Path) -> list[Path]:
    entries = [entry for entry in sorted(folder.iterdir()) if not _SYSTEM_FILE.fullmatch(entry.name)]
    tables = [entry for entry in entries if entry.is_file() and entry.suffix.lower() in _SUFFIXES]
    advice = "Put the CSV files that raters saved directly in that folder."
    if others := [entry.name for entry in entries if entry not in tables]:
        _warn(f"{folder} holds {first_of(others)}, which was not read because it is not a CSV or xlsx file. {advice}")
    elif not tables:
        _warn(f"{folder} is empty, so no ratings were read from it. {advice}")
    return tables


def read_choices(files: Iterable[Path]) -> list[Choice]:
    """The choices in the files that raters saved, or in folders of them. A choice that was saved twice counts once.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     store.write_text(file := Path(folder, "a.csv"), "rater,item,left,right,choice\\nfirst,7f,mine,yours,left")
    ...     [choice.winner for choice in read_choices([file, file])]
    ['mine']
    """
    choices: dict[tuple[str, str], Choice] = {}
    for file in _files_of(map(Path, files)):
        in_file = list(_choices_in(file))
        if not in_file:
            _warn(f"{file} has a header but no ratings. Ask the rater to save it again.")
        for choice in in_file:
            first = choices.setdefault((choice.rater, choice.code), choice)
            if alias(first.code, first.winner) != alias(choice.code, choice.winner):
                raise CaplibError(
                    f'{choice.place}: "{choice.rater}" chose otherwise at {first.place}. If one rater changed a '
                    "choice, delete the older row. If two raters have this name, change it in one of their files."
                )
    return list(choices.values())


def _choices_in(file: Path) -> Iterator[Choice]:
    """Rows above the first header are a title. Files that were joined into one have further headers."""
    header: list[str] = []
    for place, cells in _sheet_rows(file) if file.suffix.lower() == ".xlsx" else _text_rows(file):
        cells = [cell.strip() for cell in cells]
        if cells and not any(cells[1:]):
            # Where the list separator is a semicolon, Excel puts each whole line in the first column.
            cells = [cell.strip() for cell in next(csv.reader([" ".join(cells[0].split())]))]
        if _is_header(cells):
            header = [_column_name(cell) for cell in cells]
            if repeated := [name for name in COLUMNS if header.count(name) > 1]:
                raise CaplibError(f'{place}: two columns are named "{repeated[0]}". Rename or delete one.')
        elif header:
            row = dict(zip(header, cells, strict=False))
            if any(values := [row.get(name, "") for name in COLUMNS]):
                yield _choice(place, *values)
    if not header:
        wanted = ", ".join(f'"{name}"' for name in COLUMNS)
        raise CaplibError(
            f"{file} is not a table of ratings: no row names the columns {wanted}. Give only the files that raters "
            "saved from rate.html."
        )


def _choice(place: str, rater: str, code: str, left: str, right: str, side: str) -> Choice:
    advice = "Correct or delete that row, or save the file again from rate.html."
    for name, value in zip(COLUMNS, (rater, code, left, right, side), strict=True):
        if not value:
            raise CaplibError(f'{place}: the column "{name}" is empty. {advice}')
    if not (code.isascii() and code.isalnum()):
        raise CaplibError(f"{place}: the item is {code!r:.40}, which is not a code that rate.html writes. {advice}")
    winners = {"left": left, "right": right, "tie": TIE}
    if side.lower() not in winners:
        raise CaplibError(f'{place}: the choice is "{side:.40}", and must be left, right or tie. {advice}')
    # The page puts an apostrophe before a name that looks like a formula, and some spreadsheets remove it.
    rater = " ".join(unicodedata.normalize("NFKC", rater).casefold().removeprefix("'").split())
    return Choice(rater, code.lower(), frozenset((left, right)), winners[side.lower()], place)


def _column_name(cell: str) -> str:
    return cell.strip().strip('\ufeff"').lower()


def _is_header(cells: Iterable[str]) -> bool:
    return set(COLUMNS) <= set(map(_column_name, cells))


def _text_rows(file: Path) -> Iterator[_Row]:
    """The delimiter is the one that divides the header."""
    text = store.read_text(file)
    lines = text.splitlines()
    fitting = (delimiter for line in lines for delimiter in _DELIMITERS if _is_header(line.split(delimiter)))
    delimiter = next(fitting, ",")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield f"{file}, line {reader.line_num}", cells
    except csv.Error as error:
        raise CaplibError(f"{file} is not a table of ratings ({error}). Save it again from rate.html.") from error


def _sheet_rows(file: Path) -> Iterator[_Row]:
    try:
        sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl")
    except (OSError, zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise CaplibError(f"Cannot read {file} as an xlsx file ({error}). Save it again as CSV.") from error
    for title, sheet in sheets.items():
        for number, cells in enumerate(sheet.to_numpy().tolist(), 1):
            yield f"{file}, sheet {title}, row {number}", cells


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=1)
