"""Flickr8k: the merge model beside published scores, the ladder of later methods, and its top step in Arabic."""

from collections.abc import Sequence
from itertools import pairwise

from caplib.evaluation.results import System
from caplib.report import exhibits
from caplib.report.answers import Answer, diagnostic, mean
from caplib.report.evidence import Evidence, baseline, titled, with_encoders
from caplib.report.methods import method
from caplib.report.paper import APPENDIX, Paper, cite
from caplib.report.parts import other_photos
from caplib.report.parts.ladder_tables import beside_table, ladder_table, not_human_text
from caplib.report.prose import listed
from caplib.studies import published
from caplib.studies.flickr8k import NAME as MERGE
from caplib.studies.modern import ARABIC_BEST, BEST, STEPS

__all__ = ["beside_table", "ladder_table", "not_human_text"]

NAMES, BESIDE = (MERGE, *STEPS, ARABIC_BEST), other_photos.NAMES
_CHANGES = {
    "ladder-features": "another encoder",
    "ladder-attention": "attention",
    "ladder-transformer": "a transformer",
    "ladder-data": "more photos",
    "ladder-views": "more views of each photo",
    "ladder-siglip": "an encoder that learned from photos with their texts",
    "ladder-copying": "copying nouns (with yet more photos)",
    BEST: "self-critical training",
}


def write(paper: Paper, evidence: Evidence) -> None:
    if not evidence.take(NAMES):
        return
    leads, steps = not paper.title, [evidence.systems[name] for name in STEPS if name in evidence.systems]
    paper.title = paper.title or "How well can a small captioner describe Flickr8k?"
    paper.say(
        "Introduction",
        "Finally, a comparison is worth little if the captioner itself is faulty." * (not leads),
        f"To check our code, we train captioners for Flickr8k {cite('flickr8k')}, a small data set with many published "
        "scores.",
        "There we also add later methods one at a time, to see what each is worth." * (len(steps) > 1),
    )
    paper.heading(APPENDIX, "More on Flickr8k")
    paper.heading("Results", "How good are the captioners?")
    if english := [*evidence.take([MERGE])[:1], *steps]:
        where = evidence.test_set("Flickr8k", english[0])
        _method(paper, evidence, steps)
        _merge(paper, evidence, where, shown=not steps)
        if steps:
            _ladder(paper, evidence, steps, where)
        low, high = mean(english[0]), mean(english[-1])
        summary = f"On the Flickr8k data set, our captioner scores CIDEr {low:.1f}"
        summary += f", and later methods together take it to {high:.1f}." if len(english) > 1 else "."
        paper.abstract.append(summary)
        paper.say("Conclusion", summary)
    other_photos.write(paper, evidence)
    _in_arabic(paper, evidence, leads and not english)
    _samples(paper, evidence)


def _method(paper: Paper, evidence: Evidence, steps: Sequence[System]) -> None:
    paper.heading("Method", "Flickr8k")
    changes = [_added(lower, upper) for lower, upper in pairwise(steps)]
    paper.say(
        "Method",
        "We take Flickr8k's official split. Settings are chosen on its validation set, and the test set is scored "
        "afterwards.",
        f"We then build a ladder, or cumulative ablation, in which each step keeps the one below. The steps add "
        f"{listed(changes)}, in that order."
        if changes
        else "",
        "The further photos are COCO's, less any that Flickr8k validates or tests on. More views means a finer grid "
        "of regions, some hidden at random, and mirrored photos."
        * ("ladder-views" in evidence.systems and bool(changes)),
        "A new decoder brings its own word vectors and way of training, and more views come with more epochs."
        * bool(changes),
        "The appendix has the settings.",
    )
    if described := evidence.data("flickr8k").get("corpora"):
        paper.table("data_flickr8k", exhibits.data_table(described))


def _added(lower: System, upper: System) -> str:
    """What lies between two steps, those that were not run included."""
    names = list(STEPS)
    return " with ".join(_CHANGES[name] for name in names[names.index(lower.name) + 1 : names.index(upper.name) + 1])


def _merge(paper: Paper, evidence: Evidence, where: str, *, shown: bool) -> None:
    """Its table is in the paper's body if it is `shown` there, and else in the appendix."""
    if not (systems := with_encoders(evidence.take([MERGE]))):
        return
    model, theirs = systems[0], published.MERGE.scores
    table = exhibits.scores(paper, "flickr8k", systems, where, published.FLICKR8K * evidence.real)
    exhibits.diagnostics(paper, "flickr8k", systems, where)
    exhibits.training_curves(paper, "flickr8k", systems)
    paper.say(
        APPENDIX,
        f"The merge model is as follows. {method(model)}",
        f"{table} has its scores. {exhibits.against_baselines(model, systems, 'It')}" * (not shown),
        exhibits.trials(paper, "flickr8k", evidence.data(f"tuning-{MERGE}"), model),
    )
    reached = all(mean(model, metric) >= 100 * theirs[metric] for metric in ("Bleu_4", "CIDEr"))
    paper.say(
        "Results",
        f"On Flickr8k the merge model scores BLEU-4 {mean(model, 'Bleu_4'):.1f} and CIDEr {mean(model):.1f} ({table}).",
        f"Tanti et al. {cite('tanti')} published {100 * theirs['Bleu_4']:.1f} and {100 * theirs['CIDEr']:.1f} for this "
        f"architecture, {'and ours reaches both' if reached else 'which ours does not fully reach'}. Theirs had VGG's "
        "features and a decoder 128 wide, so we do not claim that our decoder is the better one." * evidence.real,
        exhibits.against_baselines(model, systems, "Our model") * shown,
    )


