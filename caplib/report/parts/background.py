"""What a reader needs before any study: the task, and earlier work on the methods that were run."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from scipy.stats import binomtest

from caplib.config import AttentionConfig, CopyingConfig, MergeConfig, TransformerConfig
from caplib.evaluation.tables import Table, demo_notes
from caplib.report.evidence import Evidence
from caplib.report.paper import Paper, cite

__all__ = ["learning_table"]

_DECODERS = {
    MergeConfig.kind: "In the merge architecture, a recurrent network reads only the words so far, and the photo joins "
    f"its output afterwards {cite('tanti')}. Such a model is small enough to train many times.",
    AttentionConfig.kind: f"With attention {cite('bahdanau')}, the decoder weighs the regions of the photo anew for "
    f"each word {cite('xu')}.",
    TransformerConfig.kind: f"A transformer {cite('vaswani')} has no recurrent network, and attends to the earlier "
    "words as well as to the photo.",
    CopyingConfig.kind: f"A decoder that can point at a word of its input {cite('pointer')} can name objects that "
    f"its training captions lack, if another model finds them {cite('yao')}. Ours is a transformer {cite('vaswani')}.",
}
# By a part of an encoder's name.
_ENCODERS = {
    "vgg": f"VGG {cite('vgg')} is a plain stack of convolutions, trained to name the object in a photo.",
    "resnet": f"A ResNet {cite('resnet')} is a deep convolutional network with residual connections, trained to "
    "classify photos.",
    "dinov2": f"DINOv2 {cite('dinov2')} is a transformer that learned from photos without labels.",
    "siglip": f"SigLIP {cite('siglip')} learned to match photos with the text that came with them on the web.",
}


def write(paper: Paper, evidence: Evidence) -> None:
    if not evidence.real:
        paper.abstract.append("This is a demo on drawn scenes, and none of its numbers is a result.")
    paper.say(
        "Introduction",
        "An image captioner writes one sentence about a photo. Such a sentence can be read aloud to someone who cannot "
        "see the photo, or let a search engine find it. Most captioners have two parts. An encoder turns the photo "
        "into a list of numbers, its features, and a decoder turns those into words, one at a time.",
    )
    known = [model.facts for model in evidence.models if "settings" in model.facts]
    kinds, encoders = {facts["decoder_kind"] for facts in known}, " ".join(f["settings"]["encoder"] for f in known)
    for source in (model.facts["source"] for model in evidence.models if "encoder" in model.facts.get("source", ())):
        kinds, encoders = (
            kinds | {source["decoder"]},
            f"{encoders} {source['encoder']}",
        )  # of a model that was not trained
    paper.say(
        "Related work",
        "Neural captioners began by giving the features of a convolutional network to a recurrent network, which "
        f"learned to predict the next word {cite('vinyals')}.",
        *(sentence for kind, sentence in _DECODERS.items() if kind in kinds),
        f"Self-critical training {cite('rennie')} goes on to train a decoder on the score of its own whole captions."
        * any(facts["settings"].get("self_critical", {}).get("epochs") for facts in known),
    )
    if described := [sentence for name, sentence in _ENCODERS.items() if name in encoders.lower()]:
        paper.say("Related work", "The encoder is usually trained beforehand, on far more photos.", *described)

    # The course's other figures and tables answer no question of the paper, and go to their files alone.
    for stem in evidence.pictures():
        paper.picture(stem)
    if learned := evidence.data("classic-learning"):
        paper.table("classic_learning", learning_table(learned))
    if counted := evidence.data("subwords"):
        paper.table("subwords", _subwords_table(counted))


def _subwords_table(facts: Mapping[str, Any]) -> Table:
    """From lesson 71's counts."""
    columns = {
        name: {
            "Whole words that are kept": f"{counts['words']:,}",
            "Words out of vocabulary %": f"{100 * counts['out_of_vocabulary']:.1f}",
            **{f"Tokens a word, {int(size):,} pieces": f"{each:.2f}" for size, each in counts["fertility"].items()},
        }
        for name, counts in facts["languages"].items()
    }
    notes = ("Vocabularies are from Flickr8k's training captions, and are tried on its validation captions.",)
    return Table(pd.DataFrame(columns).reset_index(names="Measure"), (*notes, *demo_notes(facts["profile"])))


def learning_table(facts: Mapping[str, Any]) -> Table:
    """From lesson 25's count of right answers, for each kind of feature and each classifier.

    >>> facts = {"trained": 400, "tested": 100, "classes": ["dog", "bus"], "profile": "mini"}
    >>> learning_table(facts | {"right": {"HOG": {"SVM": 70}}}).cells.values.tolist()
    [['SVM', '70 [60, 78]']]
    """

    def accuracy(right: int) -> str:
        low, high = binomtest(right, facts["tested"]).proportion_ci(method="wilson")
        return f"{100 * right / facts['tested']:.0f} [{100 * low:.0f}, {100 * high:.0f}]"

    notes = [
        f"Accuracy in % on {facts['tested']} held-out photos, with 95% Wilson intervals, after training on "
        f"{facts['trained']}. The classes are {', '.join(facts['classes'])}; guessing gives "
        f"{100 / len(facts['classes']):.0f}. No classifier is tuned."
    ]
    notes += demo_notes(facts["profile"])
    return Table(pd.DataFrame(facts["right"]).map(accuracy).reset_index(names="Classifier"), tuple(notes))
