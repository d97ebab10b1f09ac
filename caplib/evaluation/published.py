"""The project's own tables, from real photos, for lessons to show beside what a student ran."""

from pathlib import Path

import pandas as pd

from caplib.errors import unknown
from caplib.evaluation.tables import Table

__all__ = ["published_table"]


def published_table(name: str) -> Table:
    """A table of report/tables by name, such as "scores_people_vgg16".

    >>> published_table("scores_people_vgg16").cells["System"][0]
    'Model 1 on VGG16'
    """
    package = Path(__file__).parents[1]
    folder = package / "_tables" if (package / "_tables").is_dir() else package.parent / "report" / "tables"
    if not (path := folder / f"{name}.csv").is_file():
        raise unknown("table", name, sorted(file.stem for file in folder.glob("*.csv")))
    cells = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    return Table(cells.drop(columns="Notes"), (f"caplib's own results on real photos. {cells['Notes'][0]}",))
