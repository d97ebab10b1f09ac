"""The paper as data: sections of headings, paragraphs, equations, tables and figures.

It holds no markup of any format. pdf.py, latex.py and word.py each lay out this one description.
"""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from caplib import store
from caplib.evaluation.tables import Table
from caplib.plots import style
from caplib.report import formats, marks
from caplib.report.answers import Claim
from caplib.report.labels import Labels
from caplib.report.marks import Span

SECTIONS = ("Introduction", "Related work", "Method", "Results", "Discussion", "Limits", "Conclusion")
APPENDIX = "Appendix"
DEMO_NOTICE = "DEMO PROFILE: drawn scenes, not a result"
_FRONT_MATTER = ("Title", "Author", "Abstract")


class Passage(NamedTuple):
    """A heading, a paragraph or an equation, and the section that it belongs to."""

    section: str
    kind: Literal["heading", "paragraph", "equation"]
    text: str


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    spans: Sequence[Span]


@dataclass(frozen=True)
class Equation:
    latex: str


@dataclass(frozen=True)
class TableBlock:
    """`table` is in the language of the labels. `english` has the same cells, and gives its numbers their names."""

    name: str
    caption: Sequence[Span]
    table: Table
    english: Table

    @property
    def label(self) -> str:
        return f"table-{self.name}"


@dataclass(frozen=True)
class FigureBlock:
    """`drawing` gives a PDF, to show at the share `width` of the text's width."""

    name: str
    caption: Sequence[Span]
    drawing: Callable[[], bytes]
    width: float = 1

    @property
    def label(self) -> str:
        return f"figure-{self.name}"


Float = TableBlock | FigureBlock
Block = Heading | Paragraph | Equation | Float


