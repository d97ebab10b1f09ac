"""The LaTeX project and the Word file. A writer goes on working in these, so an edited file is always left alone."""

import shutil
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path

from caplib import store
from caplib.errors import CaplibError, InputWarning, unknown
from caplib.report import latex, word
from caplib.report.paper import Paper
from caplib.store.staging import Destination

FORMATS = ("pdf", "latex", "docx")
MAIN = "report"  # the name of the first paper
_SUBJECT = "subject.txt"  # names the study of the first paper
_UPDATED = "updated"  # holds caplib's new version of each file that the writer has edited


def formats_for(out: Path, asked: Collection[str]) -> set[str]:
    """Those that are asked for, and those that `out` already has, which must not fall behind the results."""
    formats = {asked} if isinstance(asked, str) else set(asked)
    if others := formats - set(FORMATS):
        raise unknown("format", min(others), FORMATS)
    if "docx" in formats:
        word.check_pandoc()
    present = [name for name in _destination(out).written() if (out / "report" / name).exists()]
    formats |= {_kind(name) for name in present if name != _SUBJECT}
    if "docx" in formats and not shutil.which("pandoc"):
        formats.remove("docx")
        note = f"Pandoc is not installed, so the Word file in {out / 'report'} keeps its old numbers."
        warnings.warn(note, InputWarning, stacklevel=1)
    return formats


def write_documents(papers: Mapping[str, Paper], out: Path, formats: Collection[str]) -> list[Path]:
    """Gives the file to open for each paper and format."""
    contents, main_files = dict[str, bytes](), []
    for name, paper in papers.items():
        if "latex" in formats:
            folder = "latex" if name == MAIN else f"latex-{name}"
            contents |= {f"{folder}/{file}": content for file, content in latex.project(paper).items()}
            main_files.append(f"{folder}/main.tex")
        if "docx" in formats:
            contents[f"{name}.docx"] = word.document(paper)
            main_files.append(f"{name}.docx")
    if contents:
        contents[_SUBJECT] = papers[MAIN].subject.encode()
        _write_around_edits(contents, _destination(out))
    return [out / "report" / name for name in main_files]


def _kind(name: str) -> str:
    return "docx" if name.endswith(".docx") else "latex"


def _destination(out: Path) -> Destination:
    return Destination(out / "report", travels=True)


def _write_around_edits(contents: dict[str, bytes], destination: Destination) -> None:
    folder, earlier = destination.folder, destination.written()
    edited = [name for name in destination.foreign(contents) if not _holds(folder / name, contents.get(name))]
    if edited and _SUBJECT in earlier and not destination.wrote(_SUBJECT, contents[_SUBJECT]):
        raise CaplibError(
            f"{folder} holds your edits of a paper on another study, such as {edited[0]}. Its LaTeX and Word files "
            "were not changed. Name another folder with --out."
        )
    # Where caplib has nothing new to say, the writer need not hear of their own edit.
    behind = [name for name in edited if name in contents and not destination.wrote(name, contents[name])]
    contents |= {f"{_UPDATED}/{name}": contents[name] for name in behind}
    untouchable = {*edited, *destination.foreign([*earlier, *(f"{_UPDATED}/{name}" for name in behind)])}
    kinds = {_kind(name) for name in contents if name != _SUBJECT}
    with destination.staged(
        remove=[name for name in earlier if name not in untouchable and _kind(name) in kinds]
    ) as stage:
        for name, content in contents.items():
            if name not in untouchable:
                store.write_bytes(stage / name, content)
    if behind:
        warnings.warn(
            f"You have edited {', '.join(behind)} in {folder}, so caplib left that as it is. Its own text has changed "
            f"since, and a verdict may have too. Compare yours with the new one in {folder / _UPDATED}.",
            InputWarning,
            stacklevel=1,
        )


def _holds(file: Path, content: bytes | None) -> bool:
    return file.is_file() and file.read_bytes() == content
