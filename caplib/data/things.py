"""Photos of single things with their names, to check what a captioner can name. A data folder may lack them."""

import csv
from pathlib import Path

from caplib import store
from caplib.data.examples import Example
from caplib.errors import CaplibError


def labelled_things(data: Path) -> list[Example]:
    """The photos that objects/labels.csv lists, each with its label as its one caption. None if it is absent."""
    file, things = data / "objects" / "labels.csv", []
    rows = csv.DictReader(store.read_text(file).splitlines() if file.is_file() else ())
    for row in rows:
        name, label = ((row.get(column) or "").strip() for column in ("image", "label"))
        if not (name and label) or None in row:
            raise CaplibError(f'{file}, line {rows.line_num}: wanted two values under the header "image,label".')
        if not (photo := file.parent / "images" / name).is_file():
            raise CaplibError(f"{file}, line {rows.line_num}: there is no photo at {photo}.")
        things.append(Example(name, photo, (label,)))
    return things
