"""Typesets a paper with Typst, which gets it as JSON and evaluates none of it, so no caption can become markup."""

import json
import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

import matplotlib
import typst

from caplib.plots import fonts
from caplib.report.paper import Paper, Passage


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
