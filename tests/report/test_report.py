import csv
import html
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import made_up
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib import font_manager
from pypdf import PdfReader

from caplib import store
from caplib.config import AttentionConfig, MergeConfig, TransformerConfig
from caplib.errors import CaplibError, InputWarning
from caplib.evaluation import compare
from caplib.evaluation.results import load_system
from caplib.evaluation.tables import Table
from caplib.plots import fonts, style
from caplib.report import build_report, formats
from caplib.store.staging import LEDGER
from caplib.studies import people

PROJECT = Path(__file__).parents[2]
ODD = r"$x$ #let _y_ 5% \emph{z} <b>w</b> *v* [u] a|b @c & ~ ^ --"


def text_of(pdf):
    return " ".join(page.extract_text() for page in PdfReader(pdf).pages)


def squeezed(text):
    return re.sub(r"\s|\xad", "", text)


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A report on two of the study's models and a user's own experiment, with awkward text."""
    results = tmp_path_factory.mktemp("own") / "results"
    made_up.experiment(results / "model1", 0.9)
    made_up.experiment(results / "model3", 0.3, title="=1+1", suffix=f" {ODD}")
    made_up.experiment(results / "mine", 0.6, seeds=1, title=ODD)
    return results, build_report(results)


def test_verdicts_and_numbers_come_from_the_results(own):
    results, pdf = own
    assert pdf == results.with_name("results-report") / "report" / "report.pdf"
    found = compare(results / "model3", results / "model1")
    difference, low, high = (f"{-100 * value:.1f}" for value in (found["difference"], *found["interval"]))
    assert squeezed(f"(−{difference}, interval −{low} to −{high})") in squeezed(text_of(pdf))


def test_awkward_text_stays_text(own):
    folder = own[1].parent
    assert squeezed(ODD) in squeezed(text_of(own[1]))
    assert "$x$" in text_of(folder.parent / "figures" / "scores_others.pdf")
    with (folder / "tables" / "scores_others.csv").open(encoding="utf-8-sig") as file:
        assert [row["System"] for row in csv.DictReader(file)] == [ODD, "'=1+1"]
    page = MarkdownIt("commonmark").enable("table").render((folder / "tables" / "scores_others.md").read_text("utf-8"))
    assert f">{html.escape(ODD)}</td>" in page


def typeset_within_the_page(body, folder):
    start = r"\documentclass{article}\usepackage{booktabs}\setlength{\textwidth}{5.8in}\begin{document}"
    (folder / "all.tex").write_text(start + body + r"\end{document}", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-1500:]
    assert "Overfull \\hbox" not in done.stdout
    return squeezed(text_of(folder / "all.pdf"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_tables_compile_fit_the_page_and_keep_their_text(own, tmp_path):
    tables = [*(own[1].parent / "tables").glob("*.tex"), *(PROJECT / "report" / "tables").glob("*.tex")]
    body = "".join(f"\\begin{{table}}\\centering\n{t.read_text('utf-8')}\\end{{table}}\\clearpage\n" for t in tables)
    text = typeset_within_the_page(body, tmp_path)
    assert all(part in text for part in ("$x$#let", "5%", "<b>w</b>", "[u]a|b@c&"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize(("texts", "figures"), [(1, 8), (2, 6), (3, 4)])
def test_a_latex_table_with_long_headings_and_names_fits_the_page(texts, figures, tmp_path):
    cells = {f"System {n}": ["Trained on Roads With Word Maps"] for n in range(texts)}
    cells |= {f"Wrong [gender] {n}": ["10.5"] for n in range(figures)}
    table = formats.latex(Table(pd.DataFrame(cells), text_columns=texts))
    assert typeset_within_the_page(r"\centering" + table, tmp_path).count("[gender]") == figures


@pytest.mark.parametrize("builds", ["a", pytest.param("ab", marks=pytest.mark.slow)])
def test_the_committed_report_rebuilds_alike_without_keras(tmp_path, builds):
    program = (
        "import sys; from caplib.cli import main; assert main(['report', '--out', sys.argv[1]]) == 0; "
        "assert not {'keras', 'tensorflow'} & set(sys.modules)"
    )
    runs = [subprocess.Popen([sys.executable, "-c", program, tmp_path / name], cwd=PROJECT) for name in builds]
    assert [run.wait() for run in runs] == [0] * len(builds)
    for again in builds[1:]:
        assert files_in(tmp_path / again) == files_in(tmp_path / "a")
    assert files_in(tmp_path / "a" / "report" / "tables") == files_in(PROJECT / "report" / "tables")
    committed = [*PROJECT.glob("figures/*.pdf"), *PROJECT.glob("report/results/figures/*.pdf")]
    stems = [*(pdf.stem for pdf in committed), "gallery_people_resnet50_samples"]  # that is committed only in the paper
    wanted = {Path(stem + suffix) for stem in stems for suffix in (".pdf", ".png")}
    assert set(files_in(tmp_path / "a" / "figures")) == wanted
    papers = [{pdf.name: text_of(pdf) for pdf in folder.glob("report/*.pdf")} for folder in (tmp_path / "a", PROJECT)]
    assert papers[0] == papers[1]


def test_an_experiment_and_its_yardstick_make_a_report_about_those_alone(tmp_path):
    made_up.experiment(tmp_path / "results" / "model3", 0.3, title="Model 3")
    made_up.experiment(tmp_path / "results" / "mine", 0.9, title="My idea")
    text = squeezed(text_of(build_report(tmp_path / "results")))
    assert text.startswith(squeezed("Does “My idea” write better captions than “Model 3”?"))
    assert squeezed("“My idea” scores higher than “Model 3”") in text.partition("1Introduction")[0]
    assert "CIFAR" not in text


def test_a_demo_report_is_marked_on_every_page_and_figure(tmp_path):
    made_up.experiment(tmp_path / "results" / "flickr8k-merge", 0.5, seeds=1, profile="demo")
    pdf = build_report(tmp_path / "results", tmp_path)
    pages = [page for file in (pdf, *tmp_path.glob("figures/*.pdf")) for page in PdfReader(file).pages]
    assert all("DEMO PROFILE" in page.extract_text() for page in pages)
    assert "Tanti et al." not in text_of(pdf)


@pytest.mark.parametrize("decoder", [MergeConfig(), AttentionConfig(), TransformerConfig()])
def test_a_result_without_its_decoders_kind_gets_it_on_loading(tmp_path, decoder):
    made_up.experiment(tmp_path / "old", 0.5, seeds=1, settings=replace(people.SIZES["mini"], decoder=decoder))
    assert load_system(tmp_path / "old").facts["decoder_kind"] == decoder.kind


def test_a_new_kind_of_decoder_is_not_taken_for_one_with_the_same_settings(tmp_path):
    settings = replace(people.SIZES["mini"], decoder=TransformerConfig())
    made_up.experiment(tmp_path / "new", 0.5, seeds=1, settings=settings, decoder_kind="mixer")
    text = squeezed(text_of(build_report(tmp_path, tmp_path / "out")))
    assert "ofthekindmixer" in text and "transformer" not in text


def test_the_paper_shows_a_script_that_an_installed_font_has(tmp_path):
    if fonts.fonts_for(["中文模型"]).missing:
        pytest.skip("needs a Chinese font")
    made_up.experiment(tmp_path / "results" / "mine", 0.5, seeds=1, title="中文模型")
    assert "中文模型” scores CIDEr" in text_of(build_report(tmp_path / "results"))


@pytest.mark.filterwarnings("ignore:Glyph")
def test_the_paper_names_a_font_that_is_missing(tmp_path, monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    made_up.experiment(tmp_path / "results" / "mine", 0.5, seeds=1, title="中文模型")
    with pytest.warns(InputWarning, match="Noto Sans CJK"):
        text = squeezed(text_of(build_report(tmp_path / "results")))
    assert "□□□□”scoresCIDEr" in text and "InstallNotoSansCJK" in text.partition("Limits")[2]


def test_a_folder_without_results_is_refused(refused, tmp_path):
    assert "holds no results" in refused("report", "--results", tmp_path)


def test_a_users_own_files_are_never_replaced(own, refused, tmp_path):
    mine = ("figures/scores_others.png", "report/report.pdf", "report/tables/scores_others.tex")
    for name in mine:
        store.write_text(tmp_path / name, "my own work")
    before = files_in(tmp_path)
    assert ", ".join(mine) in refused("report", "--results", own[0], "--out", tmp_path)
    assert files_in(tmp_path) == before


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    """Results whose report has other content under the names of `own`'s."""
    results = tmp_path_factory.mktemp("changed") / "results"
    made_up.experiment(results / "mine", 0.2, seeds=1, title="Second try")
    return results


