"""The people study on VGG16 and on SigLIP. It reports whichever of those experiments have been run."""

from caplib.report.evidence import Evidence
from caplib.report.paper import Paper, table_ref
from caplib.report.parts import shared
from caplib.studies.thesis import NAMES, QUESTIONS, WITHOUT_PEOPLE

ELSEWHERE = {name: f"{name}-{WITHOUT_PEOPLE}" for name in NAMES}


def write(paper: Paper, evidence: Evidence) -> None:
    if not (systems := evidence.take(NAMES)):
        return
    models = {system.name: system for system in systems if system.name in NAMES}
    by_encoder = {model.facts["settings"]["encoder"]: model for model in models.values()}
    paper.heading("Method", "The people study with other encoders")
    for model in by_encoder.values():
        paper.paragraph("Method", shared.method(model))
    paper.heading("Results", "The people study with other encoders")
    paper.paragraph(
        "Results",
        "Does the answer depend on the encoder? The arms, the test photos and the decoder stay, and ",
        table_ref("scores_thesis"),
        " has the scores.",
    )
    shared.add_scores(paper, "thesis", systems, "the test photos of people, by encoder")
    shared.add_comparisons(paper, "thesis", QUESTIONS, models, headline=list(QUESTIONS.values()))

    if not (others := evidence.take(list(ELSEWHERE.values()))):
        return
    paper.heading("Results", "What specialising costs")
    paper.paragraph(
        "Results",
        table_ref("scores_without_people"),
        f" scores the same models on {others[0].protocol['photos']:,} photos without a person. Neither arm trained or "
        "validated on them.",
    )
    shared.add_scores(paper, "without_people", others, "photos without people")
    questions = {f"{text}, tested without people": (ELSEWHERE[a], ELSEWHERE[b]) for text, (a, b) in QUESTIONS.items()}
    tested = {system.name: system for system in others}
    shared.add_comparisons(paper, "without_people", questions, tested, headline=list(questions.values()))
