"""How scores and intervals are made, and the checks on them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from caplib.evaluation.calibration import METHODS
from caplib.evaluation.intervals import RESAMPLES
from caplib.evaluation.metrics import METRICS
from caplib.evaluation.tables import Table
from caplib.plots import scores
from caplib.report.evidence import Evidence
from caplib.report.paper import Paper, cite, figure_ref


def write(paper: Paper, evidence: Evidence) -> None:
    paper.heading("Method", "Scores and intervals")
    paper.paragraph(
        "Method",
        *(
            "BLEU ",
            cite("bleu"),
            ", METEOR ",
            cite("meteor"),
            ", ROUGE-L ",
            cite("rouge"),
            " and CIDEr ",
            cite("cider"),
        ),
        " come from COCO's evaluation code ",
        cite("cococaptions"),
        ", and are printed times 100. An interval covers two kinds of luck. A t interval over the seeds covers "
        f"training, and a bootstrap of {RESAMPLES:,} resamples, paired between systems, covers the choice of test "
        "photos. The two half-widths are added as squares. Verdicts rest on CIDEr, which was chosen beforehand.",
    )
    tokenizer, calibration, experts = (evidence.data(name) for name in ("tokenizer", "calibration", "experts"))
    if tokenizer or calibration or experts:
        paper.heading("Results", "Can the measurements be trusted?")
    if tokenizer:
        paper.paragraph(
            "Results",
            f"Our tokenizer gives exactly the official one's tokens for {tokenizer['identical']:,} of "
            f"{tokenizer['captions']:,} English captions.",
        )
    if calibration:
        _calibration(paper, pd.DataFrame(calibration["simulations"]))
    if experts:
        _experts(paper, experts)
    _limits(paper, evidence)


def _calibration(paper: Paper, table: pd.DataFrame) -> None:
    worst = table.query("gap == 0 and seeds == 3")[list(METHODS)].max()
    power = ", ".join(
        f"{row.combined:.0%} at {100 * row.gap:.0f} points" for row in table.query("gap > 0").itertuples()
    )
    paper.paragraph(
        "Results",
        "We simulated pairs of equal systems and counted false alarms (",
        figure_ref("false_alarms"),
        f"). With three seeds a side, our interval raised at most {worst['combined']:.1%}. Resampling the seeds "
        f"raised up to {worst['resampled']:.1%}, and a bootstrap over photos alone {worst['photos']:.1%}. Caution has "
        f"a price: a true gap in CIDEr was found in {power}.",
    )
    caption = "How often each method calls two equal systems different."
    paper.chart("Results", "false_alarms", scores.false_alarms(table.to_dict("records")), caption)


def _experts(paper: Paper, facts: Mapping[str, Any]) -> None:
    ranked = sorted(facts["metrics"].items(), key=lambda item: -item[1]["kendall"])
    (best, high), (worst, low) = ranked[0], ranked[-1]
    paper.paragraph(
        "Results",
        f"Experts rated {facts['captions']:,} captions for Flickr8k ",
        cite("flickr8k"),
        f". {METRICS[best].title} ranks them most as they did, with a Kendall's tau-c of {high['kendall']:.2f}, and "
        f"{METRICS[worst].title} least, with {low['kendall']:.2f}.",
    )
    paper.chart("Results", "expert_agreement", scores.expert_agreement(facts), "Agreement of metrics with experts.")
    rows = [
        {"Metric": METRICS[metric].title}
        | {"Kendall's tau-c": f"{r['kendall']:.3f}", "Spearman's rho": f"{r['spearman']:.3f}"}
        for metric, r in facts["metrics"].items()
    ]
    note = "Tau is against single ratings and rho against a caption's mean. No caption is among its own references."
    paper.table("Results", "expert_agreement", Table(pd.DataFrame(rows), (note,)), "Rank correlations with experts.")


def _limits(paper: Paper, evidence: Evidence) -> None:
    systems = evidence.systems.values()
    if any(system.facts.get("reduced_photos") for system in systems):
        paper.bullet(
            "Limits", "The photos came reduced to 224×224, so scores are slightly below what the originals would give."
        )
    if single := [s.title for s in systems if len(s.runs) == 1 and "baseline" not in s.facts]:
        paper.bullet("Limits", f"Training noise is not covered where there is one seed: {', '.join(single)}.")
    paper.bullet(
        "Limits",
        "Metrics count shared words, and no person judged these captions. Hallucinated objects are found with "
        "model-written word lists, and the count of wrong gender compares words with the references' words, not with "
        "who is pictured.",
    )
    paper.bullet("Limits", "Each interval is 95% on its own. Among many comparisons, some will miss.")
