"""The paper as data. Typst gets it as JSON and evaluates none of it, so no caption can become markup."""

import json
import shutil
import tempfile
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

SECTIONS = ("Question", "Background", "Method", "Results", "Limits")
Part = str | dict[str, str]


def cite(key: str) -> Part:
    """A source in references.bib."""
    return {"cite": key}


def figure_ref(name: str) -> Part:
    return {"ref": f"figure-{name}"}


def table_ref(name: str) -> Part:
    return {"ref": f"table-{name}"}


class Paper:
    """Collects the text by section, and writes each figure and table to its own files as it is added."""

    def __init__(self, out: Path, profile: str) -> None:
        self.out, self.profile = out, profile
        self.title, self.summary = "Image captioning: results", list[str]()
        self._sections: dict[str, list[dict[str, Any]]] = {name: [] for name in SECTIONS}
        self._files: dict[str, bytes] = {}

    def heading(self, section: str, text: str) -> None:
        self._sections[section].append({"kind": "heading", "text": text})

    def paragraph(self, section: str, *parts: Part) -> None:
        self._sections[section].append({"kind": "paragraph", "parts": parts})

    def bullet(self, section: str, *parts: Part) -> None:
        self._sections[section].append({"kind": "bullet", "parts": parts})

    def chart(self, section: str, name: str, figure: Figure, caption: str) -> None:
        style.stamp(figure, self.profile)
        style.save(figure, self.out / "figures" / name)
        plt.close(figure)
        self._place(section, name, caption)

    def picture(self, section: str, stem: Path | None, caption: str, width: float = 1) -> None:
        """A figure that is already drawn, if there is one, at a share of the text's width."""
        self.copy(stem)
        if stem is not None:
            self._place(section, stem.name, caption, width)

    def copy(self, stem: Path | None) -> None:
        """Put such a figure in figures/ without showing it in the paper."""
        for source in (stem.with_suffix(".pdf"), stem.with_suffix(".png")) if stem else ():
            store.write_bytes(self.out / "figures" / source.name, source.read_bytes())

    def table(self, section: str, name: str, table: Table, caption: str) -> None:
        for suffix, write in (("tex", formats.latex), ("csv", formats.csv), ("md", formats.markdown)):
            store.write_text(self.out / "report" / "tables" / f"{name}.{suffix}", write(table))
        header, *rows = formats.typeset_rows(table)
        columns = [{"text": n < table.text_columns, "wraps": wraps} for n, wraps in enumerate(formats.wrapping(table))]
        block = {"kind": "table", "label": f"table-{name}", "caption": caption, "notes": table.notes}
        self._sections[section].append(block | {"header": header, "rows": rows, "columns": columns})

    def typeset(self) -> Path:
        needed = fonts.fonts_for([json.dumps(self._content(), ensure_ascii=False)])
        if needed.missing:
            needed.warn()
            self.bullet("Limits", needed.advice)
        content = needed.shown(json.dumps(self._content() | {"fonts": needed.families}, ensure_ascii=False))
        sources = {name: (files(__package__) / name).read_bytes() for name in ("main.typ", "references.bib")}
        with tempfile.TemporaryDirectory() as folder:
            for name, source in {**sources, **self._files, "paper.json": content.encode()}.items():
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
        sections = [{"title": title, "blocks": blocks} for title, blocks in self._sections.items() if blocks]
        return {"title": self.title, "summary": self.summary, "demo": self.profile == "demo", "sections": sections}

    def _place(self, section: str, name: str, caption: str, width: float = 1) -> None:
        self._files[f"{name}.pdf"] = (self.out / "figures" / f"{name}.pdf").read_bytes()
        block = {"kind": "figure", "label": f"figure-{name}", "file": f"{name}.pdf", "caption": caption}
        self._sections[section].append(block | {"width": width})
