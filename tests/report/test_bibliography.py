"""A user's references, as reference managers save them and people edit them, read back from a typeset paper."""

import io
from pathlib import Path

import pytest
from pypdf import PdfReader

from caplib.errors import CaplibError
from caplib.own.paper_inputs import own_writing
from caplib.report import bibliography
from caplib.report.bibliography import cited_bibliography
from caplib.report.paper import Paper, Passage
from caplib.report.pdf import typeset as typeset_pdf

PAPER = "@inproceedings{gulls, author = {Ito, Mei}, title = {Gulls}, pages = {3--9}, %s}\n"
WHOLE = "title = {Harbour Days}, year = 2019, publisher = {Quay Press}"
CLEAN = PAPER % "booktitle = {Harbour Days}, year = 2019, publisher = {Quay Press}"


def cited(bibtex, text="[@gulls]"):
    return cited_bibliography(Path("references.bib"), bibtex, {Path("method.txt"): text})


def typeset(out, bibtex, text="[@gulls]"):
    paper = Paper(out, "own")
    paper.bibliography = bibliography.relabelled(bibtex)
    paper.add([Passage("Method", "paragraph", bibliography.with_citations(text))])
    return " ".join(PdfReader(io.BytesIO(typeset_pdf(paper))).pages[0].extract_text().split())


@pytest.mark.parametrize(
    "bibtex",
    [
        PAPER % "crossref = {days}" + f"@proceedings{{days, {WHOLE}}}",
        f"@PROCEEDINGS(Days, {WHOLE})\n" + PAPER % 'CrossRef = "DAYS",',
        PAPER % "crossref = {a}" + "@proceedings{a, title = {Harbour Days}, crossref = {b}} @mvproceedings{b, "
        "title = {All the Days}, year = 2019, publisher = {Quay Press}}",
        PAPER % "year = 2019, crossref = {a}" + "@proceedings{a, title = {Long name}, booktitle = {Harbour Days}, "
        "date = {2021}, publisher = {Quay Press}}",
        PAPER % "booktitle = {Harbour Days}, xdata = {when, who}" + "@xdata{when, year = 2019} @xdata{who, "
        "publisher = {Quay Press}}",
        '@String{H = "Harbour"} @string{hd = h # { Days}}'
        + PAPER % "booktitle = HD, year = 2019, school = {Quay Press}",
        CLEAN + CLEAN.replace("pages", "note = {again}, pages"),
        CLEAN + "@misc{GULLS, title = {Another}} @misc{b, year = {soon}, journal = nowhere} @misc{b, title = {B}}",
        "From me@home\n%@misc{gulls,\n%title = {Old}}\n@comment{@misc{gulls, title = {Older}}}\n"
        + CLEAN.replace("pages", "% year = 1900,\r\n volume = {}, abstract = {50% of\n@home{x} \\}}, pages"),
    ],
)
def test_every_way_of_writing_an_entry_gives_the_same_reference(bibtex):
    def parts(entry):
        return sorted(entry.removesuffix("}").split(", "))

    assert parts(cited(bibtex)) == parts(cited(CLEAN))


def test_a_studys_facts_hold_only_what_the_paper_prints(tmp_path):
    private = (
        "note = {SECRET}, annote = {SECRET}, abstract = {SECRET}, file = {:/home/SECRET/a.pdf:PDF}, "
        "url = {file:///home/SECRET/a.pdf}, owner = {SECRET}, bdsk-file-1 = {SECRET}"
    )
    (text := tmp_path / "text").mkdir()
    (text / "references.bib").write_text(
        "% SECRET\n@string{unused = {SECRET}}\n@comment{SECRET}\n@misc{SECRET, title = {SECRET}}\n"
        + PAPER % f"crossref = {{days}}, month = Sept, {private}"
        + f"@proceedings{{days, {WHOLE}, {private}}}\n"
        + "@phdthesis{Terns, author = {Roe, Al}, title = {Terns}, school = {Cliff University}, year = 2001}"
        + "@misc{map, title = {Map}, howpublished = {\\url{https://example.org/map}}}"
    )
    (text / "method.txt").write_text("Birds [@Gulls, @terns] and again [@gulls; @map].")
    writing = own_writing(tmp_path)
    assert "SECRET" not in str(writing)
    printed = typeset(tmp_path, writing["bibliography"], writing["text"]["Method"])
    assert "Birds [1], [2] and again [1], [3]." in printed and "[4]" not in printed
    assert "M. Ito, “Gulls,” in Harbour Days, Quay Press, Sep. 2019, pp. 3–9." in printed
    assert "Cliff University, 2001" in printed and "https://example.org/map" in printed
    assert cited(CLEAN, "Nothing is cited.") == ""


def test_a_stored_study_with_a_whole_bibliography_still_builds(tmp_path):
    stored = "@string{x = {y}}\n" + PAPER % "crossref = {days}" + f"@proceedings{{days, {WHOLE}}}"
    assert "“Gulls,” in Harbour Days, Quay Press, 2019" in typeset(tmp_path, stored)


@pytest.mark.parametrize(
    ("bibtex", "message"),
    [
        (PAPER % "crossref = {days}", 'line 1: "gulls" has crossref = {days}. Unknown key "days"'),
        (PAPER % "xdata = {when}", "xdata = {when}"),
        (PAPER % "crossref = {a}" + "@book{a, crossref = {gulls}}", "in a circle"),
        (CLEAN + PAPER % "year = 2020", "on lines 1 and 2"),
        (CLEAN.replace("gulls", "Gulls") + "@misc{GULLS, title = {Other}}", "Two different entries"),
        (PAPER % "booktitle = hd", "booktitle = hd, and no @string"),
        (PAPER % "Title = {Terns}", "two different values for title"),
        ("\n" + PAPER % "year = {soon}", '"gulls" on line 2'),
        (CLEAN + "\n@misc{b, title = {Open\n" + CLEAN, "begins on line 3"),
        ("@misc{gulls, note = {unread}}", "nothing to print"),
        ('@string{a = "xx"}' + "@string{a = a # a}" * 40, "at most 1,000,000"),
    ],
)
def test_a_doubtful_entry_is_refused_with_its_place(bibtex, message):
    with pytest.raises(CaplibError, match=message):
        cited(bibtex)
