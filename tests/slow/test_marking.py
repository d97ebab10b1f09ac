"""`make assignments` and `make marks`, through nbgrader and real kernels."""

import csv
import importlib
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import nbformat
import pytest
from assignment_cells import ANSWER, NOTEBOOKS, PROJECT, code_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tool():
    pytest.importorskip("nbgrader")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(PROJECT)
        scripts = sysconfig.get_path("scripts")  # `make` runs the tool without them on the path
        patch.setenv("PATH", os.pathsep.join(folder for folder in os.get_exec_path() if folder != scripts))
        yield importlib.import_module("tools.assignments")


@pytest.fixture(scope="module")
def blanks(tool, tmp_path_factory):
    return dict(zip(NOTEBOOKS, tool.release(tmp_path_factory.mktemp("copies")), strict=True))


def hand_in(blank, target, answers=None, without=()):
    """A student's copy with new sources in some cells, and without others."""
    notebook = nbformat.read(blank, 4)
    notebook.cells = [cell for cell in notebook.cells if cell.id not in without]
    for cell in notebook.cells:
        cell.source = (answers or {}).get(cell.id, cell.source)
    target.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, target)


def marks_in(out):
    with (out / "marks.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


@pytest.mark.parametrize("number", NOTEBOOKS)
def test_a_students_copy_has_no_answers(blanks, number):
    copy = {cell.id: cell.source for cell in nbformat.read(blanks[number], 4).cells}
    for name, source in code_of(number, "solution").items():
        assert "SOLUTION" not in copy[name] and copy[name].count("YOUR CODE HERE") == len(ANSWER.findall(source)) > 0
    assert [source for name, source in copy.items() if "question" in name] == ["YOUR ANSWER HERE"] * 3


@pytest.mark.parametrize("number", NOTEBOOKS)
def test_a_student_can_edit_the_choice_of_data(blanks, number):
    (cell,) = (cell for cell in nbformat.read(blanks[number], 4).cells if cell.id == f"a{number}-parameters")
    assert cell.metadata.get("editable", True) and cell.source.startswith('profile = "auto"')


@pytest.mark.parametrize("number", NOTEBOOKS)
def test_the_solution_gets_full_marks_and_the_blank_none(tool, blanks, number, tmp_path):
    hand_in(blanks[number], tmp_path / "in" / "solution" / "renamed.ipynb", code_of(number, "solution"))
    hand_in(blanks[number], tmp_path / "in" / "blank.ipynb")
    tool.mark(tmp_path / "in", tmp_path / "out")
    marks = marks_in(tmp_path / "out")
    assert [marks["solution"][key] for key in ("failed_checks", "marks", "out_of", "note")] == [
        "",
        "100.0",
        "100.0",
        "",
    ]
    assert [marks["blank"][key] for key in ("marks", "note")] == ["0.0", ""]
    page = (tmp_path / "out" / "solution" / f"{NOTEBOOKS[number].stem}.html").read_text("utf-8")
    assert "most recent call last" not in page and "Not yet" not in page
    assert "Marking always uses the drawn scenes." in page


def test_a_class_with_slips_and_faulty_files_is_marked_as_far_as_it_can_be(blanks, tmp_path):
    folder, answers = tmp_path / "handed in", code_of(1, "solution")
    slipped = answers["a1-embedding"].replace("np.add.at(d_table, tokens, d_out)", "d_table[tokens] += d_out")
    warns = answers["a1-affine"].replace("return x @ w + b", "np.log(np.zeros(1))\n    return x @ w + b")
    edits = {"a1-embedding": slipped, "a1-check-embedding": "pass", "a1-affine": warns}
    edits["colab"] = "import os; os._exit(1)"  # it would install what the student typed, so it must not run
    hand_in(blanks[1], folder / "Zoë [2]" / "mine.ipynb", answers | edits, without=["a1-check-adam"])
    hand_in(blanks[1], folder / "Zoë [2]" / ".ipynb_checkpoints" / "mine-checkpoint.ipynb")
    hand_in(blanks[1], folder / "dies.ipynb", {"a1-affine": "import os; os._exit(1)"})
    for name in ("first", "second"):
        hand_in(blanks[1], folder / "twice" / f"{name}.ipynb")
    (folder / "cut.ipynb").write_text("{")
    shutil.copy(next(PROJECT.glob("notebooks/00_*.ipynb")), folder / "lesson.ipynb")

    command = [sys.executable, "-m", "tools.assignments", "mark", folder, tmp_path / "out"]
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, encoding="utf-8")
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    marks = marks_in(tmp_path / "out")
    slips = marks.pop("Zoë [2]")
    assert 50 < float(slips["marks"]) <= 80 and "deleted: a1-check-adam" in slips["note"]
    assert {"a1-check-embedding", "a1-check-captioner"} <= set(slips["failed_checks"].split())
    assert {"a1-check-affine", "a1-check-adam"}.isdisjoint(slips["failed_checks"].split())
    notes = {"dies": "kernel died", "twice": "several notebooks", "cut": "cannot be read", "lesson": "none of the"}
    assert marks.keys() == notes.keys()
    assert all(marks[student]["marks"] == "" and note in marks[student]["note"] for student, note in notes.items())


