"""The merge model on Flickr8k, beside its published scores."""

from caplib.evaluation.tables import context
from caplib.report.evidence import Evidence
from caplib.report.paper import Paper, cite, table_ref
from caplib.report.parts import shared
from caplib.studies.flickr8k import NAME, PUBLISHED


def write(paper: Paper, evidence: Evidence) -> None:
    systems = evidence.take([NAME])
    if not systems:
        return
    model, demo = systems[0], evidence.profile == "demo"
    where = "the scenes that stand in for Flickr8k" if demo else "Flickr8k's test photos"
    paper.paragraph(
        "Question",
        "Is the captioner itself sound? On Flickr8k ",
        cite("flickr8k"),
        " the merge architecture has published scores ",
        cite("tanti"),
        ", and ours should reach them.",
    )
    paper.heading("Method", "Flickr8k")
    paper.paragraph(
        "Method",
        "We take the official split and keep every word. Settings are chosen on the development set, and the test set "
        f"is scored afterwards. {shared.method(model)}",
    )
    if described := evidence.data("flickr8k").get("corpora"):
        paper.table("Method", "data_flickr8k", shared.data_table(described), "Flickr8k.")
    if tuning := evidence.data(f"tuning-{NAME}"):
        paper.table(
            "Method",
            "tuning_flickr8k",
            shared.trials_table(tuning, context([model])[1:]),
            "Every setting that was tried.",
        )

    paper.heading("Results", "Beside published scores")
    ours = {metric: shared.mean(model, metric) for metric in PUBLISHED}
    text = f"On {where} the merge model scores BLEU-4 {ours['Bleu_4']:.1f} and CIDEr {ours['CIDEr']:.1f}"
    if not demo:
        text += f", against a published {100 * PUBLISHED['Bleu_4']:.1f} and {100 * PUBLISHED['CIDEr']:.1f}"
        paper.bullet(
            "Limits",
            "Flickr8k's published scores were made with VGG features and an LSTM of 128, so a gap may be the encoder's "
            "or the width's.",
        )
    paper.summary.append(f"{text}.")
    paper.paragraph("Results", f"{text} (", table_ref("scores_flickr8k"), f"). {shared.against_baselines(systems)}")
    shared.add_scores(paper, "flickr8k", systems, where)
    shared.add_curves(paper, "flickr8k", systems)
    shared.add_diagnostics(paper, "flickr8k", systems, where)
