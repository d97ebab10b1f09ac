"""Makes the students' copies of the assignments, and marks a folder of them: `make assignments` and `make marks`.

nbgrader does both. This lays the files out as nbgrader wants them, in a scratch folder, and collects what it writes.
"""

import argparse
import csv
import logging
import os
import shutil
import sys
import sysconfig
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import nbformat
from ipykernel.kernelspec import write_kernel_spec
from nbgrader.api import Gradebook
from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from caplib.course.assignments import MARKING, load_scenes, set_up
from caplib.errors import CaplibError
from caplib.util.escaping import for_spreadsheet
from tools.submissions import filled_in, read_cells, signatures

SOURCES = sorted((Path(__file__).parents[1] / "notebooks" / "assignments").glob("*.ipynb"))
SECONDS_A_CELL = 300


@dataclass
class Submission:
    """One notebook that was handed in, and what became of it. `marks` stays None if it could not be marked."""

    path: Path
    student: str
    assignment: str = ""
    marks: float | None = None
    out_of: float | None = None
    failed: list[str] = field(default_factory=list)
    note: str = ""


def release(out: Path) -> list[Path]:
    """Write the copies without answers. A file that is there and differs may hold someone's work, so it is refused."""
    with _course(SOURCES) as root:
        copies = {out / path.name: (root / "release" / path.stem / path.name).read_bytes() for path in SOURCES}
    for path, content in copies.items():
        if path.exists() and path.read_bytes() != content:
            raise CaplibError(f"{path} is there and differs from a new copy. Move it away, or choose another OUT.")
    out.mkdir(parents=True, exist_ok=True)
    for path, content in copies.items():
        path.write_bytes(content)
    return list(copies)


def mark(folder: Path, out: Path, seconds: int = SECONDS_A_CELL) -> list[Submission]:
    """Run every notebook in the folder, and write marks.csv and a page of feedback for each. It runs students' code."""
    submissions = find_submissions(folder)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise CaplibError(f"{out} is not an empty folder, and may hold earlier marks. Move it, or choose another OUT.")
    out.mkdir(parents=True, exist_ok=True)
    used = {submission.assignment for submission in submissions}
    log = logging.FileHandler(out / "nbgrader.log", encoding="utf-8")
    with _course([path for path in SOURCES if path.stem in used], log) as root:
        for number, submission in enumerate(submissions, start=1):
            if not submission.note:
                _mark_one(submission, root, f"student{number}", out, seconds)
            _write_table(out / "marks.csv", submissions[:number], folder)  # so that a stopped run keeps what it has
            result = "not marked" if submission.marks is None else f"{submission.marks:g} of {submission.out_of:g}"
            print(f"[{number}/{len(submissions)}] {submission.path}: {result}. {submission.note}".strip(), flush=True)
    return submissions


def find_submissions(folder: Path) -> list[Submission]:
    """STUDENT.ipynb, or any notebook under STUDENT/. Its cells tell which assignment it is, whatever its name."""
    if not folder.is_dir():
        raise CaplibError(f"{folder} is not a folder. Pass SUBMISSIONS=FOLDER, with a folder for each student in it.")
    defined = {source.stem: signatures(read_cells(source)) for source in SOURCES}
    submissions = []
    for path in sorted(folder.rglob("*.ipynb")):
        parts = path.relative_to(folder).parts
        if any(part.startswith(".") or part == "__MACOSX" for part in parts):
            continue
        submissions.append(submission := Submission(path, parts[0] if len(parts) > 1 else path.stem))
        try:
            found = signatures(read_cells(path))
        except (AttributeError, CaplibError, KeyError, TypeError):
            submission.note = "It cannot be read as a notebook."
            continue
        submission.assignment = max(defined, key=lambda assignment: len(found & defined[assignment]))
        if not found & defined[submission.assignment]:
            submission.assignment, submission.note = "", "It has none of the assignments' cells."
    if not submissions:
        raise CaplibError(f"There is no notebook in {folder}. Unpack any archives first.")
    counts = Counter((submission.student, submission.assignment) for submission in submissions)
    for submission in submissions:
        if submission.assignment and counts[submission.student, submission.assignment] > 1:
            submission.note = "The student has several notebooks of this assignment. Keep one."
    return submissions


@contextmanager
def _course(sources: Sequence[Path], log: logging.Handler | None = None) -> Iterator[Path]:
    """A scratch nbgrader course that knows these assignments, with a kernel that is this Python.

    Its notebooks use the drawn scenes, whatever data this machine has and whatever profile a student chose.
    """
    logger, handler = logging.getLogger(__name__), log or logging.StreamHandler()
    logger.propagate = False
    logger.addHandler(handler)
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            root = Path(scratch).resolve()
            write_kernel_spec(root / "jupyter" / "kernels" / "python3")
            # nbgrader runs `alembic` by name, and `make` does not activate the environment.
            programs = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
            with mock.patch.dict(os.environ, {MARKING: "1"}, JUPYTER_PATH=str(root / "jupyter"), PATH=programs):
                for source in sources:
                    _copy(source, root / "source" / source.stem / source.name)
                    _convert(GenerateAssignment, root, source.stem)
                yield root
    finally:
        logger.removeHandler(handler)
        handler.close()