def test_tags_and_outputs_earn_nothing_and_a_name_is_no_formula(tool, blanks, tmp_path):
    hand_in(blanks[1], path := tmp_path / "in" / "=1+1.ipynb")
    notebook = nbformat.read(path, 4)
    for cell in notebook.cells:
        if "-check-" in cell.id:
            cell.metadata["tags"] = ["skip-execution"]
            cell.outputs = [nbformat.v4.new_output("stream", text="Right")]
    notebook.metadata.kernelspec.name = "another"
    notebook.cells.append(nbformat.v4.new_markdown_cell("My remark. ![](attachment:absent.png)"))
    nbformat.write(notebook, path)
    tool.mark(tmp_path / "in", tmp_path / "out")
    (row,) = marks_in(tmp_path / "out").values()
    assert [row[key] for key in ("student", "marks", "file")] == ["'=1+1", "0.0", "'=1+1.ipynb"]


def test_a_cell_that_never_ends_is_stopped(tool, blanks, tmp_path):
    others = [cell.id for cell in nbformat.read(blanks[1], 4).cells if cell.id not in ("a1-affine", "a1-check-affine")]
    endless = {"a1-affine": "import time\nwhile True: time.sleep(1)"}
    hand_in(blanks[1], tmp_path / "in" / "slow.ipynb", endless, without=others)
    assert [each.marks for each in tool.mark(tmp_path / "in", tmp_path / "out", seconds=3)] == [0]


def test_nothing_of_the_lecturers_is_overwritten(tool, blanks, tmp_path, capsys):
    assert tool.main(["release", str(blanks[1].parent)]) == 0
    hand_in(blanks[1], edited := tmp_path / blanks[1].name, {"a1-affine": "my work"})
    assert tool.main(["release", str(tmp_path)]) == 2 and "my work" in edited.read_text("utf-8")
    assert tool.main(["mark", str(tmp_path / "absent"), str(tmp_path / "out")]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 2
    with pytest.raises(tool.CaplibError, match="earlier marks"):
        tool.mark(tmp_path, blanks[1].parent)


def test_the_wheel_has_the_lessons_and_the_manual_and_no_answers(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, PROJECT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        found = {name for name in wheel.namelist() if name.endswith(".ipynb")}
        manual = {name for name in wheel.namelist() if name.startswith("caplib/_docs/")}
    assert found == {f"caplib/_notebooks/{path.name}" for path in PROJECT.glob("notebooks/*.ipynb")}
    assert manual == {f"caplib/_docs/{path.name}" for path in PROJECT.glob("docs/*.md")}
