"""What the templates do with a user's text, with a kind of system that they do not know, and with a damaged file."""

import made_up
import pytest

from caplib import store
from caplib.errors import CaplibError
from caplib.report import build_report
from caplib.report.build import write_papers
from caplib.report.evidence import Evidence
from caplib.report.labels import Labels
from caplib.report.paper import Heading

JINJA = "{{ 7 * 7 }} {% if x %} {# note #} $x$"


def write_study(results, **changes):
    source = {"kind": "lookup", "description": f"It looks each photo up in a table. {JINJA}"}
    made_up.experiment(results / "table", 0.5, seeds=1, title="A\n\n# Limits\n% endif", trained=False, source=source)
    study = {
        "title": f"# {JINJA}",
        "author": "",
        "data": "words",
        "text": {"Discussion": f"% if x\n{JINJA}\n\n# Results\nMy own remark."},
        "systems": ["table"],
        "sizes": {"test": {"photos": 40, "captions": 120}},
        "repeated_captions": 0,
        "questions": [],
    }
    empty = {key: {} for key in ("subsets", "train_on", "controls", "starts", "groups")}
    store.write_manifest(results / "data" / "study.json", **study | empty | changes)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("templates")
    write_study(folder / "results")
    return write_papers(Evidence(folder / "results"), folder / "out", Labels())["report"]


def texts_of(paper, section):
    return ["".join(paper.texts([block])) for block in paper.sections[section]]


def test_a_users_text_is_never_evaluated_and_stays_in_its_section(paper):
    assert paper.title == f"# {JINJA}"
    assert texts_of(paper, "Discussion")[-3:] == [f"% if x {JINJA}", "Results", "My own remark."]
    assert paper.sections["Discussion"][-2] == Heading("Results")
    assert texts_of(paper, "Introduction")[-1].endswith("English: “A # Limits % endif”.")


def test_an_unknown_kind_of_system_describes_itself(paper):
    assert f"It looks each photo up in a table. {JINJA}" in texts_of(paper, "Method")


def test_an_entry_that_a_template_needs_is_named_when_it_is_missing(tmp_path):
    write_study(tmp_path / "results", sizes={"test": {"captions": 120}})
    with pytest.raises(CaplibError, match="lacks the entry 'photos'"):
        build_report(tmp_path / "results")
