"""The paper as a PDF. Typst gets it as JSON and evaluates none of it, so no caption can become markup."""

import io
import json
import shutil
import tempfile
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib
import typst
from matplotlib import font_manager, mathtext

from caplib import store
from caplib.plots import fonts
from caplib.report import formats, marks
from caplib.report.marks import Span
from caplib.report.paper import DEMO_NOTICE, Block, Equation, FigureBlock, Heading, Paper, Paragraph, TableBlock

_MATH_STYLE: dict[Any, Any] = {"mathtext.fontset": "stix", "savefig.transparent": True, "text.parse_math": True}
_POINTS = 10  # as in main.typ


def typeset(paper: Paper) -> bytes:
    """A character that no installed font has becomes a box."""
    needed, sources = fonts.fonts_for(paper.texts()), _Sources()
    content = {
        "title": paper.title,
        "byline": paper.byline,
        "abstract": sources.spans(paper.abstract),
        "notice": DEMO_NOTICE if paper.profile == "demo" else "",
        "names": {"table": paper.labels("Table"), "figure": paper.labels("Figure")},
        "sections": [
            {"title": title, "blocks": list(map(sources.block, blocks))} for title, blocks in paper.sections.items()
        ],
        "appendix": list(map(sources.block, paper.appendix)),
        "fonts": needed.families,
    }
    sources.files["paper.json"] = needed.shown(json.dumps(content, ensure_ascii=False)).encode()
    sources.files["main.typ"] = (files(__package__) / "main.typ").read_bytes()
    sources.files["references.bib"] = paper.bibtex.encode()
    with tempfile.TemporaryDirectory() as folder:
        for name, source in sources.files.items():
            Path(folder, name).write_bytes(source)
        for number, file in enumerate(needed.files):  # only these, so that other fonts cannot change the layout
            shutil.copyfile(file, Path(folder, f"font{number}{file.suffix}"))
        return typst.compile(
            Path(folder, "main.typ"),
            font_paths=[Path(matplotlib.get_data_path(), "fonts", "ttf"), Path(folder)],  # DejaVu is in the first
            ignore_system_fonts=True,
        )


def _in_direction(cell: str) -> str:
    """Unicode's marks that isolate text which runs from right to left."""
    return f"\u2067{cell}\u2069" if fonts.is_right_to_left(cell) else cell


class _Sources:
    """Turns the paper's parts into JSON values, and collects the files that those name."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def block(self, block: Block) -> dict[str, Any]:
        match block:
            case Heading(text):
                return {"kind": "heading", "text": text}
            case Paragraph(spans):
                return {"kind": "paragraph", "spans": self.spans(spans), "from_right": marks.is_from_right(spans)}
            case Equation(latex):
                return self._formula(latex) | {"kind": "equation"}
            case FigureBlock():
                self.files[file := f"{store.fingerprint(block.label)}.pdf"] = block.drawing()
                return {"kind": "figure", "file": file, "width": block.width, **self._captioned(block)}
            case TableBlock(table=table):
                header, *rows = (list(map(_in_direction, row)) for row in formats.typeset_rows(table))
                wrapping = enumerate(formats.wrapping(table))
                columns = [{"text": place < table.text_columns, "wraps": wraps} for place, wraps in wrapping]
                return {"kind": "table", "header": header, "rows": rows, "columns": columns, **self._captioned(block)}

    def spans(self, spans: Sequence[Span]) -> list[dict[str, Any]]:
        return [self._formula(span.text) if span.kind == marks.MATH else span._asdict() for span in spans]

    def _captioned(self, block: FigureBlock | TableBlock) -> dict[str, Any]:
        from_right = marks.is_from_right(block.caption)
        return {"label": block.label, "caption": self.spans(block.caption), "from_right": from_right}

    def _formula(self, latex: str) -> dict[str, Any]:
        """Typst does not read LaTeX, so matplotlib draws it. `depth` is how far it reaches below the line."""
        drawing, font = io.BytesIO(), font_manager.FontProperties(size=_POINTS, math_fontfamily="stix")
        with matplotlib.rc_context(_MATH_STYLE):
            depth = mathtext.math_to_image(f"${latex}$", drawing, font, format="svg")
        self.files[file := f"{store.fingerprint(latex)}.svg"] = drawing.getvalue()
        return {"kind": marks.MATH, "file": file, "depth": float(depth), "text": latex}
