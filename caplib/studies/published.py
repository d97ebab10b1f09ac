"""Scores that others have published on our test sets, from 0 to 1."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Published:
    """`source` is its key among the paper's references. `note` says what it is, and where its figures were read."""

    title: str
    source: str
    scores: dict[str, float]
    note: str


MERGE = Published(
    "Tanti et al.",
    "tanti",
    {"Bleu_1": 0.600, "Bleu_4": 0.179, "CIDEr": 0.460},
    "a merge model with an LSTM of 128 on VGG, from the results in mtanti/rnn-role",
)
FLICKR8K = (MERGE, Published("Xu et al.", "xu", {"Bleu_4": 0.213}, "hard attention, as quoted by Za'ter and Talafha"))
KARPATHY = (
    Published(
        "ClipCap",
        "clipcap",
        {"Bleu_4": 0.335, "CIDEr": 1.131},
        "43 million weights trained on all of COCO, on the whole test set of 5,000, as quoted by Li et al. (2024)",
    ),
)

# All have ElJundi et al.'s three references.
FIRST_ARABIC = Published("ElJundi et al.", "eljundi", {"Bleu_1": 0.332, "Bleu_4": 0.057}, "as quoted by Alsayed et al.")
ARABIC_FLICKR8K = (
    FIRST_ARABIC,
    Published(
        "Emami et al.",
        "emami",
        {"Bleu_1": 0.387, "Bleu_4": 0.093, "CIDEr": 0.428},
        "with AraBERT, from jontooy/Arabic-Image-Captioning-using-Transformers",
    ),
    Published(
        "Alsayed et al.",
        "alsayed",
        {"Bleu_1": 0.489, "Bleu_4": 0.145},
        "scored on words that are split into segments, from AshwagAlsayed/aic-flickr8k-rev",
    ),
)
