"""The paper as data: sections of headings, paragraphs, tables and figures. It holds no markup of any format.

Typst typesets it. It gets the paper as JSON and evaluates none of it, so no caption can become markup.
"""

import io
import json
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, NamedTuple

import matplotlib
import matplotlib.pyplot as plt
import typst
from matplotlib.figure import Figure

from caplib import store
from caplib.evaluation.tables import Table
from caplib.plots import fonts, style
from caplib.report import formats
from caplib.report.answers import Claim
from caplib.report.prose import single_spaced

SECTIONS = ("Introduction", "Related work", "Method", "Results", "Discussion", "Limits", "Conclusion")
APPENDIX = "Appendix"
_FRONT_MATTER = ("Title", "Author", "Abstract")
_MARK = uuid.uuid4().hex  # encloses a label within a sentence; no title or caption can hold it
Block = dict[str, Any]


class Passage(NamedTuple):
    """A heading or a paragraph, and the section that it belongs to."""

    section: str
    kind: Literal["heading", "paragraph"]
    text: str


def cite(*labels: str) -> str:
    """Sources in references.bib, to put in a sentence."""
    return ", ".join(f"{_MARK}{label}{_MARK}" for label in labels)


def _segments(text: str) -> list[str]:
    """Text and labels by turns."""
    return single_spaced(text).split(_MARK)


class Paper:
    """Collects the text by section.

    `table`, `chart` and `picture` write their files, and give a reference to put in a sentence. The paper shows one
    after the paragraph that first refers to it, so it holds none that the text does not read. The files carry the
    protocol and the caveats as notes, since they travel alone. The paper states those once, and leaves the notes out.
    """

    def __init__(self, out: Path, profile: str) -> None:
        self.out, self.profile = out, profile
        self.claims: list[Claim] = []
        self.bibliography = ""  # a user's own BibTeX entries
        self._front_matter: dict[str, list[str]] = {name: [] for name in _FRONT_MATTER}
        self._sections: dict[str, list[Block]] = {name: [] for name in (*SECTIONS, APPENDIX)}
        self._unplaced: dict[str, Block] = {}
        self._for_appendix: set[str] = set()
        self._drawings: dict[str, Callable[[], bytes]] = {}

    @property
    def title(self) -> str:
        """The first that a template has offered."""
        return next(iter(self._front_matter["Title"]), "")

    def add(self, passages: Iterable[Passage], *, first: bool = False) -> None:
        """Put each passage at the end of its section, or else put them `first` in their sections."""
        added: dict[str, list[Block]] = {name: [] for name in self._sections}
        for section, kind, text in passages:
            if section in self._front_matter:
                self._front_matter[section].append(text)
            elif kind == "heading":
                added[section].append({"kind": kind, "text": text})
            else:
                segments = _segments(text)
                added[section].append({"kind": kind, "segments": segments})
                added[section] += self._place(segments[1::2], section)
        for section, blocks in added.items():
            earlier = self._sections[section]
            self._sections[section] = blocks + earlier if first else earlier + blocks

    def table(
        self, name: str, table: Table, caption: str = "", *, files_only: Sequence[str] = (), in_appendix: bool = False
    ) -> str:
        """The paper leaves out the columns in `files_only`. A table `in_appendix` waits for a reference from there."""
        table = table.without_empty_columns()
        for suffix, write in (("tex", formats.latex), ("csv", formats.csv), ("md", formats.markdown)):
            store.write_text(self.out / "report" / "tables" / f"{name}.{suffix}", write(table))
        table = replace(table, cells=table.cells.drop(columns=list(files_only), errors="ignore"))
        header, *rows = formats.typeset_rows(table)
        columns = [{"text": n < table.text_columns, "wraps": wraps} for n, wraps in enumerate(formats.wrapping(table))]
        if in_appendix:
            self._for_appendix.add(f"table-{name}")
        return self._offer("table", name, caption, header=header, rows=rows, columns=columns)

    def chart(self, name: str, figure: Figure, caption: str = "") -> str:
        style.stamp(figure, self.profile)
        style.save(figure, self.out / "figures" / name)
        plt.close(figure)

        def without_notes() -> bytes:
            style.remove_footnote(figure)
            figure.savefig(content := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
            return content.getvalue()

        self._drawings[f"figure-{name}"] = without_notes
        return self._offer("figure", name, caption, width=1)

    def picture(self, stem: Path | None, caption: str = "", width: float = 1) -> str:
        """A figure that a lesson drew, at a share of the text's width. Without one, the reference is empty."""
        if stem is None:
            return ""
        style.copy_saved(stem, self.out / "figures" / stem.name)
        self._drawings[f"figure-{stem.name}"] = stem.with_suffix(".pdf").read_bytes
        return self._offer("figure", stem.name, caption, width=width)

    def content(self) -> dict[str, Any]:
        """All but the drawings and the bibliography, as JSON values."""
        return {
            "title": self.title,
            "byline": next(iter(self._front_matter["Author"]), "Built by caplib from its results files"),
            "abstract": " ".join(self._front_matter["Abstract"]),
            "demo": self.profile == "demo",
            "sections": [{"title": name, "blocks": self._sections[name]} for name in SECTIONS if self._sections[name]],
            "appendix": self._sections[APPENDIX],
        }

    def drawings(self) -> dict[str, bytes]:
        """The PDF of each figure that the paper shows, by its label."""
        return {label: draw() for label, draw in self._drawings.items() if label not in self._unplaced}

    def _offer(self, kind: str, name: str, caption: str, **details: Any) -> str:
        label = f"{kind}-{name}"
        self._unplaced[label] = {"kind": kind, "label": label, "caption": _segments(caption), **details}
        return cite(label)

    def _place(self, labels: Sequence[str], section: str) -> list[Block]:
        """The tables and figures to show after a paragraph that refers to these labels."""
        if section != APPENDIX:
            labels = [label for label in labels if label not in self._for_appendix]
        return [self._unplaced.pop(label) for label in labels if label in self._unplaced]


def typeset(paper: Paper) -> bytes:
    """The PDF. If a font is missing, the paper's limits say which one to install."""
    needed = fonts.fonts_for([json.dumps(paper.content(), ensure_ascii=False), paper.bibliography])
    if needed.missing:
        needed.warn()
        paper.add([Passage("Limits", "paragraph", needed.advice)])
    content = needed.shown(json.dumps(paper.content() | {"fonts": needed.families}, ensure_ascii=False))
    sources = {name: (files(__package__) / name).read_bytes() for name in ("main.typ", "references.bib")}
    sources["references.bib"] += paper.bibliography.encode()
    sources["paper.json"] = content.encode()
    sources |= {f"{label}.pdf": drawing for label, drawing in paper.drawings().items()}
    with tempfile.TemporaryDirectory() as folder:
        for name, source in sources.items():
            Path(folder, name).write_bytes(source)
        for number, file in enumerate(needed.files):  # only these, so that other fonts cannot change the layout
            shutil.copyfile(file, Path(folder, f"font{number}{file.suffix}"))
        return typst.compile(
            Path(folder, "main.typ"),
            font_paths=[Path(matplotlib.get_data_path(), "fonts", "ttf"), Path(folder)],  # DejaVu is in the first
            ignore_system_fonts=True,
        )