class Paper:
    """Collects the text by section.

    `table`, `chart` and `picture` write their files, and give a reference to put in a sentence. The paper shows one
    after the paragraph that first refers to it, so it holds none that the text does not read. The files carry the
    protocol and the caveats as notes, since they travel alone. The paper states those once, and leaves the notes out.
    """

    def __init__(self, out: Path, profile: str, labels: Labels | None = None) -> None:
        self.out, self.profile, self.labels = out, profile, labels or Labels()
        self.subject = ""  # the name of the built-in study that it is about, if any
        self.claims: list[Claim] = []
        self.quotable: list[str] = []  # numbers that a writer may use, even if the text does not
        self.bibliography = ""  # a user's own BibTeX entries
        self.floats: dict[str, Float] = {}  # by label, also those that the text does not refer to
        self._front_matter: dict[str, list[str]] = {name: [] for name in _FRONT_MATTER}
        self._sections: dict[str, list[Block]] = {name: [] for name in (*SECTIONS, APPENDIX)}
        self._placed: set[str] = set()
        self._for_appendix: set[str] = set()

    @property
    def title(self) -> str:
        """The first that a template has offered."""
        return marks.plain(next(iter(self._front_matter["Title"]), ""))

    @property
    def byline(self) -> str:
        return marks.plain(next(iter(self._front_matter["Author"]), "Built by caplib from its results files"))

    @property
    def abstract(self) -> list[Span]:
        return marks.spans(" ".join(self._front_matter["Abstract"]))

    @property
    def sections(self) -> dict[str, list[Block]]:
        """Those that have any text, without the appendix."""
        return {name: self._sections[name] for name in SECTIONS if self._sections[name]}

    @property
    def appendix(self) -> list[Block]:
        return self._sections[APPENDIX]

    @property
    def bibtex(self) -> str:
        """caplib's sources, and the user's."""
        return (files(__package__) / "references.bib").read_text("utf-8") + self.bibliography

    def texts(self, blocks: Iterable[Block] | None = None) -> Iterator[str]:
        """All that must be drawn with a font, in the paper or else in these blocks."""
        if blocks is None:
            yield from (self.title, self.byline, self.bibliography, self.labels("Table"), self.labels("Figure"))
            blocks = [Paragraph(self.abstract), *(block for some in self._sections.values() for block in some)]
        for block in blocks:
            match block:
                case Heading(text):
                    yield text
                case Paragraph(spans) | FigureBlock(_, spans):
                    yield from (span.text for span in spans)
                case TableBlock(_, spans, table):
                    yield from (span.text for span in spans)
                    yield from (cell for row in formats.rows(table) for cell in row)

    def add(self, passages: Iterable[Passage], *, first: bool = False) -> None:
        """Put each passage at the end of its section, or else put them `first` in their sections."""
        added: dict[str, list[Block]] = {name: [] for name in self._sections}
        for section, kind, text in passages:
            if section in self._front_matter:
                self._front_matter[section].append(text)
            elif kind == "heading":
                added[section].append(Heading(marks.plain(text)))
            elif kind == "equation":
                added[section].append(Equation(text))
            else:
                spans = marks.spans(text)
                added[section] += [Paragraph(spans), *self._place(spans, section)]
        for section, blocks in added.items():
            earlier = self._sections[section]
            self._sections[section] = blocks + earlier if first else earlier + blocks

    def table(
        self,
        name: str,
        table: Table,
        caption: str = "",
        *,
        files_only: Sequence[str] = (),
        in_appendix: bool = False,
        verbatim: Sequence[int] = (),
    ) -> str:
        """The paper leaves out the columns in `files_only`. A table `in_appendix` waits for a reference from there.

        The cells of the columns numbered in `verbatim` are never translated.
        """
        table = table.without_empty_columns()
        english = Table(table.cells.map(marks.plain), tuple(map(marks.plain, table.notes)), table.text_columns)
        translated = self.labels.table(english, verbatim)
        for suffix, write in (("tex", formats.latex), ("csv", formats.csv), ("md", formats.markdown)):
            store.write_text(self.out / "report" / "tables" / f"{name}.{suffix}", write(translated))
        shown = [column not in files_only for column in english.cells.columns]
        translated, english = (replace(each, cells=each.cells.loc[:, shown]) for each in (translated, english))
        return self._offer(TableBlock(name, self._caption(caption), translated, english), in_appendix)

    def chart(
        self, name: str, figure: Figure, caption: str = "", *, in_appendix: bool = False, translate: bool = True
    ) -> str:
        """Without `translate`, the figure's texts stay as they are."""
        if translate:
            self.labels.figure(figure)
        style.stamp(figure, self.profile)
        style.save(figure, self.out / "figures" / name)
        plt.close(figure)

        @cache
        def without_notes() -> bytes:
            style.remove_footnote(figure)
            figure.savefig(content := io.BytesIO(), format="pdf", dpi=style.PRINT_DPI, metadata={"CreationDate": None})
            return style.compress_pdf(content.getvalue())

        return self._offer(FigureBlock(name, self._caption(caption), without_notes), in_appendix)

    def picture(self, stem: Path | None, caption: str = "", width: float = 1, *, in_appendix: bool = False) -> str:
        """A figure that was drawn with the photos at hand. Without one, the reference is empty."""
        if stem is None:
            return ""
        style.copy_saved(stem, self.out / "figures" / stem.name)
        drawing = stem.with_suffix(".pdf").read_bytes()
        return self._offer(FigureBlock(stem.name, self._caption(caption), lambda: drawing, width), in_appendix)

    def _caption(self, text: str) -> list[Span]:
        return marks.spans(self.labels(text))

    def _offer(self, block: Float, in_appendix: bool) -> str:
        self.floats[block.label] = block
        if in_appendix:
            self._for_appendix.add(block.label)
        return marks.cite(block.label)

    def _place(self, spans: Sequence[Span], section: str) -> list[Block]:
        """The tables and figures to show after a paragraph."""
        labels = dict.fromkeys(span.key for span in spans if span.kind == marks.REFERENCE and span.key in self.floats)
        new = [label for label in labels if label not in self._placed]
        if section != APPENDIX:
            new = [label for label in new if label not in self._for_appendix]
        self._placed.update(new)
        return [self.floats[label] for label in new]
