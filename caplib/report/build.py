"""The one builder of every paper: it renders the templates that the results call for, and typesets them."""

from importlib import import_module
from pathlib import Path
from typing import Any

from caplib import store
from caplib.errors import CaplibError
from caplib.report import bibliography
from caplib.report.destination import destination
from caplib.report.evidence import Evidence
from caplib.report.findings import STUDY, Findings
from caplib.report.paper import Paper
from caplib.report.parts import background, experiments, measurement
from caplib.report.pdf import typeset
from caplib.report.templating import render, templates_in

__all__ = ["build_report"]

# A template's name, and the variables that it gets besides `paper` and `evidence`.
_Chapter = tuple[str, dict[str, Any]]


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
