"""Keeping users' text as text in formats that would read it as markup or as a formula."""

import re

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def one_line(text: object) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", str(text)).split())


def for_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>#|$~&]", r"\\\g<0>", text)


def for_spreadsheet(cell: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, even in quotes, unless an apostrophe comes first."""
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r")) else cell
