"""How scores, baselines and intervals are made, the checks on them, and the limits that every study shares."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from caplib.evaluation.blind_spots import blind_spots_table
from caplib.evaluation.calibration import METHODS
from caplib.evaluation.intervals import RESAMPLES, confidence_for, confidence_text, fewest_photos
from caplib.evaluation.learned import CAVEAT
from caplib.evaluation.metrics import ALL_METRICS, WITHOUT_REFERENCES
from caplib.evaluation.tables import Table, demo_notes, failed_captions
from caplib.plots import scores
from caplib.report.answers import FAILS, HOLDS, UNKNOWN, diagnostic
from caplib.report.evidence import Evidence
from caplib.report.paper import APPENDIX, Paper, cite
from caplib.report.prose import capital, counted, listed, spelled
from caplib.text.languages import language

_BASELINES = {
    "shuffled": "With shuffled photos, each photo gets the model's caption of another, which shows how much the model "
    "gains by looking.",
    "fixed": "The best fixed sentence is one training caption, given to every photo.",
    "nearest": "The nearest training photo, by the encoder's features, lends its first caption.",
    "rules": "Rules fill in a sentence from the boxes that people drew around the test photo's objects.",
    "human": "For a person's score, one reference is scored against the others.",
}
_FAULTS = {
    "copied": "A caption is copied if it stands word for word in the training set.",
    "chair_captions": f"CHAIR {cite('chair')} counts hallucination: CHAIR-s is the share of captions that name "
    "an object which the photo's labels lack, and CHAIR-i is the share of such objects among all that are named.",
    "wrong_gender": 'Wrong gender is counted among the captions that say "man" or "woman", where the references name '
    "only one gender.",
}


def write(paper: Paper, evidence: Evidence, *, questions: int = 0, rated: bool = False) -> None:
    """The intervals of several `questions` allow for their number. `rated` says that people judged the captions."""
    paper.say(
        "Related work",
        "A difference between two scores can be luck in two ways. Another sample of test photos would give other "
        f"scores, which a bootstrap measures {cite('koehn')}. So would another seed, the number from which a "
        "training's random choices are made. That alone can reverse the ranking of two systems "
        f"{cite('reimers')}.",
        "We allow for both." * any(len(model.runs) > 1 for model in evidence.models),
    )
    if any("settings" in model.facts for model in evidence.models):
        paper.say(
            "Method",
            "A few terms come up for every model. A decoder reads each word as a word vector, a list of numbers. An "
            "epoch is one pass over the training set, and weights that it may not change are frozen. The loss "
            "measures, "
            "in nats, how unlikely the model finds the true next word. To write a caption, a beam search keeps a few "
            "unfinished sentences, or beams, and extends the likeliest.",
            first=True,
        )
    _method(paper, evidence, questions)
    _claims(paper)
    _limits(paper, evidence, rated)
    tokenizer, calibration, experts = (evidence.data(name) for name in ("tokenizer", "calibration", "experts"))
    experts, false_captions = evidence.data("experts-with-photos") or experts, evidence.data("blind-spots")
    if tokenizer or calibration or experts or false_captions:
        paper.heading(APPENDIX, "Can the measurements be trusted?")
    if tokenizer:
        paper.say(
            APPENDIX,
            f"Our tokenizer gives exactly the official one's tokens for {tokenizer['identical']:,} of "
            f"{tokenizer['captions']:,} English captions.",
        )
    if calibration:
        _calibration(paper, pd.DataFrame(calibration["simulations"]))
    if experts:
        _experts(paper, experts)
    if false_captions:
        _blind_spots(paper, false_captions)


def _method(paper: Paper, evidence: Evidence, questions: int) -> None:
    systems = evidence.systems.values()
    rows = [
        {"Test set": name, "Language": language(s.lang).name, "Cleaning of text": capital(s.protocol["references"])}
        | {"Photos": f"{s.protocol['photos']:,}", "References a photo": f"{s.protocol['references_per_photo']:g}"}
        for name, s in evidence.test_sets.items()
    ]
    table = paper.table(
        "test_sets", Table(pd.DataFrame(rows), tuple(demo_notes(evidence.profile)), 3), "The test sets."
    )
    paper.heading("Method", "Scores, baselines and intervals")
    paper.say(
        "Method",
        "In this demo, drawn scenes stand in for every data set that is named." * (not evidence.real),
        f"A caption is scored against references, the captions that people gave the same photo ({table}). BLEU "
        f"{cite('bleu')}, ROUGE-L {cite('rouge')} and CIDEr {cite('cider')} count the words and runs of words that "
        "they share. BLEU-4 counts runs of up to four words, and CIDEr gives rare ones more weight.",
        f"METEOR {cite('meteor')} also accepts words of similar meaning." * any(s.facts["METEOR"] for s in systems),
        f"We use COCO's evaluation code {cite('cococaptions')}, whose CIDEr is the variant CIDEr-D. Every score is "
        "printed times 100, as the mean over seeds, and higher is better. Scores compare only within one test set.",
        'Where cleaning drops words such as "a", it does so from captions and references alike, and the scores cannot '
        "stand beside those of other papers." * any(s.protocol["tokenizer"] == "thesis" for s in systems),
    )
    kinds = {system.facts.get("baseline") for system in systems}
    if explained := [sentence for kind, sentence in _BASELINES.items() if kind in kinds]:
        paper.say("Method", "Baselines show what a score is worth.", *explained)
    if explained := [text for key, text in _FAULTS.items() if any(diagnostic(s, key) is not None for s in systems)]:
        paper.say("Method", "We also count faults that scores hide.", *explained)
    if failed_captions(list(systems)):
        paper.say(
            "Method",
            "We name failed captions beside the scores. A caption is repetitive if it stutters or loops. It is far too "
            "long if it has over ten words more than the closest reference, and is over one and a half times as long.",
        )
    paper.say(
        "Method",
        "An interval is a 95% interval unless another level is given. It joins a t interval over the seeds "
        f"with a bootstrap of {RESAMPLES:,} resamples of the test photos, the same for every system, as the root of "
        "the sum of their "
        "squared half-widths. Verdicts rest on CIDEr, which was chosen beforehand. We call a difference clear only if "
        f"its interval leaves out zero, each trained model has at least two seeds, and there are {fewest_photos()} "
        "test photos or more.",
        f"The more questions one asks, the likelier one answer is luck. So the intervals of our {spelled(questions)} "
        f"questions are widened to {confidence_text(confidence_for(questions))} {cite('dunn')}, and the chance that "
        "any of them misses stays at 5% or less." * (questions > 1),
    )


def _claims(paper: Paper) -> None:
    if not paper.claims:
        return
    rows = [(claim.source, claim.text, claim.verdict, claim.answer.size()) for claim in paper.claims]
    cells = pd.DataFrame(rows, columns=["Source", "Claim", "Verdict", "Difference in CIDEr"])
    notes = ("Differences ×100, with 95% intervals over seeds and paired photos.", *demo_notes(paper.profile))
    table = paper.table("claims", Table(cells, notes, 3), "The published claims, and what our results say of them.")
    verdicts = [claim.verdict for claim in paper.claims]
    verbs = {HOLDS: ("holds", "hold"), FAILS: ("does not hold", "do not hold"), UNKNOWN: ("cannot be told",) * 2}
    counts = [f"{spelled(n)} {verbs[verdict][n > 1]}" for verdict in verbs if (n := verdicts.count(verdict))]
    if len(counts) == 1:
        alike = {HOLDS: "we confirm all", FAILS: "we contradict all", UNKNOWN: "we can decide none"}
        counts = [f"{alike[verdicts[0]]} of them" if len(verdicts) > 1 else f"it {verbs[verdicts[0]][0]}"]
    paper.say(
        "Discussion",
        f"{table} gives a verdict on {counted(len(verdicts), 'published claim')}: {listed(counts)}.",
        '"Cannot be told" does not mean false. It means that our experiment is too small to decide, and the interval '
        "says how large an effect could still be hiding." * (UNKNOWN in verdicts),
        first=True,
    )


def _limits(paper: Paper, evidence: Evidence, rated: bool) -> None:
    systems = evidence.systems.values()
    paper.say(
        "Limits",
        "The photos came reduced to 224×224 pixels, which may lower every score a little."
        * any(system.facts.get("reduced_photos") for system in systems),
        "The scores count shared words" + ("." if rated else ", and no person judged these captions."),
        "Hallucinated objects are found with model-written word lists."
        * any(diagnostic(system, "chair_captions") is not None for system in systems),
        "The count of wrong gender compares words with the references' words, not with who is pictured."
        * any(diagnostic(system, "wrong_gender") is not None for system in systems),
        "Where a table shows one seed, its interval covers the test photos alone."
        * any(model.trained and len(model.runs) == 1 for model in evidence.models),
        "Each 95% interval stands on its own, so among many a few will miss.",
    )


def _calibration(paper: Paper, table: pd.DataFrame) -> None:
    worst = table.query("gap == 0 and seeds == 3")[list(METHODS)].max()
    power = listed(
        f"of {100 * row.gap:.0f} points in {row.combined:.0%} of trials" for row in table.query("gap > 0").itertuples()
    )
    caption = "How often each method calls two equal systems different."
    figure = paper.chart("false_alarms", scores.false_alarms(table.to_dict("records")), caption)
    paper.say(
        APPENDIX,
        f"We simulated pairs of equal systems, and counted how often an interval calls them different ({figure}). That "
        f"should be 5% at most. With three seeds a side, our interval does so in at most {worst['combined']:.1%} of "
        f"trials. Resampling the seeds does so in up to {worst['resampled']:.1%}, and a bootstrap over photos alone in "
        f"up to {worst['photos']:.1%}. Caution has a price: with three seeds we find a true gap {power}.",
    )


def _experts(paper: Paper, facts: Mapping[str, Any]) -> None:
    ranked = sorted(facts["metrics"].items(), key=lambda item: -item[1]["kendall"])
    (best, high), (worst, low) = ranked[0], ranked[-1]
    paper.chart("expert_agreement", scores.expert_agreement(facts))
    rows = [
        {"Metric": ALL_METRICS[metric].title}
        | {"Kendall's tau-c": f"{r['kendall']:.3f}", "Spearman's rho": f"{r['spearman']:.3f}"}
        for metric, r in facts["metrics"].items()
    ]
    note = "Tau is against single ratings and rho against a caption's mean. A photo's own captions are left out."
    table = paper.table(
        "expert_agreement", Table(pd.DataFrame(rows), (note,)), f"Rank correlations with experts. {note}"
    )
    paper.say(
        APPENDIX,
        f"Experts rated {facts['captions']:,} captions for Flickr8k {cite('flickr8k')}. {table} shows how far each "
        f"metric agrees with them, where 1 would be the same order. {ALL_METRICS[best].title} agrees most, with a "
        f"Kendall's tau-c of {high['kendall']:.2f}, and {ALL_METRICS[worst].title} least, with {low['kendall']:.2f}.",
        f"SigLIPScore follows CLIPScore {cite('clipscore')}. It is the cosine between SigLIP's {cite('siglip')} "
        "vectors of the photo and of the caption, and RefSigLIPScore also compares the caption with the references."
        * (WITHOUT_REFERENCES in facts["metrics"]),
    )


def _blind_spots(paper: Paper, facts: Mapping[str, Any]) -> None:
    table = blind_spots_table(facts)
    (best, _, high, _), (worst, _, low, _) = table.cells.iloc[[0, -1]].to_numpy().tolist()
    caption = "How often SigLIPScore prefers a true caption to a false one. Guessing gives 50%."
    paper.say(
        APPENDIX,
        f"A learned score has blind spots. {paper.table('blind_spots', table, caption)} tries SigLIPScore on pairs "
        f"from SugarCrepe {cite('sugarcrepe')}. It prefers the true caption in {high}% of pairs where {best.lower()}, "
        f"and in {low}% where {worst.lower()}.",
        CAVEAT,
    )
