"""Figures and tables in another language."""

import re
import tomllib
from importlib.resources import files
from pathlib import Path

import made_up
import pandas as pd
import pytest
from pypdf import PdfReader

from caplib import store
from caplib.errors import CaplibError, InputWarning
from caplib.evaluation.tables import Table
from caplib.report import build_report
from caplib.report.build import write_report
from caplib.report.labels import BUILT_IN, Labels

TABLES = Path(__file__).parents[2] / "report" / "tables"
ENGLISH = re.compile(r"\b(the|of|and|with|is|are|photos?|seeds?|captions?|sets?|words?|scores?)\b", re.IGNORECASE)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels") / "results"
    made_up.experiment(folder / "cats", 0.9, title="Cats and dogs. Training")
    made_up.experiment(folder / "photos", 0.5, title="Length")
    asked = [{"text": "Cats and dogs. Training against Length", "a": "cats", "b": "photos", "on": []}]
    made_up.study_metadata(folder, systems=["cats", "photos"], questions=asked, data="Mine")
    return folder


def test_the_built_in_languages_have_the_same_phrases_and_places():
    first, *others = (
        tomllib.loads((files("caplib.report") / "translations" / f"{code}.toml").read_text("utf-8"))
        for code in BUILT_IN
    )
    for phrases in (first, *others):
        assert phrases.keys() == first.keys()
        assert [e for e, t in phrases.items() if sorted(re.findall(r"\{\d", e)) != sorted(re.findall(r"\{\d", t))] == []


def test_no_published_table_keeps_an_english_phrase():
    labels = Labels.of("ar")
    for file in TABLES.glob("*.csv"):
        cells = pd.read_csv(file, dtype=str, keep_default_na=False, encoding="utf-8-sig")
        names_and_captions = range(len(cells.columns) - 1) if file.stem.startswith(("gallery", "all")) else ()
        labels.table(Table(cells), verbatim=names_and_captions)
    assert sorted(filter(ENGLISH.search, labels.unlisted)) == []


def test_a_studys_tables_and_figures_are_translated_but_not_the_users_text(results, tmp_path):
    labels = Labels.of("es")
    write_report(results, tmp_path, (), labels)
    assert sorted(filter(ENGLISH.search, labels.unlisted)) == []
    scores, compared = (
        store.read_text(tmp_path / "report" / "tables" / f"{n}_study.md") for n in ("scores", "comparisons")
    )
    assert "| Sistema | Semillas |" in scores and "| Cats and dogs. Training |" in scores and "| Length |" in scores
    assert "| Cats and dogs. Training frente a Length |" in compared
    curves = PdfReader(tmp_path / "figures" / "curves_study.pdf").pages[0].extract_text()
    assert "Validación" in curves and "Epoch" not in curves
    assert "Los tres conjuntos" in " ".join(
        page.extract_text() for page in PdfReader(tmp_path / "report/report.pdf").pages
    )


def test_a_small_file_adds_a_language_and_is_told_what_it_lacks(results, tmp_path):
    (file := tmp_path / "de.toml").write_bytes('\ufeff"Seeds" = "Läufe"\r\n"System" = ""\r\n'.encode())
    with pytest.warns(InputWarning, match="missing-labels.toml"):
        build_report(results, tmp_path, labels=file)
    assert "| System | Läufe |" in store.read_text(tmp_path / "report" / "tables" / "scores_study.md")
    missing = tomllib.loads(store.read_text(tmp_path / "report" / "missing-labels.toml"))
    assert {"System", "Epoch", "Scores on {1}."} <= missing.keys() and "Seeds" not in missing and len(missing) < 100


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("“Seeds” = “Läufe”", "straight quotes"),
        ('"Seeds" = 3', "is not text"),
        ('"Scores on {1}." = "Werte."', "same numbers in {braces}"),
        (None, "neither en, es, ar nor a file"),
    ],
)
def test_a_faulty_file_of_labels_is_explained(tmp_path, content, cause):
    if content:
        store.write_text(tmp_path / "de.toml", content)
    with pytest.raises(CaplibError, match=re.escape(cause)):
        Labels.of(tmp_path / "de.toml")
