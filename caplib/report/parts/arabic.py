"""The Arabic study."""

from collections.abc import Sequence
from dataclasses import replace

from caplib.evaluation.results import System
from caplib.plots import words as pictures
from caplib.report.evidence import Evidence
from caplib.report.paper import Paper, cite, table_ref
from caplib.report.parts import arabic_tables, shared
from caplib.studies.arabic import BASELINE, BOTH, CONTROL, ENGLISH, FIRST_PUBLISHED, NAMES, QUESTIONS


def write(paper: Paper, evidence: Evidence) -> None:
    systems = evidence.take(NAMES)
    models = {system.name: system for system in systems if system.name in NAMES}
    if not models:
        return
    paper.paragraph(
        "Question",
        "Za'ter and Talafha ",
        cite("zater"),
        " caption in Arabic with attention, and report a gain from first teaching the network to name actions and "
        "objects. Their single-task baseline also lacks the pretrained word vectors of their multi-task rows. Does the "
        "gain hold against a control that has them?",
    )
    _method(paper, evidence, systems[0])
    paper.heading("Results", "Arabic captions")
    where = "the scenes that stand in for Arabic Flickr8k" if evidence.profile == "demo" else "Arabic Flickr8k"
    if BASELINE in models:
        _baseline(paper, evidence, systems, where)
    paper.table("Results", "paper_arabic", arabic_tables.paper_rows(systems), "The paper's table, row by row.")
    shared.add_scores(paper, "arabic", systems, where)
    shared.add_curves(paper, "arabic", [models[name] for name in (BASELINE, CONTROL, BOTH) if name in models])
    shared.add_comparisons(paper, "arabic", QUESTIONS, models, headline=[(BOTH, CONTROL)])
    if any(map(arabic_tables.side_tasks, systems)):
        said = arabic_tables.forgetting_text(models[BOTH]) if BOTH in models else ""
        paper.paragraph("Results", table_ref("forgetting_arabic"), f" shows what is left of the side tasks. {said}")
        paper.table("Results", "forgetting_arabic", arabic_tables.forgetting(systems), "The side tasks' accuracy.")
    _pictures(paper, evidence)
    paper.bullet("Limits", arabic_tables.NOT_COMPARABLE)
    paper.bullet("Limits", "The Arabic references began as machine translations, which people chose and corrected.")


def _method(paper: Paper, evidence: Evidence, first: System) -> None:
    paper.heading("Method", "The Arabic study")
    paper.paragraph(
        "Method",
        "The demo's drawn scenes stand in for " if evidence.profile == "demo" else "We use ",
        "the Arabic captions of Flickr8k by ElJundi et al. ",
        cite("eljundi"),
        ", whose three references are the test, with those of Alsayed et al. 2023 for training. Words are scored "
        "without diacritics or punctuation, and with letters folded. The decoder attends to the photo's regions ",
        cite("bahdanau"),
        f". {shared.method(first)} Side tasks share the convolutions: actions from Stanford 40 ",
        cite("stanford40"),
        " and objects from CIFAR-100.",
    )
    if facts := evidence.data("arabic"):
        table = shared.data_table(facts["corpora"])
        table = replace(table, notes=table.notes + arabic_tables.mended(facts["files"]))
        paper.table("Method", "data_arabic", table, "The Arabic corpus.")


def _baseline(paper: Paper, evidence: Evidence, systems: Sequence[System], where: str) -> None:
    text = f"On {where} the baseline scores BLEU-4 {shared.mean(systems[0], 'Bleu_4'):.1f}"
    if evidence.profile != "demo":
        text += f", against {100 * FIRST_PUBLISHED:.1f}, the first figure published for this test set"
    paper.summary.append(f"{text}.")
    paper.paragraph("Results", f"{text} (", table_ref("paper_arabic"), f"). {shared.against_baselines(systems)}")
    for english in evidence.take([ENGLISH])[:1]:
        paper.paragraph(
            "Results",
            f"Trained on the English captions, the same model scores BLEU-4 {shared.mean(english, 'Bleu_4'):.1f} "
            f"({shared.counted(len(english.runs), 'seed')}). That is on {english.protocol['references_per_photo']:g} "
            "references, in a language with fewer forms of each word, so the two scores do not rank the languages.",
        )


def _pictures(paper: Paper, evidence: Evidence) -> None:
    caption = "Where the Arabic baseline looks for each word, from right to left. Dark regions have little weight."
    paper.picture("Results", evidence.picture("attention_samples"), caption)
    paper.copy(evidence.picture("attention_test"))
    caption = "The English and Arabic captions of test photos. Check each photo's licence before you share it."
    paper.picture("Results", evidence.picture("bilingual_test"), caption)
    caption = "The English and Arabic captions of photos from outside the data set, which may be reprinted."
    paper.picture("Results", evidence.picture("bilingual_samples"), caption)
    if found := evidence.data("arabic-vectors").get("neighbours"):
        caption = "Arabic words, on the right, and their nearest neighbours by cosine."
        paper.chart("Results", "neighbours_arabic", pictures.neighbours(found), caption)
