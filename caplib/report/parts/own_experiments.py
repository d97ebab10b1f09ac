"""Experiments that belong to no study: a user's own."""

from collections.abc import Sequence

from caplib.data.corpora import corpus_spec
from caplib.evaluation import tables
from caplib.evaluation.results import System
from caplib.report.evidence import Evidence
from caplib.report.paper import Paper, table_ref
from caplib.report.parts import shared
from caplib.report.parts.thesis import ELSEWHERE
from caplib.studies import arabic, flickr8k, modern, people, thesis
from caplib.text.languages import language

_YARDSTICKS = ("model3", "model1", flickr8k.NAME, arabic.BASELINE)
_STUDIES = {*people.NAMES, *arabic.NAMES, arabic.ENGLISH, flickr8k.NAME, *modern.STEPS}
_STUDIES |= {modern.ARABIC_BEST, modern.ON_PEOPLE, *thesis.NAMES, *ELSEWHERE.values()}


def stand_alone(evidence: Evidence) -> bool:
    """Whether the report is a user's own: it holds nothing of the studies but what those are compared with."""
    own = _own(evidence)
    return bool(own) and _STUDIES & set(evidence.systems) <= set(_yardsticks(evidence, own).values())


def write(paper: Paper, evidence: Evidence) -> None:
    if not (names := _own(evidence)):
        return
    pairs, alone = _yardsticks(evidence, names), stand_alone(evidence)
    shown = list(dict.fromkeys([*names, *pairs.values()]))
    systems, section = evidence.take(shown), "Experiments" if alone else "Further experiments"
    titles = {system.name: title for system, title in zip(systems, tables.row_titles(systems), strict=True)}
    questions = {f"{titles[a]} against {titles[b]}": (a, b) for a, b in pairs.items()}
    if alone and len(questions) == 1:
        (paper.title,) = questions
    asked = "; ".join([*questions, *(titles[name] for name in names if name not in {*pairs, *pairs.values()})])
    paper.paragraph("Question", f"We measure how well these caption: {asked}.")
    paper.heading("Method", section)
    for system in (evidence.systems[name] for name in (shown if alone else names)):
        paper.paragraph("Method", f"{system.title}. {_method(system)}")
        paper.summary.append(f"{system.title} scores CIDEr {shared.mean(system, 'CIDEr'):.1f}.")
    paper.heading("Results", section)
    paper.paragraph("Results", table_ref("scores_others"), f" has their scores. {shared.against_baselines(systems)}")
    shared.add_scores(paper, "others", systems, "each experiment's test photos")
    compared = {name: evidence.systems[name] for name in shown}
    shared.add_comparisons(paper, "others", questions, compared, headline=list(pairs.items()))
    shared.add_curves(paper, "others", systems)
    shared.add_diagnostics(paper, "others", systems, "each experiment's test photos")


def _method(system: System) -> str:
    if "settings" not in system.facts:
        return "No settings recorded."
    corpus = corpus_spec(system.facts["settings"]["corpus"]).title
    return f'Its corpus is "{corpus}", with captions in {language(system.lang).name}. {shared.method(system)}'


def _own(evidence: Evidence) -> list[str]:
    systems = evidence.systems
    return [name for name in systems if name not in _STUDIES and systems[name].facts.get("baseline_of") not in systems]


def _yardsticks(evidence: Evidence, names: Sequence[str]) -> dict[str, str]:
    """Each is compared with the first yardstick that shares its protocol, or else with the first of its fellows."""
    pairs = {}
    for name in names:
        alike = (s for n in (*_YARDSTICKS, *names) if (s := evidence.systems.get(n)) and "baseline" not in s.facts)
        yardstick = next((s for s in alike if s.protocol == evidence.systems[name].protocol), None)
        if yardstick is not None and yardstick.name != name:
            pairs[name] = yardstick.name
    return pairs
