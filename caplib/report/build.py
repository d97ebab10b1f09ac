"""The one builder of every paper: it renders the templates that the results call for, and typesets them.

It replaces only files that are in the ledger, or that caplib wrote in some other way.
"""

import re
import shutil
import subprocess
import warnings
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Any

from caplib import store
from caplib.errors import CaplibError, InputWarning
from caplib.plots import fonts, style
from caplib.report import bibliography
from caplib.report.answers import all_scores
from caplib.report.documents import MAIN, formats_for, write_documents
from caplib.report.evidence import Evidence
from caplib.report.findings import STUDY, Findings
from caplib.report.labels import Labels
from caplib.report.paper import Paper, Passage
from caplib.report.parts import background, experiments, measurement
from caplib.report.pdf import typeset
from caplib.report.templating import render, templates_in
from caplib.store import legacy
from caplib.store.staging import Destination

__all__ = ["build_report"]

# A template's name, and the variables that it gets besides `paper` and `evidence`.
_Chapter = tuple[str, dict[str, Any]]
_MISSING_LABELS = "missing-labels.toml"
_TABLE_STARTS = {
    ".tex": rb"\\begingroup\\scriptsize\\setlength\{\\tabcolsep\}",
    ".csv": rb"\xef\xbb\xbf.*,Notes\r?\n",
    ".md": rb"\| .* \|\r?\n\| (:--|--:) \|",
}


def build_report(
    results: str | Path,
    out: str | Path | None = None,
    *,
    formats: Collection[str] = (),
    labels: str | Path | None = None,
) -> Path:
    """Write figures/, report/tables/ and report/report.pdf under `out`, and give the PDF's path.

    By default `out` is the folder above report/results, and for any other results folder NAME it is NAME-report.
    If a file that you made or edited would be replaced, nothing is written and the error names the file. Each further
    study among the results gets a paper of its own, beside report.pdf.

    `formats` may add "latex" and "docx", whose files you may edit. `labels` is the language of the figures and tables:
    "es", "ar" or a file of your own.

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
    return write_report(results, out, formats, Labels.of(labels))[0]


def write_report(results: str | Path, out: str | Path | None, formats: Collection[str], labels: Labels) -> list[Path]:
    """As `build_report`. Gives the file to open for each paper and format, of which report.pdf is the first."""
    folder = Path(results).expanduser().resolve()
    evidence = Evidence(folder)
    if out is None:
        in_project = folder.parts[-2:] == ("report", "results")
        out = folder.parents[1] if in_project else folder.with_name(f"{folder.name}-report")
    out = Path(out).expanduser()
    formats, target = formats_for(out, formats), destination(out)
    # These would pass for a part of this report. Its other old files may be a lesson's, or cited in a user's text.
    ours = [name for name in target.written() if re.fullmatch(r"report/[^/]+\.(pdf|toml)", name)]
    with target.staged(remove=set(ours) - set(target.foreign(ours))) as stage:
        papers = write_papers(evidence, stage, labels)
    return [*(out / "report" / f"{name}.pdf" for name in papers), *write_documents(papers, out, formats)]


def check_report(out: Path, formats: Collection[str]) -> None:
    """Refuse now what `write_report` would refuse after hours of training."""
    formats_for(out, formats)
    target = destination(out)
    target.check([*target.written(), f"report/{MAIN}.pdf"])


def write_papers(evidence: Evidence, out: Path, labels: Labels) -> dict[str, Paper]:
    """The papers by name. Their PDFs, and the files of their tables and figures, are written under `out`."""
    papers = {}
    try:
        for name, (part, chapters) in _outlines(evidence).items():
            papers[name] = _paper(name, part, chapters, out, labels)
            store.write_bytes(out / "report" / f"{name}.pdf", typeset(papers[name]))
    except KeyError as error:
        raise CaplibError(
            f"A file in {evidence.folder} lacks the entry {error}. Run the lessons and `caplib publish` again."
        ) from error
    if labels.missing:
        store.write_text(out / "report" / _MISSING_LABELS, labels.missing_as_toml())
        warnings.warn(
            f"{len(labels.missing):,} phrases have no translation, and stay in English. They are listed in "
            f"report/{_MISSING_LABELS}. Copy them into your file of labels, translate them, and run this again.",
            InputWarning,
            stacklevel=1,
        )
    return papers


def _paper(name: str, evidence: Evidence, chapters: list[_Chapter], out: Path, labels: Labels) -> Paper:
    paper, study = Paper(out, evidence.profile, labels), evidence.data(STUDY)
    findings = Findings(evidence) if "questions" in study else None
    paper.bibliography = bibliography.relabelled(study.get("bibliography", ""))
    paper.subject = next((variables["analysis"].PAPER for _, variables in chapters if "analysis" in variables), "")
    paper.quotable = [all_scores(system) for system in evidence.systems.values()]
    if findings:
        labels.keep(findings.own_texts())
        paper.quotable += [answer.size() for answer in findings.answers.values()]
        chapters = [("user_study.jinja", {"findings": findings})]
    # What belongs to no study stands in the first paper alone. A table that every paper has takes the paper's name.
    shared = {"paper": paper, "evidence": evidence, "is_first": name == MAIN, "ending": _ending(name)}
    chapters = [
        ("opening.jinja", {"findings": findings}),
        ("background.jinja", {"analysis": background}),
        *chapters,
        ("measurement.jinja", {"analysis": measurement, "findings": findings}),
        ("closing.jinja", {"findings": findings}),
    ]
    for template, variables in chapters:
        paper.add(render(template, **shared, **variables))
    # The verdicts on the study's claims open the discussion.
    paper.add(render("claims.jinja", **shared, analysis=measurement), first=True)
    if (needed := fonts.fonts_for(paper.texts())).missing:
        needed.warn()
        paper.add([Passage("Limits", "paragraph", needed.advice)])
    return paper


def _ending(paper: str) -> str:
    return "" if paper == MAIN else f"_{paper.replace('-', '_')}"


def _outlines(evidence: Evidence) -> dict[str, tuple[Evidence, list[_Chapter]]]:
    """A paper for each built-in study that has results. The first also has any experiments that belong to none.

    The template studies/N-NAME.jinja gets the module parts/NAME.py as its `analysis`. It is rendered if one of the
    experiments in that module's NAMES has results, and then it also covers those in BESIDE.
    """
    if "questions" in evidence.data(STUDY):
        return {MAIN: (evidence, [])}
    studies: dict[str, tuple[list[str], list[_Chapter]]] = {}
    for template in templates_in("studies"):
        analysis = import_module(f"caplib.report.parts.{Path(template).stem.partition('-')[2]}")
        if evidence.take(analysis.NAMES):
            name = analysis.PAPER if studies else MAIN
            studies[name] = [*analysis.NAMES, *analysis.BESIDE], [(template, {"analysis": analysis})]
    others = experiments.Experiments(evidence, {name for names, _ in studies.values() for name in names})
    if others.stand_alone:
        studies = {MAIN: ([], [])}
    if others.names:
        names, chapters = studies[MAIN]
        names += [system.name for system in others.systems if system.facts.get("baseline_of") not in evidence.systems]
        chapters.append(("experiments.jinja", {"experiments": others}))
    return {name: (evidence.about(dict.fromkeys(names)), chapters) for name, (names, chapters) in studies.items()}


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
