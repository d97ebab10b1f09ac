"""The paper as a Word file, through Pandoc. Captions and cross-references are Word's own fields."""

import io
import json
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from xml.sax.saxutils import escape

from caplib import store
from caplib.errors import CaplibError
from caplib.plots import fonts, style
from caplib.report import formats, marks
from caplib.report.bibtex import as_latex
from caplib.report.marks import Span
from caplib.report.paper import DEMO_NOTICE, Block, Equation, FigureBlock, Float, Heading, Paper, Paragraph, TableBlock
from caplib.util.escaping import one_line

# Only what `_Writer` writes is markup.
_MARKDOWN = (
    "markdown_strict+all_symbols_escapable+bracketed_spans+citations+fenced_divs+link_attributes+pipe_tables"
    "+raw_attribute+tex_math_dollars-raw_html"
)
_OPTIONS = {
    "input-file": "paper.md",
    "from": _MARKDOWN,
    "metadata-file": "front.json",
    "columns": 1,  # so that every table takes its widths from its rule
    "citeproc": True,
    "bibliography": "references.bib",
    "csl": "numeric.csl",
    "output-file": "paper.docx",
}
_CELL_STYLE = '<w:rPr><w:sz w:val="16"/><w:szCs w:val="16"/></w:rPr>'  # in half points
_PAGE = (
    '<w:sectPr><w:pgSz w:w="11906" w:h="16838"/><w:pgMar w:top="1474" w:right="1757" w:bottom="1474" w:left="1757" '
    'w:header="709" w:footer="709" w:gutter="0"/></w:sectPr>'
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ufffe\uffff]")  # XML allows none of these
_LINE, _LONGEST_WORD, _MARGIN = 92, 24, 2  # characters: in a table's row, in a word that stays whole, and beside a cell
_BOLD = 1.45  # how much wider a heading's letters are


def check_pandoc() -> None:
    if not shutil.which("pandoc"):
        raise CaplibError(
            "A Word file needs the program Pandoc, which is not installed. Get it from pandoc.org/installing.html, or "
            "run one of these: `winget install JohnMacFarlane.Pandoc` on Windows, `brew install pandoc` on macOS, "
            "`sudo apt install pandoc` on Debian or Ubuntu. Then open a new terminal."
        )


def document(paper: Paper) -> bytes:
    check_pandoc()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        writer = _Writer(paper, folder)
        front = {"title": _text(paper.title), "author": _text(paper.byline), "abstract": writer.spans(paper.abstract)}
        front |= {"subtitle": DEMO_NOTICE} if paper.profile == "demo" else {}
        store.write_text(folder / "front.json", json.dumps(front | {"lang": "en"}))
        store.write_text(folder / "paper.md", writer.body())
        store.write_text(folder / "references.bib", as_latex(paper.bibtex))
        store.write_bytes(folder / "numeric.csl", (files(__package__) / "numeric.csl").read_bytes())
        store.write_text(folder / "options.yaml", json.dumps(_OPTIONS))
        command = ["pandoc", "-d", "options.yaml"]
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace", check=False)
        if done.returncode:
            raise CaplibError(
                f"Pandoc could not make the Word file: {one_line(done.stderr)[:300]} caplib needs Pandoc 2.11 or later."
            )
        return _restyled((folder / "paper.docx").read_bytes())