def _ladder(paper: Paper, evidence: Evidence, steps: Sequence[System], where: str) -> None:
    systems, top = with_encoders(evidence.take(STEPS)), steps[-1]
    scores = exhibits.scores(paper, "ladder", systems, where, published.FLICKR8K * evidence.real)
    caption = "What each step gains in CIDEr over the row above, and the minutes that one seed takes to train."
    caption = exhibits.with_faults(caption, steps)
    gains = {_added(lower, upper): answer for lower, upper in pairwise(steps) if (answer := Answer.of(upper, lower))}
    moved = [name for name, a in gains.items() if a.found["interval"][0] > 0 or a.found["interval"][1] < 0]
    one_seed = [name for name in moved if not gains[name].found["covers_training_noise"]]
    by_outcome = {
        "We find a clear gain from {}.": [name for name, a in gains.items() if a.direction > 0],
        "We find a clear loss from {}.": [name for name, a in gains.items() if a.direction < 0],
        "The score moves with {}, but one seed cannot show that this would repeat.": one_seed,
        "We find no clear effect of {}.": [
            name for name, a in gains.items() if not a.direction and name not in one_seed
        ],
    }
    paper.say(
        "Results",
        f"{scores} has each step of the ladder, with runs of its own. The highest scores BLEU-4 "
        f"{mean(top, 'Bleu_4'):.1f} and CIDEr {mean(top):.1f}.",
        f"{paper.table('ladder', ladder_table(steps), caption)} gives each step's gain and cost.",
        *(
            text.format(listed(names, "or" if "no clear" in text else "and"))
            for text, names in by_outcome.items()
            if names
        ),
    )
    paper.say(
        APPENDIX,
        f"The ladder's highest step is as follows. {method(top)}",
        f"{exhibits.diagnostics(paper, 'ladder', systems, where)} counts the faults of each step.",
        exhibits.faults(top, "the highest"),
    )
    if top.name == BEST and (human := baseline(systems, "human")):
        words = [diagnostic(system, "vocabulary") for system in (top, human)]
        if None not in words:
            paper.say(
                "Discussion",
                f"On Flickr8k, our best model's CIDEr is {mean(top):.1f} and a person's is {mean(human):.1f}.",
                "That does not mean that it writes as well as a person." if mean(top) > 0.9 * mean(human) else "",
                "The model was trained on this very score, which rewards saying what most people would say. Over the "
                f"test photos it uses {words[0]:,.0f} different words, and people use {words[1]:,.0f}.",
            )


def _in_arabic(paper: Paper, evidence: Evidence, leads: bool) -> None:
    if not (systems := evidence.take([ARABIC_BEST])):
        return
    model = systems[0]
    where = evidence.test_set("Arabic Flickr8k", model)
    earlier = [titled(system, "Attention baseline") for system in evidence.take(["arabic-baseline"])[:1]]
    table = exhibits.scores(
        paper, "arabic_best", [*systems, *earlier], where, published.ARABIC_FLICKR8K * evidence.real
    )
    summary = f"In Arabic, the transformer scores BLEU-4 {mean(model, 'Bleu_4'):.1f} and CIDEr {mean(model):.1f}"
    paper.say(
        "Results",
        f"{summary} ({table}).",
        "The published scores are there for scale, and the contest is not a fair one. Our model had "
        "further Arabic captions to learn from, and Alsayed et al. split words into segments before scoring."
        * evidence.real,
        "Our model also started from the English one." * bool(model.facts["settings"].get("after")),
    )
    against = "".join(f", where attention alone reaches CIDEr {mean(system):.1f}" for system in earlier)
    paper.say("Conclusion", f"{summary}{against}.")
    if leads:
        paper.abstract.append(f"{summary}.")
    paper.say(
        APPENDIX,
        f"The Arabic transformer is as follows. {method(model)}",
        exhibits.trials(paper, "arabic_best", evidence.data(f"tuning-{ARABIC_BEST}"), model),
    )


def _samples(paper: Paper, evidence: Evidence) -> None:
    """The figures are of the captioners that come with caplib, whichever models were trained here."""
    if BEST not in evidence.systems:
        return
    caption = "Captions by the two transformers that come with caplib. In brackets, each Arabic word in English."
    samples = paper.picture(evidence.picture("pretrained_samples"), caption, width=0.92)
    caption = "Where those two look for each word. Pale regions have little weight, and a line marks those with most. "
    caption += "Arabic runs from right to left."
    attention = paper.picture(evidence.picture("attention_pretrained"), caption, width=0.8)
    paper.say(
        "Results",
        samples
        and f"Scores do not show what a caption is like, so {samples} has some, of six photos from outside the data "
        "sets. Read each beside its photo: a captioner writes a fluent sentence whether or not it knows the subject, "
        "and it guesses gender. The English glosses of Arabic words come from a model-written list.",
        attention
        and f"{attention} shows the attention behind two captions. A marked region is where the decoder fetched its "
        "information, which need not be where the thing is.",
    )
