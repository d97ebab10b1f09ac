"""The paper as data. Typst gets it as JSON and evaluates none of it, so no caption can become markup."""

import io
import json
import shutil
import tempfile
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.pyplot as plt
import typst
from matplotlib.figure import Figure

from caplib import store
from caplib.evaluation.tables import Table
from caplib.plots import fonts, style
from caplib.report import formats
from caplib.report.answers import Claim

SECTIONS = ("Introduction", "Related work", "Method", "Results", "Discussion", "Limits", "Conclusion")
APPENDIX = "Appendix"
_MARK = uuid.uuid4().hex  # encloses a label within a sentence; no title or caption can hold it
Block = dict[str, Any]


def cite(*labels: str) -> str:
    """Sources in references.bib, to put in a sentence."""
    return ", ".join(f"{_MARK}{label}{_MARK}" for label in labels)


class Paper:
    """Collects the text by section.

    `table`, `chart` and `picture` write their files, and give a reference to put in a sentence. The paper shows one
    after the paragraph that first refers to it, so it holds none that the text does not read. The files carry the
    protocol and the caveats as notes, since they travel alone. The paper states those once, and leaves the notes out.
    """

    def __init__(self, out: Path, profile: str) -> None:
        self.out, self.profile = out, profile
        self.title, self.abstract, self.claims = "", list[str](), list[Claim]()
        self.byline = "Built by caplib from its results files"
        self.bibliography = ""  # a user's own BibTeX entries
        self._sections: dict[str, list[Block]] = {name: [] for name in (*SECTIONS, APPENDIX)}
        self._unplaced: dict[str, Block] = {}
        self._drawings: dict[str, Callable[[], bytes]] = {}

    def heading(self, section: str, text: str, *, first: bool = False) -> None:
        self._sections[section].insert(0 if first else len(self._sections[section]), {"kind": "heading", "text": text})

    def say(self, section: str, *sentences: str, first: bool = False) -> None:
        """A paragraph of the sentences that are not empty, at the section's end or else `first` in it."""
        if not (text := " ".join(filter(None, sentences))):
            return
        parts = text.split(_MARK)  # text and labels by turns
        shown = [self._unplaced.pop(label) for label in parts[1::2] if label in self._unplaced]
        at = 0 if first else len(self._sections[section])
        self._sections[section][at:at] = [{"kind": "paragraph", "parts": parts}, *shown]

    def table(self, name: str, table: Table, caption: str = "", *, files_only: Sequence[str] = ()) -> str:
        """The paper leaves out the columns in `files_only`."""
        table = table.without_empty_columns()
        for suffix, write in (("tex", formats.latex), ("csv", formats.csv), ("md", formats.markdown)):
            store.write_text(self.out / "report" / "tables" / f"{name}.{suffix}", write(table))
        table = replace(table, cells=table.cells.drop(columns=list(files_only), errors="ignore"))
        header, *rows = formats.typeset_rows(table)
        columns = [{"text": n < table.text_columns, "wraps": wraps} for n, wraps in enumerate(formats.wrapping(table))]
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
        for source in (stem.with_suffix(".pdf"), stem.with_suffix(".png")):
            store.write_bytes(self.out / "figures" / source.name, source.read_bytes())
        self._drawings[f"figure-{stem.name}"] = stem.with_suffix(".pdf").read_bytes
        return self._offer("figure", stem.name, caption, width=width)

    def typeset(self) -> Path:
        needed = fonts.fonts_for([json.dumps(self._content(), ensure_ascii=False), self.bibliography])
        if needed.missing:
            needed.warn()
            self.say("Limits", needed.advice)
        content = needed.shown(json.dumps(self._content() | {"fonts": needed.families}, ensure_ascii=False))
        sources = {name: (files(__package__) / name).read_bytes() for name in ("main.typ", "references.bib")}
        sources["references.bib"] += self.bibliography.encode()
        sources |= {f"{label}.pdf": draw() for label, draw in self._drawings.items() if label not in self._unplaced}
        with tempfile.TemporaryDirectory() as folder:
            for name, source in {**sources, "paper.json": content.encode()}.items():
                Path(folder, name).write_bytes(source)
            for number, file in enumerate(needed.files):  # only these, so that other fonts cannot change the layout
                shutil.copyfile(file, Path(folder, f"font{number}{file.suffix}"))
            pdf = typst.compile(
                Path(folder, "main.typ"),
                font_paths=[Path(matplotlib.get_data_path(), "fonts", "ttf"), Path(folder)],  # DejaVu is in the first
                ignore_system_fonts=True,
            )
        store.write_bytes(path := self.out / "report" / "report.pdf", pdf)
        return path

    def _content(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "byline": self.byline,
            "abstract": " ".join(filter(None, self.abstract)),
            "demo": self.profile == "demo",
            "sections": [{"title": name, "blocks": self._sections[name]} for name in SECTIONS if self._sections[name]],
            "appendix": self._sections[APPENDIX],
        }

    def _offer(self, kind: str, name: str, caption: str, **details: Any) -> str:
        label = f"{kind}-{name}"
        self._unplaced[label] = {"kind": kind, "label": label, "caption": caption.split(_MARK), **details}
        return cite(label)
