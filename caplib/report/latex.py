"""The paper as a LaTeX project, with a file for each section, table and figure. Each computed number is a macro."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path

import matplotlib
from fontTools.unicodedata import script

from caplib.plots import fonts
from caplib.report import formats, marks
from caplib.report.bibtex import as_latex
from caplib.report.marks import Span, is_from_right
from caplib.report.numbers import Numbers, slug
from caplib.report.paper import DEMO_NOTICE, Block, Equation, FigureBlock, Heading, Paper, Paragraph, TableBlock
from caplib.text.languages import likeliest_in

_DEJAVU = Path(matplotlib.get_data_path(), "fonts", "ttf")
_LONG_TABLE = 40  # rows, from which a table is split over pages
_GAP = "\\medskip\n"  # between a caption and the table below it
_LATIN_FONTS = "\\usepackage[T1]{fontenc}\n\\usepackage{lmodern}\n"
_LATEXMKRC = "@default_files = ('main.tex');\n$pdf_mode = 1;\n"
# Overleaf and `latexmk -pdf` ask for pdfLaTeX, so that name must lead to LuaLaTeX too.
_WITH_LUALATEX = "# The text has letters that pdfLaTeX lacks.\n$pdflatex = 'lualatex %O %S';\n"


def project(paper: Paper) -> dict[str, bytes]:
    """Each file's content, by its path in the project."""
    writer, texts, drawings = _Writer(paper), dict[str, str](), dict[str, bytes]()
    texts["sections/abstract.tex"] = writer.sentences(paper.abstract, "abstract") + "\n"
    for title, blocks in paper.sections.items():
        texts[f"sections/{slug(title).lower()}.tex"] = f"\\section{{{title}}}\n\n" + writer.blocks(blocks, title)
    if paper.appendix:
        texts["sections/appendix.tex"] = writer.blocks(paper.appendix, "appendix", heading="section")
    for block in paper.floats.values():
        if isinstance(block, TableBlock):
            texts[f"tables/{slug(block.name)}.tex"] = writer.table(block)
        else:
            texts[f"figures/{slug(block.name)}.tex"] = writer.figure(block)
            drawings[f"figures/{slug(block.name)}.pdf"] = block.drawing()
    texts["main.tex"] = _main(paper)
    texts["numbers.tex"] = writer.numbers.definitions()
    texts["references.bib"] = as_latex(paper.bibtex)

    characters = set("".join([*paper.texts(), *paper.texts(paper.floats.values())]))
    foreign = {character for character in characters if not _in_pdflatex(character)}
    texts["caplib.sty"] = (files(__package__) / "caplib.sty").read_text("utf-8")
    texts["fonts.tex"] = _font_settings(foreign) if foreign else _LATIN_FONTS
    texts["latexmkrc"] = _LATEXMKRC + (_WITH_LUALATEX if foreign else "")
    font_files = ("DejaVuSans.ttf", "LICENSE_DEJAVU") if foreign else ()
    drawings |= {f"fonts/{name}": (_DEJAVU / name).read_bytes() for name in font_files}
    return {name: text.encode() for name, text in texts.items()} | drawings


class _Writer:
    """Writes the paper's parts, and collects their `numbers`."""

    def __init__(self, paper: Paper) -> None:
        self.paper, self.numbers = paper, Numbers(paper.quotable)

    def blocks(self, blocks: Iterable[Block], place: str, heading: str = "subsection") -> str:
        parts = []
        for block in blocks:
            match block:
                case Heading(text):
                    parts.append(f"\\{heading}{{{formats.for_latex(text)}}}\n\n")
                case Paragraph(spans):
                    text = self.sentences(spans, place)
                    parts.append(f"\\paragraphfromright{{{text}}}\n\n" if is_from_right(spans) else f"{text}\n\n")
                case Equation(latex):  # it belongs to the paragraph before it
                    before = parts.pop().rstrip() + "\n" if parts else ""
                    parts.append(f"{before}\\begin{{equation}}\n{latex}\n\\end{{equation}}\n")
                case TableBlock(name):
                    parts.append(f"\\showtable{{{slug(name)}}}\n\n")
                case FigureBlock(name):
                    parts.append(f"\\showfigure{{{slug(name)}}}\n\n")
        return "".join(parts).rstrip() + "\n"

    def sentences(self, spans: Sequence[Span], place: str) -> str:
        """Each on a line of its own, which suits an editor and version control."""
        text = "".join(map(self._span, self.numbers.named(spans, place)))
        return re.sub(r"(?<=[a-z})][.?]) (?=[A-Z\\“])", "\n", text)

    def table(self, block: TableBlock) -> str:
        """A float cannot be split over pages, so a long table goes on in further floats."""
        keys, floats = self.numbers.of_table(block.name, block.english), []

        def cell(first_row: int, text: str, row: int, column: int) -> str:
            key = keys.get((first_row + row, column))
            return f"\\result{{{key}}}" if key else _in_direction(text)

        for start in range(0, max(1, len(block.table.cells)), _LONG_TABLE):
            part = replace(block.table, cells=block.table.cells[start : start + _LONG_TABLE], notes=())
            caption, body = "" if start else self._caption(block) + _GAP, formats.latex(part, partial(cell, start))
            floats.append(f"\\begin{{table}}[htbp]\n\\centering\n{caption}{body}\\end{{table}}\n")
        return "".join(floats)

    def figure(self, block: FigureBlock) -> str:
        size = f"width={block.width:g}\\linewidth, height=0.85\\textheight, keepaspectratio"
        drawing = f"\\includegraphics[{size}]{{\\resultsfolder figures/{slug(block.name)}.pdf}}\n"
        return f"\\begin{{figure}}[htbp]\n\\centering\n{drawing}{self._caption(block)}\\end{{figure}}\n"

    def _caption(self, block: TableBlock | FigureBlock) -> str:
        caption = f"\\caption{{{self.sentences(block.caption, block.label)}}}\n\\label{{{slug(block.label)}}}"
        return f"\\paragraphfromright{{{caption}}}\n" if is_from_right(block.caption) else f"{caption}\n"

    def _span(self, span: Span) -> str:
        if span.kind == marks.NUMBER:
            return f"\\result{{{span.key}}}"
        if span.kind == marks.MATH:
            return f"${span.text}$"
        if span.kind == marks.TEXT:
            return formats.for_latex(span.text)
        if span.key not in self.paper.floats:
            return f"\\cite{{{span.key}}}"
        name = "tablename" if isinstance(self.paper.floats[span.key], TableBlock) else "figurename"
        return f"\\{name}~\\ref{{{slug(span.key)}}}"


