"""Experiments that belong to no study: a user's own."""

from caplib.evaluation import tables
from caplib.evaluation.comparing import compare_systems
from caplib.plots import scores
from caplib.report.evidence import Evidence
from caplib.report.paper import Paper, table_ref
from caplib.report.parts import shared

__all__: list[str] = []

_YARDSTICKS = ("model3", "model1", "flickr8k-merge", "arabic-baseline")


def write(paper: Paper, evidence: Evidence) -> None:
    """Each is compared with the first yardstick that shares its protocol, or else with the first of its fellows."""
    left = evidence.left()
    names = [name for name in left if evidence.systems[name].facts.get("baseline_of") not in left]
    if not names:
        return
    pairs = {}
    for name in names:
        alike = (s for n in (*_YARDSTICKS, *names) if (s := evidence.systems.get(n)) and "baseline" not in s.facts)
        yardstick = next((s for s in alike if s.protocol == evidence.systems[name].protocol), None)
        if yardstick is not None and yardstick.name != name:
            pairs[name] = yardstick.name
    systems = evidence.take(list(dict.fromkeys([*names, *pairs.values()])))

    titles = ", ".join(evidence.systems[name].title for name in names)
    paper.paragraph("Question", f"How well do these experiments caption: {titles}?")
    paper.heading("Method", "Further experiments")
    for system in (evidence.systems[name] for name in names):
        settings = system.facts.get("settings")
        paper.paragraph("Method", f"{system.title}. {shared.recipe(settings) if settings else 'No settings recorded.'}")
        paper.summary.append(f"{system.title} scores CIDEr {shared.mean(system, 'CIDEr'):.1f}.")
    paper.heading("Results", "Further experiments")
    paper.paragraph("Results", table_ref("scores_others"), f" has their scores. {shared.against_baselines(systems)}")
    shared.add_scores(paper, "others", systems, "each experiment's test photos")
    answers = {f"{a} against {b}": compare_systems(evidence.systems[a], evidence.systems[b]) for a, b in pairs.items()}
    if answers:
        for found in answers.values():
            paper.bullet("Results", found["verdict"])
        paper.table("Results", "comparisons_others", tables.comparison_table(answers, systems), "The comparisons.")
        paper.chart(
            "Results", "differences_others", scores.differences(answers, systems), "Differences with intervals."
        )
    shared.add_curves(paper, "others", systems)
    shared.add_diagnostics(paper, "others", systems, "each experiment's test photos")
