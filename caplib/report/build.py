"""The one builder of every paper: it renders the templates that the results call for, and typesets them.

It replaces only files that are in the ledger, or that caplib wrote in some other way.
"""

import re
import shutil
import subprocess
from importlib import import_module
from pathlib import Path
from typing import Any

from caplib import store
from caplib.errors import CaplibError
from caplib.plots import style
from caplib.report import bibliography
from caplib.report.evidence import Evidence
from caplib.report.findings import STUDY, Findings
from caplib.report.paper import Paper, typeset
from caplib.report.parts import background, experiments, measurement
from caplib.report.templating import render, templates_in
from caplib.store import legacy
from caplib.store.staging import Destination

__all__ = ["build_report"]

# A template's name, and the variables that it gets besides `paper` and `evidence`.
_Chapter = tuple[str, dict[str, Any]]
_TABLE_STARTS = {
    ".tex": rb"\\begingroup\\scriptsize\\setlength\{\\tabcolsep\}",
    ".csv": rb"\xef\xbb\xbf.*,Notes\r?\n",
    ".md": rb"\| .* \|\r?\n\| (:--|--:) \|",
}


def build_report(results: str | Path, out: str | Path | None = None) -> Path:
    """Write figures/, report/tables/ and report/report.pdf under `out`, and give the PDF's path.

    By default `out` is the folder above report/results, and for any other results folder NAME it is NAME-report.
    If a file that you made or edited would be replaced, nothing is written and the error names the file.

    >>> from caplib.evaluation.results import write_result
    >>> import tempfile
    >>> from caplib.evaluation.scoring import evaluate
    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> captions = {1: "a dog runs on grass", 2: "the red bus"}
    >>> scores = evaluate(captions, references, meteor=False)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_result(Path(folder, "mine", "seed0"), scores, {}, captions, None)
    ...     build_report(folder, Path(folder, "out")).name
    'report.pdf'
    """
    folder = Path(results).expanduser().resolve()
    evidence = Evidence(folder)
    if out is None:
        in_project = folder.parts[-2:] == ("report", "results")
        out = folder.parents[1] if in_project else folder.with_name(f"{folder.name}-report")
    out, pdf = Path(out).expanduser(), Path("report", "report.pdf")
    with destination(out).staged() as stage:
        try:
            paper = write_paper(evidence, stage)
        except KeyError as error:
            raise CaplibError(
                f"A file in {folder} lacks the entry {error}. Run the lessons and `caplib publish` again."
            ) from error
        store.write_bytes(stage / pdf, typeset(paper))
    return out / pdf


def write_paper(evidence: Evidence, out: Path) -> Paper:
    """The paper as data. The files of its tables and figures are written under `out`."""
    paper, study = Paper(out, evidence.profile), evidence.data(STUDY)
    findings = Findings(evidence) if "questions" in study else None
    paper.bibliography = bibliography.relabelled(study.get("bibliography", ""))
    chapters: list[_Chapter] = [
        ("opening.jinja", {"findings": findings}),
        ("background.jinja", {"analysis": background}),
        *([("user_study.jinja", {"findings": findings})] if findings else _course_chapters(evidence)),
        ("measurement.jinja", {"analysis": measurement, "findings": findings}),
        ("closing.jinja", {"findings": findings}),
    ]
    for template, variables in chapters:
        paper.add(render(template, paper=paper, evidence=evidence, **variables))
    # The verdicts on all the studies' claims open the discussion.
    paper.add(render("claims.jinja", paper=paper, analysis=measurement), first=True)
    return paper


def _course_chapters(evidence: Evidence) -> list[_Chapter]:
    """The built-in studies that have results, and then any experiments that belong to none of them.

    The template studies/N-NAME.jinja gets the module parts/NAME.py as its `analysis`. It is rendered if one of the
    experiments in that module's NAMES has results, and then it also covers those in BESIDE.
    """
    chapters: list[_Chapter] = []
    covered: set[str] = set()
    for template in templates_in("studies"):
        name = Path(template).stem.partition("-")[2]
        analysis = import_module(f"caplib.report.parts.{name}")
        if evidence.take(analysis.NAMES):
            chapters.append((template, {"analysis": analysis}))
            covered.update(analysis.NAMES, analysis.BESIDE)
    others = experiments.Experiments(evidence, covered)
    if others.stand_alone:
        chapters = []
    if others.names:
        chapters.append(("experiments.jinja", {"experiments": others}))
    return chapters


def destination(out: Path) -> Destination:
    if out.resolve().is_relative_to((store.home() / "runs").resolve()):  # lessons draw figures of the same names
        return Destination(out, vouch=_looks_ours, exempt=style.looks_saved)
    committed = _committed(out)
    return Destination(out, vouch=lambda file: _built_without_ledger(file, out), exempt=committed.__contains__)


def _committed(out: Path) -> set[Path]:
    """In a checkout of caplib, the project's own report as git last left it."""
    if not ((out / "caplib" / "report" / "main.typ").exists() and (out / ".git").exists() and shutil.which("git")):
        return set()

    def listed(which: str) -> set[Path]:
        command = ["git", "ls-files", which, "-z", "figures", "report"]
        names = subprocess.run(command, cwd=out, capture_output=True, encoding="utf-8", check=False).stdout
        return {out / name for name in names.split("\0") if name}

    return listed("--cached") - listed("--modified")


def _built_without_ledger(file: Path, out: Path) -> bool:
    pdf = out / "report" / "report.pdf"
    return legacy.is_unedited_since_report(file, pdf) and _looks_ours(pdf) and _looks_ours(file)


def _looks_ours(file: Path) -> bool:
    if file.suffix in _TABLE_STARTS:
        return bool(re.match(_TABLE_STARTS[file.suffix], file.read_bytes()))
    return _is_paper(file.read_bytes()) if file.name == "report.pdf" else style.looks_saved(file)


def _is_paper(pdf: bytes) -> bool:
    """Whether Typst made it, without a date and with caplib's sections, and no viewer has added notes to it."""
    sections = all(re.search(rb"/Title ?\(\d %s\)" % name, pdf) for name in (b"Results", b"Limits"))
    return sections and b"Typst" in pdf and b"/CreationDate" not in pdf and pdf.count(b"%%EOF") == 1