@pytest.mark.parametrize("ledger", [True, False], ids=["with a ledger", "first release"])
def test_an_earlier_report_is_rebuilt_unless_it_was_edited(own, changed, tmp_path, ledger):
    out = shutil.copytree(own[1].parents[1], tmp_path / "out", ignore=lambda *_: [] if ledger else [LEDGER])
    table, aside = out / "report" / "tables" / "scores_others.tex", tmp_path / "aside"
    shutil.copy2(table, aside)
    table.write_bytes(table.read_bytes() + b"% my note")
    with pytest.raises(CaplibError, match=r"lost: report/tables/scores_others\.tex\. "):
        build_report(changed, out)
    aside.replace(table)
    assert "Second try" in text_of(build_report(changed, out))


def test_a_run_folders_report_is_rebuilt_after_a_lesson_redraws_a_figure(own, changed, home):
    out = shutil.copytree(own[1].parents[1], home / "runs" / "mini")
    figure = style.subplots()[0]
    style.save(figure, out / "figures" / "scores_others")
    plt.close(figure)
    build_report(changed, out)
    assert "Second try" in text_of(out / "figures" / "scores_others.pdf")


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_in_a_checkout_the_committed_report_is_rebuilt_and_an_edit_is_kept(changed, tmp_path):
    shutil.copytree(changed, tmp_path / "report" / "results")
    for name in ("caplib/report/main.typ", "report/report.pdf", "report/tables/scores_others.md"):
        store.write_text(tmp_path / name, "as it was committed")
    for command in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    (table := tmp_path / "report" / "tables" / "scores_others.md").write_text("edited")
    with pytest.raises(CaplibError, match=r"lost: report/tables/scores_others\.md\. "):
        build_report(tmp_path / "report" / "results")
    table.write_text("as it was committed")
    assert "Second try" in text_of(build_report(tmp_path / "report" / "results"))
