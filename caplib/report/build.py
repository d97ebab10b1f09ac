"""Putting the parts of the report together."""

from pathlib import Path

from caplib.errors import CaplibError
from caplib.report.destination import destination
from caplib.report.evidence import Evidence
from caplib.report.findings import STUDY
from caplib.report.paper import Paper
from caplib.report.parts import arabic, background, ladder, measurement, own_experiments, own_study, people

__all__ = ["build_report"]

# Each writes about the experiments in its `NAMES`, and then about those in `BESIDE` too. The first gives the title.
_STUDIES = (people, arabic, ladder)


def build_report(results: str | Path, out: str | Path | None = None) -> Path:
    """Write figures/, report/tables/ and report/report.pdf under `out`, and give the PDF's path.

    By default `out` is the folder above report/results, and for any other results folder NAME it is NAME-report.
    If a file that you made or edited would be replaced, nothing is written and the error names the file.

    >>> from caplib.evaluation.results import write_result
    >>> import tempfile
    >>> from caplib.evaluation.scoring import evaluate
    >>> known = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> said = {1: "a dog runs on grass", 2: "the red bus"}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_result(Path(folder, "mine", "seed0"), evaluate(said, known, meteor=False), {}, said, None)
    ...     build_report(folder, Path(folder, "out")).name
    'report.pdf'
    """
    folder = Path(results).expanduser().resolve()
    evidence = Evidence(folder)
    if out is None:
        in_project = folder.parts[-2:] == ("report", "results")
        out = folder.parents[1] if in_project else folder.with_name(f"{folder.name}-report")
    out = Path(out).expanduser()
    with destination(out).staged() as stage:
        paper = Paper(stage, evidence.profile)
        try:
            (own_study.write if "questions" in evidence.data(STUDY) else _course)(paper, evidence)
        except KeyError as error:
            raise CaplibError(
                f"A file in {folder} lacks the entry {error}. Run the lessons and `caplib publish` again."
            ) from error
        return out / paper.typeset().relative_to(stage)


def _course(paper: Paper, evidence: Evidence) -> None:
    """The paper of the built-in studies, and of any experiments that were run beside them."""
    studied = {name for study in _STUDIES if evidence.take(study.NAMES) for name in (*study.NAMES, *study.BESIDE)}
    background.write(paper, evidence)
    for study in () if own_experiments.stand_alone(evidence, studied) else _STUDIES:
        study.write(paper, evidence)
    own_experiments.write(paper, evidence, studied)
    measurement.write(paper, evidence)
