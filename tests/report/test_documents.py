"""The LaTeX project and the Word file: they compile, keep text as text, and never lose a writer's edits."""

import re
import shutil
import subprocess
import zipfile
from xml.etree import ElementTree

import made_up
import pandas as pd
import pytest
from pypdf import PdfReader

from caplib import store
from caplib.errors import CaplibError, InputWarning
from caplib.evaluation.results import load_system
from caplib.evaluation.tables import Table
from caplib.report import build_report, marks
from caplib.report.numbers import Numbers

ODD = r"$x$ #1 _y_ 5% \input{z} <b>w</b> *v* [@cider] a|b `c` & ~ ^^41 --"
WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
needs_latex = pytest.mark.skipif(not (shutil.which("latexmk") and shutil.which("biber")), reason="needs LaTeX")
needs_pandoc = pytest.mark.skipif(not shutil.which("pandoc"), reason="needs Pandoc")


def write_study(results, quality=0.9, title=ODD):
    shutil.rmtree(results, ignore_errors=True)
    made_up.experiment(results / "mine", quality, title=title)
    made_up.experiment(results / "other", 0.5, title="The other")
    made_up.study_metadata(
        results,
        systems=["mine", "other"],
        title=f"On {ODD}",
        questions=[{"text": "Is mine better?", "a": "mine", "b": "other", "on": []}],
        text={"Introduction": f"{ODD.replace('[@cider]', '')} See [@gulls]."},
        bibliography="@book{gulls, title = {Gulls & terns at 50%}, author = {Quay, A.}, year = {2020}}",
    )
    return results


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    formats = ["latex", *(["docx"] if shutil.which("pandoc") else [])]
    build_report(write_study(folder / "results"), folder, formats=formats)
    return folder


