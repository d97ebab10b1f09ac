"""The one reader of users' caption files."""

import re
from pathlib import Path

from caplib import store
from caplib.data import flickr8k
from caplib.data.own import entries, tables
from caplib.data.own.record import Record, record
from caplib.errors import CaplibError

__all__: list[str] = []

_TOKEN_FILE = re.compile(r'\s*[^"\t\n]+#\d+[\t ]+[^"\s]')  # as published. Any other spelling of it is a table


def read_captions(path: str | Path) -> list[Record]:
    """Every caption of a file, in its order, empty ones too. docs/own-data.md lists the formats."""
    path = Path(path).expanduser()
    if (suffix := path.suffix.lower()) in (".xls", ".ods", ".numbers"):
        raise CaplibError(f"{path}: caplib does not read {suffix} files. Save it as xlsx, or as CSV in UTF-8.")
    if suffix in (".json", ".xlsx"):
        records = entries.read_json(path) if suffix == ".json" else tables.read_xlsx(path)
    elif not (text := store.read_text(path)).strip():
        raise CaplibError(f"{path} is empty. Write or download it again.")
    elif "\0" in text:  # UTF-16 without its mark
        raise store.not_utf8(path)
    elif suffix in (".jsonl", ".ndjson"):
        records = entries.read_json_lines(path, text)
    elif _TOKEN_FILE.match(text) and suffix != ".csv":
        records = [record(path, "line", line, photo, caption) for line, photo, _, caption in flickr8k.token_lines(path)]
    else:
        records = tables.read_delimited(path, text)
    if not records:
        raise CaplibError(f"{path} has no captions. Is it the right file?")
    return records
