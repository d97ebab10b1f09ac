"""Renders the Jinja templates that hold the paper's prose. docs/report.md describes how they are written.

Sections, headings and paragraph breaks are found in a template's own lines, before any value is filled in. So a title
or a caption can never become markup, and Jinja never evaluates it.
"""

import functools
import re
import statistics
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jinja2
from jinja2.ext import Extension

from caplib.data.corpora import corpus_spec
from caplib.encoders.specs import encoder_title
from caplib.evaluation import tables as score_tables
from caplib.evaluation.intervals import confidence_text, fewest_photos
from caplib.evaluation.results import System
from caplib.evaluation.verdicts import reasons_text
from caplib.plots import corpora, curves, diagrams, scores, words
from caplib.report import answers, architecture, marks, prose, settings, tables
from caplib.report.evidence import baseline, with_encoders
from caplib.report.paper import Passage
from caplib.studies import published
from caplib.text.languages import language

# They are new in every process, so no user's text can hold them.
_BREAK, _SECTION, _HEADING, _EQUATION = (uuid.uuid4().hex for _ in range(4))


def render(template: str, **variables: Any) -> Iterator[Passage]:
    """A template's headings and paragraphs, in the order in which it writes them. Empty ones are left out."""
    section = ""
    for chunk in _environment().get_template(template).render(variables).split(_BREAK):
        text = prose.single_spaced(chunk)
        if text.startswith(_SECTION):
            section = text.removeprefix(_SECTION)
        elif text.startswith(_HEADING):
            yield Passage(section, "heading", text.removeprefix(_HEADING))
        elif text.startswith(_EQUATION):
            yield Passage(section, "equation", text.removeprefix(_EQUATION))
        elif text:
            yield Passage(section, "paragraph", text)


def macro_text(template: str, macro: str, *arguments: Any) -> str:
    """The sentences that one macro of a template writes."""
    module = _environment().get_template(template).module
    return marks.plain(prose.single_spaced(getattr(module, macro)(*arguments)))


def templates_in(folder: str) -> list[str]:
    """In alphabetical order."""
    return [name for name in _environment().list_templates(["jinja"]) if name.startswith(f"{folder}/")]


class _Outline(Extension):
    """Marks the lines "# Section", "## Heading" and "$$ equation", a $symbol$, and the ends of paragraphs."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        source = re.sub(r"(?m)^ *\$\$ (.*)$", lambda line: _raw(f"{_BREAK}{_EQUATION}{line[1]}{_BREAK}"), source)
        source = re.sub(r"\$([^$\n]+)\$", lambda symbol: _raw(marks.math(symbol[1])), source)
        source = re.sub(r"(?m)^# (.*)$", rf"{_BREAK}{_SECTION}\g<1>{_BREAK}", source)
        source = re.sub(r"(?m)^## (.*)$", rf"{_BREAK}{_HEADING}\g<1>{_BREAK}", source)
        return re.sub(r"(?m)^[ \t]*$", _BREAK, source)


def _raw(text: str) -> str:
    """LaTeX's braces are not Jinja's."""
    return f"{{% raw %}}{text}{{% endraw %}}"


class _Undefined(jinja2.StrictUndefined):
    """An entry that a results file lacks is a KeyError, as in Python. Any other unknown name is a template's fault."""

    def __init__(self, hint: str | None = None, obj: Any = None, name: str | None = None, **details: Any) -> None:
        if isinstance(obj, dict):
            raise KeyError(name)
        super().__init__(hint, obj, name, **details)


def _series(items: Iterable[Any], joined_by: str = "and", *, caller: Callable[..., str]) -> str:
    """For a `call` block: its phrase for each item, as "a, b and c". A tuple gives the block several arguments."""
    phrases = [caller(*item) if isinstance(item, tuple) else caller(item) for item in items]
    return prose.listed(map(prose.single_spaced, phrases), joined_by)


def _tidy(value: Any) -> Any:
    """A macro's text comes with the line breaks of its template. A value that is a number is marked as one."""
    return marks.number_if_figures(prose.single_spaced(str(value))) if isinstance(value, str | int | float) else value


def _as_number(write: Callable[..., str]) -> Callable[..., str]:
    return lambda *arguments: marks.number(write(*arguments))


def _counted(number: int, noun: str) -> str:
    return f"{marks.number(prose.spelled(number))} {noun}{'' if number == 1 else 's'}"


def _failed_captions(systems: Sequence[System]) -> list[str]:
    """With their counts marked, which stand in brackets after a system's title."""
    counts = re.compile(r"\((\d+%|[\d,]+ of [\d,]+( over \d+ seeds)?)\)")

    def marked(found: re.Match[str]) -> str:
        return f"({' '.join(map(marks.number_if_figures, found[1].split()))})"

    return [counts.sub(marked, note) for note in score_tables.failed_captions(systems)]


_NUMBER_FILTERS: dict[str, Callable[..., str]] = {
    "points": prose.points,
    "decimals": prose.decimals,
    "shortest": prose.shortest,
    "thousands": prose.thousands,
    "percent": prose.percent,
    "share": prose.share,
    "spelled": prose.spelled,
    "confidence": confidence_text,
}
_FILTERS: dict[str, Callable[..., Any]] = {
    **{name: _as_number(write) for name, write in _NUMBER_FILTERS.items()},
    "score": answers.score_text,
    "counted": _counted,
    "uncapitalised": prose.uncapitalised,
    "listed": prose.listed,
    "mean": answers.mean,
    "average": statistics.fmean,
    "diagnostic": answers.diagnostic,
    "encoder_title": encoder_title,
    "corpus_title": lambda name: corpus_spec(name).title,
    "language_name": lambda code: language(code).name,
}
_GLOBALS: dict[str, Any] = {
    "cite": marks.cite,
    "series": _series,
    "compare": answers.Answer.of,
    "baseline": baseline,
    "with_encoders": with_encoders,
    "fewest_photos": fewest_photos,
    "reasons_text": reasons_text,
    "failed_captions": _failed_captions,
    "fault_counts": score_tables.diagnostics_table,
    "all_scores_table": score_tables.all_scores_table,
    "kept_notes": score_tables.kept_notes,
    "vectors_name": score_tables.vectors_name,
    "answers": answers,
    "architecture": architecture,
    "published": published,
    "settings": settings,
    "tables": tables,
    "plots": {"corpora": corpora, "curves": curves, "diagrams": diagrams, "scores": scores, "words": words},
}


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        extensions=[_Outline, "jinja2.ext.do"],
        line_statement_prefix="%",
        undefined=_Undefined,
        finalize=_tidy,
    )
    environment.filters |= _FILTERS
    environment.globals |= _GLOBALS
    return environment