def compiled(project):
    done = subprocess.run(["latexmk", "-halt-on-error"], cwd=project, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    log = (project / "main.log").read_text(errors="replace")
    assert not re.search("(Citation|Reference) .* undefined|Missing character|The results have no", log)
    return re.sub(r"\s", "", "".join(page.extract_text() for page in PdfReader(project / "main.pdf").pages))


def numbers_in(project):
    return dict(re.findall(r"\\defineresult\{(.*?)\}\{(.*)\}", store.read_text(project / "numbers.tex")))


def test_every_score_is_a_macro_with_the_results_value(built):
    project = built / "report" / "latex"
    numbers, cider = numbers_in(project), load_system(built / "results" / "mine").interval("CIDEr").value
    assert numbers["mine/CIDEr"] == f"{100 * cider:.1f}"
    sources = "".join(store.read_text(file) for file in project.glob("*/*.tex"))
    used = set(re.findall(r"\\result\{(.*?)\}", sources))
    assert {"mine/CIDEr", "mine-minus-other/CIDEr/low"} <= used <= set(numbers)
    prose = re.sub(r"\\result\{.*?\}", "", "".join(store.read_text(file) for file in project.glob("sections/*.tex")))
    assert re.findall(r"\d+\.\d+", prose) == []


@needs_latex
def test_the_project_compiles_and_keeps_text_as_text(built, tmp_path):
    text = compiled(shutil.copytree(built / "report" / "latex", tmp_path / "a copy"))
    assert all(part in text for part in ("$x$#1", "5%\\input{z}<b>w</b>*v*[@cider]a|b", "Gulls&ternsat50%"))


@needs_latex
@pytest.mark.slow
def test_arabic_labels_and_a_greek_title_compile(tmp_path):
    build_report(write_study(tmp_path / "results", title="Μοντέλο"), tmp_path, formats=["latex"], labels="ar")
    assert "Μοντέλο" in compiled(tmp_path / "report" / "latex")


def test_a_rerun_updates_the_numbers_and_leaves_edited_files_alone(built, tmp_path):
    out = shutil.copytree(built, tmp_path / "out")
    project, before = out / "report" / "latex", numbers_in(out / "report" / "latex")
    mine = {name: project / name for name in ("main.tex", "sections/conclusion.tex", "sections/notes.tex")}
    for file in mine.values():
        store.write_text(file, r"Mine scores \result{mine/CIDEr}.")
    with pytest.warns(InputWarning, match=r"You have edited latex/sections/conclusion\.tex in"):
        build_report(write_study(out / "results", quality=0.1), out)  # it need not be asked for again
    assert {store.read_text(file) for file in mine.values()} == {r"Mine scores \result{mine/CIDEr}."}
    assert float(numbers_in(project)["mine/CIDEr"]) < float(before["mine/CIDEr"])
    assert "scores lower than" in store.read_text(out / "report" / "updated" / "latex" / "sections" / "conclusion.tex")
    assert "“The other” scores higher" in store.read_text(project / "sections" / "abstract.tex")


def test_a_numbers_name_never_passes_to_another_quantity():
    def names(text):
        return {span.text: span.key for span in Numbers([]).named(marks.spans(text), "Method") if span.key}

    first, second = f"A has {marks.number('3')} layers.", f"It trains for {marks.number('5')} epochs."
    before = names(f"{first} {second}")
    assert names(f"{first} It has {marks.number('7')} heads. {second}")["5"] == before["5"]
    assert names(f"B has {marks.number('4')} layers. {second}")["5"] != before["5"]


@needs_pandoc
def test_the_word_file_has_real_tables_captions_and_references(built):
    with zipfile.ZipFile(built / "report" / "report.docx") as docx:
        body = ElementTree.fromstring(docx.read("word/document.xml"))
    text = "".join(node.text or "" for node in body.iter(f"{WORD}t"))
    cells = ["".join(cell.itertext()) for cell in body.iter(f"{WORD}tc")]
    fields = [field.get(f"{WORD}instr").split() for field in body.iter(f"{WORD}fldSimple")]
    bookmarks = {mark.get(f"{WORD}name") for mark in body.iter(f"{WORD}bookmarkStart")}
    assert (
        ODD in cells and f"On {ODD}" in text and "^^41 -- See [1]." in text and "gulls & terns at 50%" in text.lower()
    )
    assert sum(field[:2] == ["SEQ", "Table"] for field in fields) == len(list(body.iter(f"{WORD}tbl"))) > 3
    assert set() < {field[1] for field in fields if field[0] == "REF"} <= bookmarks


def test_without_pandoc_it_says_how_to_install_it_before_any_work(built, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CaplibError, match=r"pandoc\.org/installing"):
        build_report(built / "results", tmp_path / "out", formats=["docx"])
    assert not (tmp_path / "out").exists()


def test_a_trial_keeps_its_name_when_another_is_chosen():
    def names(*rows):
        table = Table(pd.DataFrame(rows, columns=["Candidate", "CIDEr"]))
        return Numbers([]).of_table("tuning", table)

    assert names(("Mine (chosen)", "4"), ("Mine", "3")) == names(("Mine", "2"), ("Mine (chosen)", "5"))


def test_another_study_does_not_take_over_an_edited_project(tmp_path):
    made_up.experiment(tmp_path / "results" / "flickr8k-merge", 0.5, seeds=1)
    build_report(tmp_path / "results", tmp_path, formats=["latex"])
    store.write_text(tmp_path / "report" / "latex" / "sections" / "results.tex", "Mine.")
    before = numbers_in(tmp_path / "report" / "latex")
    made_up.experiment(tmp_path / "results" / "model1", 0.5, seeds=1)
    with pytest.raises(CaplibError, match="your edits of a paper on another study"):
        build_report(tmp_path / "results", tmp_path)
    assert numbers_in(tmp_path / "report" / "latex") == before


@pytest.mark.parametrize(
    ("text", "from_right"),
    [
        ("المجموعات الثلاث في «UCM-Captions (Qu et al. 2016; photos by Yang and Newsam 2010)».", True),
        ("“نموذج” has the highest mean of all the systems.", False),
    ],
)
def test_a_long_name_in_another_script_does_not_turn_a_sentence_round(text, from_right):
    assert marks.is_from_right([marks.Span(marks.TEXT, text)]) == from_right