class _Writer:
    """Writes Pandoc's Markdown, and puts the figures that it names in `folder`."""

    def __init__(self, paper: Paper, folder: Path) -> None:
        self.paper, self.folder = paper, folder
        blocks = [block for some in (*paper.sections.values(), paper.appendix) for block in some]
        self.numbers: dict[str, int] = {}
        for kind in (TableBlock, FigureBlock):
            self.numbers |= {block.label: n for n, block in enumerate((b for b in blocks if isinstance(b, kind)), 1)}

    def body(self) -> str:
        parts = []
        for title, blocks in self.paper.sections.items():
            parts += [f"# {title}", *(self._block(block, "##") for block in blocks)]
        parts += ["# References", "::: {#refs}\n:::"]
        parts += [self._block(block, "# Appendix:") for block in self.paper.appendix]
        return "\n\n".join(parts) + "\n"

    def spans(self, spans: Sequence[Span]) -> str:
        return "".join(map(self._span, spans))

    def _block(self, block: Block, heading: str) -> str:
        match block:
            case Heading(text):
                return f"{heading} {_text(text)}"
            case Paragraph(spans):
                text = self.spans(spans)
                return f"::: {{dir=rtl}}\n{text}\n:::" if marks.is_from_right(spans) else text
            case Equation(latex):
                return f"$${latex}$$"
            case TableBlock(table=table):
                header, *rows = ([_in_direction(cell, _text(cell)) for cell in r] for r in formats.typeset_rows(table))
                lines = [[f"**{cell}**" if cell else "" for cell in header], _rule(block), *rows]
                cells = "\n".join(f"| {' | '.join(line)} |" for line in lines)
                return f"{self._caption(block, 'Table Caption')}\n\n{cells}"
            case FigureBlock():
                file = f"{store.fingerprint(block.label)}.png"
                store.write_bytes(self.folder / file, style.rasterized(block.drawing(), style.PRINT_DPI))
                picture = f"![]({file}){{width={block.width * style.WIDTH:.2f}in}}"
                return f"{_styled(picture, 'Captioned Figure')}\n\n{self._caption(block, 'Image Caption')}"

    def _span(self, span: Span) -> str:
        if span.kind == marks.MATH:
            return f"${span.text}$"
        if span.kind != marks.REFERENCE:
            return _text(span.text)
        if span.key not in self.numbers:
            return f"[@{span.key}]"
        block = self.paper.floats[span.key]
        return _raw(_field(f"REF {_bookmark(block)} \\h", f"{self._name(block)} {self.numbers[block.label]}"))

    def _caption(self, block: Float, paragraph_style: str) -> str:
        counter = "Table" if isinstance(block, TableBlock) else "Figure"
        identity = 10_000 + list(self.numbers).index(block.label)  # Pandoc numbers its own bookmarks from 20
        start = f'<w:bookmarkStart w:id="{identity}" w:name="{_bookmark(block)}"/>'
        number = _field(f"SEQ {counter} \\* ARABIC", str(self.numbers[block.label]))
        label = _raw(f'{start}{_run(self._name(block) + " ")}{number}<w:bookmarkEnd w:id="{identity}"/>')
        caption = _styled(f"{label}: {self.spans(block.caption)}", paragraph_style)
        return f":::: {{dir=rtl}}\n{caption}\n::::" if marks.is_from_right(block.caption) else caption

    def _name(self, block: Float) -> str:
        return self.paper.labels("Table" if isinstance(block, TableBlock) else "Figure")


def _text(text: str) -> str:
    """Every sign that could be markup gets a backslash."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", _CONTROL.sub(" ", text))


def _in_direction(text: str, markdown: str) -> str:
    return f"[{markdown}]{{dir=rtl}}" if fonts.is_right_to_left(text) else markdown


def _rule(block: TableBlock) -> list[str]:
    """The line below the header, whose dashes give each column's share of the width."""
    widths, spare, text_columns = [], [], block.table.text_columns
    for place, (heading, *cells) in enumerate(zip(*formats.rows(block.table), strict=True)):
        for_heading = round(_BOLD * max(map(len, heading.split()), default=0))
        whole = max([for_heading, *map(len, cells)])
        word = min(_LONGEST_WORD, max([for_heading, *(len(word) for cell in cells for word in cell.split())]))
        widths.append(_MARGIN + whole)
        spare.append(whole - word if place < text_columns else 0)
    while sum(widths) > _LINE and any(spare):  # a column of text gives way, down to its longest word
        widest = max((place for place, left in enumerate(spare) if left), key=widths.__getitem__)
        widths[widest], spare[widest] = widths[widest] - 1, spare[widest] - 1
    return [f":{'-' * width}" if place < text_columns else f"{'-' * width}:" for place, width in enumerate(widths)]


def _styled(markdown: str, paragraph_style: str) -> str:
    return f'::: {{custom-style="{paragraph_style}"}}\n{markdown}\n:::'


def _raw(xml: str) -> str:
    return f"`{xml}`{{=openxml}}"


def _run(text: str) -> str:
    content = escape(_CONTROL.sub(" ", text), {"`": "&#96;"})
    return f'<w:r><w:t xml:space="preserve">{content}</w:t></w:r>'


def _field(instruction: str, shown: str) -> str:
    return f'<w:fldSimple w:instr=" {instruction} ">{_run(shown)}</w:fldSimple>'


def _bookmark(block: Float) -> str:
    return f"_Ref{int(store.fingerprint(block.label), 16) % 10**9}"


def _restyled(docx: bytes) -> bytes:
    """On A4, with small letters in the tables, and without dates, so that the same paper gives the same bytes."""
    edits = {
        "word/styles.xml": [
            (r'(w:styleId="Compact".*?)(</w:style>)', rf"\1{_CELL_STYLE}\2"),
            (r'(w:styleId="TableCaption".*?<w:keepNext ?/>)', r'\1<w:spacing w:before="240"/>'),
            (r'(<w:(?:left|right) [^>]*w:w=")108"', r'\g<1>57"'),  # beside a cell, in twentieths of a point
        ],
        "word/document.xml": [(r"<w:sectPr ?/>", _PAGE)],
        "docProps/core.xml": [(r"<dcterms:(created|modified).*?</dcterms:\1>", "")],
    }
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(docx)) as source, zipfile.ZipFile(content, "w") as target:
        for name in source.namelist():
            part = source.read(name)
            for pattern, replacement in edits.get(name, ()):
                part = re.sub(pattern, replacement, part.decode(), flags=re.DOTALL).encode()
            target.writestr(zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED)
    return content.getvalue()