def _in_direction(text: str) -> str:
    latex = formats.for_latex(text)
    return f"\\fromright{{{latex}}}" if fonts.is_right_to_left(text) else latex


def _main(paper: Paper) -> str:
    notice = f"\\\\\\textbf{{{DEMO_NOTICE}}}" if paper.profile == "demo" else ""
    lines = [
        "% Compile this with `latexmk`, or zip its folder for Overleaf. caplib never replaces a file that you edit.",
        r"\documentclass[a4paper,11pt]{article}",
        r"\usepackage[textwidth=5.8in, vmargin=2.6cm]{geometry}",
        r"\usepackage{caplib}",
        r"\input{fonts}",
        r"\usepackage[sorting=none]{biblatex}",
        r"\addbibresource{references.bib}",
        r"\tolerance=2000 \emergencystretch=5em",
        "",
        f"\\title{{{formats.for_latex(paper.title)}{notice}}}",
        f"\\author{{{formats.for_latex(paper.byline)}}}",
        r"\date{}",
        "",
        r"\begin{document}",
        f"\\renewcommand{{\\tablename}}{{{formats.for_latex(paper.labels('Table'))}}}",
        f"\\renewcommand{{\\figurename}}{{{formats.for_latex(paper.labels('Figure'))}}}",
        r"\maketitle",
        "\\begin{abstract}\n\\input{sections/abstract}\n\\end{abstract}",
        *(f"\\input{{sections/{slug(title).lower()}}}" for title in paper.sections),
        r"\clearpage",
        r"\printbibliography",
        *([r"\appendix", r"\input{sections/appendix}"] if paper.appendix else []),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"


def _in_pdflatex(character: str) -> bool:
    """The letters of western and central Europe, and the signs that `for_latex` spells out."""
    return character in "−" or any(character.encode(page, "ignore") for page in ("cp1252", "cp1250"))


def _font_settings(characters: set[str]) -> str:
    """For LuaLaTeX. babel changes the font, the direction and the line breaking wherever a script begins."""
    by_script = defaultdict(list)
    for character in sorted(characters):
        by_script[script(character)].append(character)
    installed = [family for family in fonts.fonts_for(characters).families if re.fullmatch(r"[\w .-]+", family)]
    fallbacks = [r"[\resultsfolder fonts/DejaVuSans.ttf]", *installed]
    listed = ", ".join(f'"{font}:mode=harf;"' for font in fallbacks)
    lines = [
        "% The text has letters that pdfLaTeX lacks, so it needs LuaLaTeX.",
        r"\usepackage{fontspec}",
        r"\usepackage[english, bidi=basic]{babel}",
        f'\\directlua{{luaotfload.add_fallback("caplib", {{{listed}}})}}',
        r"\babelfont{rm}[RawFeature={fallback=caplib}]{Latin Modern Roman}",
    ]
    for name, some in by_script.items():
        language = likeliest_in(name)
        if language is None or name == "Latn" or name.startswith("Z"):
            continue
        family = next((family for family in fonts.fonts_for(some).families if family in installed), None)
        font = f"]{{{family}}}" if family else r", Path=\resultsfolder fonts/]{DejaVuSans.ttf}"
        lines.append(f"\\babelprovide[import={language.code}, onchar=ids fonts]{{caplib{name}}}")
        lines.append(f"\\babelfont[caplib{name}]{{rm}}[Renderer=HarfBuzz{font}")
        if language.right_to_left:
            block = f"\\begin{{otherlanguage}}{{caplib{name}}}#1\\par\\end{{otherlanguage}}"
            lines.append(f"\\renewcommand{{\\paragraphfromright}}[1]{{{block}}}")
            lines.append(f"\\renewcommand{{\\fromright}}[1]{{\\foreignlanguage{{caplib{name}}}{{#1}}}}")
    return "\n".join(lines) + "\n"
