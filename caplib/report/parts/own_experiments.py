"""Experiments that belong to no study: a user's own."""

from collections.abc import Collection, Sequence

from caplib.data.corpora import corpus_spec
from caplib.evaluation import tables
from caplib.evaluation.intervals import confidence_for
from caplib.evaluation.results import System
from caplib.report import exhibits
from caplib.report.answers import Answer, mean
from caplib.report.evidence import Evidence, quoted, titled
from caplib.report.methods import changes, method, reading
from caplib.report.paper import APPENDIX, Paper
from caplib.report.prose import counted, listed
from caplib.studies import arabic, flickr8k
from caplib.text.languages import language

_YARDSTICKS = ("model3", "model1", flickr8k.NAME, arabic.BASELINE)


def stand_alone(evidence: Evidence, studied: Collection[str]) -> bool:
    """Whether the report is a user's own: of the `studied` experiments it holds only what theirs are compared with."""
    own = _own(evidence, studied)
    return bool(own) and set(studied) & set(evidence.systems) <= set(_yardsticks(evidence, own).values())


def write(paper: Paper, evidence: Evidence, studied: Collection[str]) -> None:
    if not (names := _own(evidence, studied)):
        return
    pairs, leads = _yardsticks(evidence, names), not paper.title
    shown = list(dict.fromkeys([*names, *pairs.values()]))
    taken = evidence.take(shown)
    systems = [titled(system, title) for system, title in zip(taken, tables.distinct_titles(taken), strict=True)]
    models = {system.name: quoted(system) for system in systems if system.name in shown}
    answers = [Answer(models[a], models[b], confidence_for(len(pairs))) for a, b in pairs.items()]
    titles = listed(model.title for model in models.values())
    if leads:
        paper.title = f"How well {'do' if len(models) > 1 else 'does'} {titles} caption photos?"
        if len(answers) == 1 and len(models) == 2:
            paper.title = f"Does {answers[0].first.title} write better captions than {answers[0].second.title}?"
    paper.say(
        "Introduction",
        f"We {'' if leads else 'also '}measure {counted(len(models), 'captioner')}: {titles}.",
        "We ask whether the differences between them are larger than chance would give." * bool(answers),
    )
    heading = "The captioners" if leads else "Further experiments"
    _method(paper, list(models.values()), heading)
    _results(paper, evidence, systems, answers, heading)
    for answer in answers:
        paper.say("Discussion", *reading(answer, changes(answer.first, answer.second)))
    if leads and not answers:
        paper.say(
            "Discussion",
            "A score means little alone. It depends on the photos, the language and the number of references, so it "
            "can be set only beside that of a baseline or another captioner on the same test set.",
        )
    scores = [f"{model.title} scores CIDEr {mean(model):.1f}" for model in models.values()]
    verdicts = [answer.sentence() for answer in answers]
    faults = tables.failed_captions(list(models.values()))
    if leads:
        paper.abstract.append("We score captions against those that people wrote, by CIDEr.")
    paper.abstract += [f"{listed(scores)}.", *verdicts, *faults]
    paper.say("Conclusion", *(verdicts or [f"{listed(scores)}."]), *faults)


def _method(paper: Paper, models: Sequence[System], heading: str) -> None:
    paper.heading("Method", heading)
    for model in models:
        if "settings" not in model.facts:
            paper.say("Method", f"The settings of {model.title} were not recorded.")
            continue
        corpus = corpus_spec(model.facts["settings"]["corpus"]).title
        paper.say(
            "Method",
            f'{model.title} trains on the corpus "{corpus}", with captions in {language(model.lang).name}.',
            method(model),
        )


def _results(
    paper: Paper, evidence: Evidence, systems: Sequence[System], answers: Sequence[Answer], heading: str
) -> None:
    models = [quoted(system) for system in systems if "baseline" not in system.facts] or list(systems)
    where = listed(evidence.test_set("Held-out photos", model) for model in models)
    paper.heading("Results", heading)
    paper.say(
        "Results",
        f"{exhibits.scores(paper, 'others', systems, where)} has the scores.",
        *(f"{model.title} scores CIDEr {mean(model):.1f}." for model in models),
        *tables.failed_captions(models),
        *(exhibits.against_baselines(m, [s for s in systems if s.facts.get("baseline_of") == m.name]) for m in models),
    )
    asked = {f"{answer.first.title} against {answer.second.title}": answer for answer in answers}
    chart = exhibits.comparisons(paper, "others", asked, where)[1]
    paper.say("Results", chart and f"{chart} shows the differences.", *(answer.sentence() for answer in answers))
    if faults := [sentence for model in models if (sentence := exhibits.faults(model))]:
        paper.say("Results", f"{exhibits.diagnostics(paper, 'others', systems, where)} counts faults.", *faults)
    if curves := exhibits.training_curves(paper, "others", systems):
        paper.heading(APPENDIX, "Training curves")
        paper.say(APPENDIX, curves)


def _own(evidence: Evidence, studied: Collection[str]) -> list[str]:
    systems = evidence.systems
    return [name for name in systems if name not in studied and systems[name].facts.get("baseline_of") not in systems]


def _yardsticks(evidence: Evidence, names: Sequence[str]) -> dict[str, str]:
    """Each is compared with the first yardstick that shares its protocol, or else with the first of its fellows."""
    pairs = {}
    for name in names:
        alike = (s for n in (*_YARDSTICKS, *names) if (s := evidence.systems.get(n)) and "baseline" not in s.facts)
        yardstick = next((s for s in alike if s.protocol == evidence.systems[name].protocol), None)
        if yardstick is not None and yardstick.name != name:
            pairs[name] = yardstick.name
    return pairs
