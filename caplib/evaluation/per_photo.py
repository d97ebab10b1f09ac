"""Each photo's scores as a CSV file."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from caplib import store
from caplib.errors import CaplibError
from caplib.util.escaping import for_spreadsheet


def check_replaceable(file: Path, metrics: Sequence[str]) -> None:
    """Only an earlier file of this kind may be replaced: not the results, the references or anything else."""
    if not file.exists():
        return
    header = [""]
    if file.is_file():
        with file.open(encoding="utf-8-sig", errors="replace") as opened:
            header = opened.readline(1000).strip().split(",")
    if header[0] != "image_id" or not header[1:] or not set(header[1:]) <= set(metrics):
        raise CaplibError(f"--per-photo would replace {file}, which is not a file of scores. Choose another name.")


def write_per_photo(file: Path, per_photo: pd.DataFrame, ids: dict[str, str], metrics: Sequence[str]) -> None:
    """`ids` gives the results' own name of each photo."""
    table = per_photo[[key for key in metrics if key in per_photo]]
    table.insert(0, "image_id", [for_spreadsheet(ids[key]) for key in per_photo["image_id"]])
    store.write_csv(file, table)