def _convert(converter: Any, root: Path, assignment: str, student: str = "*", seconds: int = SECONDS_A_CELL) -> None:
    def time_limit(cell: nbformat.NotebookNode) -> int:
        loads_libraries = cell.id.endswith(("-set-up", "-imports"))  # a short limit is meant for the student's code
        return max(seconds, SECONDS_A_CELL) if loads_libraries else seconds

    config = Config()
    config.Execute.timeout_func = time_limit
    config.Execute.raise_on_iopub_timeout = False  # late output of a stopped cell must not cost the other marks
    config.IgnorePattern.pattern = "^"  # or a check that passes with a warning would earn nothing
    config.IgnorePattern.enabled = True
    directory = CourseDirectory(root=str(root), assignment_id=assignment, student_id=student)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Object of type .* not in session")  # SQLAlchemy's, about nbgrader's own code
        converter(coursedir=directory, config=config, log=logging.getLogger(__name__)).start()


def _mark_one(submission: Submission, root: Path, alias: str, out: Path, seconds: int) -> None:
    """nbgrader gets an alias, because it reads a student's name as a pattern of file names."""
    name = submission.assignment
    blank = nbformat.read(root / "release" / name / f"{name}.ipynb", 4)
    notebook, deleted = filled_in(blank, read_cells(submission.path))
    (folder := root / "submitted" / alias / name).mkdir(parents=True)
    nbformat.write(notebook, folder / f"{name}.ipynb")
    try:
        _convert(Autograde, root, name, alias, seconds)
    except NbGraderException:
        submission.note = "Its kernel died. See nbgrader.log."
        return
    with Gradebook(CourseDirectory(root=str(root)).db_url) as gradebook:
        found = gradebook.find_submission_notebook(name, name, alias)
        submission.marks, submission.out_of = found.score, found.max_score
        submission.failed = sorted(grade.name for grade in found.grades if grade.score < grade.max_score)
    if deleted:
        submission.note = (
            f"These cells were deleted: {', '.join(deleted)}. Marking put them back as they were handed out."
        )
    try:
        _convert(GenerateFeedback, root, name, alias)
    except NbGraderException:
        submission.note = f"{submission.note} Its page of feedback could not be made. See nbgrader.log.".strip()
        return
    _copy(root / "feedback" / alias / name / f"{name}.html", out / submission.student / f"{name}.html")


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _write_table(path: Path, submissions: Sequence[Submission], folder: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # the mark lets Excel read names in any script
        table = csv.writer(file)
        table.writerow(["student", "assignment", "marks", "out_of", "failed_checks", "note", "file"])
        for each in submissions:
            student, failed = for_spreadsheet(each.student), " ".join(each.failed)
            notebook = for_spreadsheet(each.path.relative_to(folder).as_posix())
            table.writerow([student, each.assignment, each.marks, each.out_of, failed, each.note, notebook])


def main(argv: Sequence[str] | None = None) -> int:
    """Gives 0 if all went well, 1 if some notebook could not be marked, and 2 for a mistake in the arguments."""
    parser = argparse.ArgumentParser(prog="python -m tools.assignments", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("release", help="write the students' copies").add_argument("out", type=_folder)
    marking = commands.add_parser("mark", help="run and mark students' notebooks")
    marking.add_argument("submissions", type=_folder)
    marking.add_argument("out", type=_folder)
    marking.add_argument("--seconds", type=int, default=SECONDS_A_CELL, help="the time that one cell may take")
    arguments = parser.parse_args(argv)
    try:
        if arguments.command == "release":
            print(f"Wrote {len(release(arguments.out))} notebooks without answers to {arguments.out}.")
            return 0
        if arguments.seconds < 1:
            raise CaplibError(f"--seconds is {arguments.seconds}, but it must be at least 1.")
        find_submissions(arguments.submissions)
        set_up()
        load_scenes()  # a failed download stops here, and does not cost every student marks
        submissions = mark(arguments.submissions, arguments.out, arguments.seconds)
    except (CaplibError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    print(f"The marks are in {arguments.out / 'marks.csv'}, beside a folder of feedback for each student.")
    return int(any(submission.marks is None for submission in submissions))


def _folder(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("name a folder, as in `make marks SUBMISSIONS=handed-in`")
    return Path(text).expanduser()


if __name__ == "__main__":
    sys.exit(main())
