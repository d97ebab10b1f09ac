"""Names for a paper's numbers, so that LaTeX can print each through a macro.

A name must never pass to another quantity, or a rerun would put a wrong number into a writer's sentence. So a score is
named by its system and metric, a cell by its table, row and column, and any other number by the words of its sentence.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from caplib import store
from caplib.evaluation.tables import Table
from caplib.report import formats, marks
from caplib.report.marks import Span

_WORDS = 3  # before a number, in its name
_PLACEHOLDER = "\ue001"


def slug(text: str) -> str:
    """Letters, digits and a few signs, which are safe in a file's name and in a LaTeX argument.

    >>> slug("Wrong gender %"), slug("scores_people")
    ('Wrong-gender', 'scores_people')
    """
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    safe = "-".join(re.findall(r"[A-Za-z0-9_.]+", letters)).strip(".")
    if safe and all(character.isascii() for character in text if character.isalnum()):
        return safe
    return f"{safe}-{store.fingerprint(text)[:6]}".lstrip("-")


class Numbers:
    """It begins with the numbers in the texts `quotable`, whether the paper has them or not."""

    def __init__(self, quotable: Iterable[str]) -> None:
        self.values: dict[str, str] = {}
        for text in quotable:
            self.named([span for span in marks.spans(text) if span.key], "")

    def named(self, spans: Sequence[Span], place: str) -> list[Span]:
        """The spans of a paragraph in the section `place`, with each number's name as its key."""
        wording = "".join(_PLACEHOLDER if span.kind == marks.NUMBER else span.text or span.key for span in spans)
        sentences = re.split(r"(?<=[.?]) (?=[A-Z“])", wording)
        names = []
        for sentence in sentences:
            parts = sentence.split(_PLACEHOLDER)
            for position in range(1, len(parts)):
                before = re.findall(r"[A-Za-z]+", " ".join(parts[:position]))[-_WORDS:]
                digest = store.fingerprint(sentences[0], sentence, position)[:6]
                names.append(f"{place.lower()}/{' '.join([*before, digest]).lower()}")
        by_wording = iter(names)
        named = []
        for span in spans:
            if span.kind == marks.NUMBER:
                name = next(by_wording)
                span = span._replace(key=self._define((span.key or name).split("/"), span.text))
            named.append(span)
        return named

    def of_table(self, name: str, table: Table) -> dict[tuple[int, int], str]:
        """The name of each cell of figures, by its row and its column."""
        header, *rows = formats.typeset_rows(table)
        titles = [re.sub(r" [†‡]+| \(chosen\)", "", " ".join(cells[: table.text_columns])) for cells in rows]
        names = {}
        for row, (title, cells) in enumerate(zip(titles, rows, strict=True)):
            if titles.count(title) > 1:  # such rows are trials, which keep their order
                title += f" {titles[: row + 1].count(title)}"
            for column in range(table.text_columns, len(header)):
                if re.search(r"\d", cells[column]):
                    names[row, column] = self._define([name, title, header[column]], cells[column])
        return names

    def definitions(self) -> str:
        lines = ["% Write \\result{NAME} wherever you want one of these numbers. Each run of caplib renews this file."]
        lines += [f"\\defineresult{{{name}}}{{{formats.for_latex(value)}}}" for name, value in self.values.items()]
        return "\n".join(lines) + "\n"

    def _define(self, parts: Sequence[str], value: str) -> str:
        first = name = "/".join(map(slug, parts))
        copies = 1
        while self.values.setdefault(name, value) != value:  # two things have the same words
            copies += 1
            name = f"{first}/{copies}"
        return name
