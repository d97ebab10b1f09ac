"""BLEU, METEOR, ROUGE-L and CIDEr from pycocoevalcap's own scorers, with the protocol that they were run under."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pycocoevalcap.bleu.bleu_scorer import BleuScorer
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from caplib import store
from caplib.errors import CaplibError, first_of
from caplib.evaluation import meteor as java
from caplib.evaluation.files import References, Results, name_of, read_references, read_results
from caplib.text import clean
from caplib.text.arabic import mostly_arabic

__all__: list[str] = []

# Each metric's key, and its name in print.
METRICS = {f"Bleu_{n}": f"BLEU-{n}" for n in (1, 2, 3, 4)} | {
    "METEOR": "METEOR",
    "ROUGE_L": "ROUGE-L",
    "CIDEr": "CIDEr",
}
MATCHES = [f"matches_{n}" for n in (1, 2, 3, 4)]

# The tokenizer, and what it does to the references, by language and cleaning.
_TREATMENTS = {
    ("en", "standard"): ("ptb", "all words kept"),
    ("en", "thesis"): ("thesis", "one-letter words and numbers dropped"),
    ("ar", "standard"): ("arabic", "diacritics dropped and letters folded"),
    ("ar", "unfolded"): ("arabic-unfolded", "diacritics dropped and letters as written"),
}
Tokenized = Mapping[str, list[str]]


@dataclass(frozen=True)
class Scores:
    """A set's scores with their protocol, and for each photo what an interval needs."""

    summary: dict[str, Any]
    per_photo: pd.DataFrame


def score(
    results: Results, references: References, *, lang: str = "en", cleaning: str = "standard", meteor: bool = True
) -> dict[str, Any]:
    """What `caplib score --json` prints. Each argument is a file, or a mapping from ids to captions.

    METEOR is None when `meteor` is false, and None with a "hint" when there is no Java.
    """
    return evaluate(results, references, lang=lang, cleaning=cleaning, meteor=meteor).summary


def evaluate(
    results: Results, references: References, *, lang: str = "en", cleaning: str = "standard", meteor: bool = True
) -> Scores:
    clean("", cleaning, lang)  # refuses an unknown language or cleaning before any file is read
    captions, known = read_results(results), read_references(references)
    ours, theirs = name_of(results, "The results"), name_of(references, "the references")
    if absent := [key for key in captions if key not in known]:
        raise CaplibError(
            f'{ours}: image_id {first_of(absent)} is not in {theirs}, whose ids look like "{next(iter(known))}". '
            "Pass the references of the same data set and split."
        )
    if len(captions) == 1:
        raise CaplibError(
            f'{ours}: only one photo, "{next(iter(captions))}". CIDEr weighs words by how few photos use them, '
            "so it is undefined for a single photo. Score two or more."
        )
    said = {key: [" ".join(clean(caption, cleaning, lang))] for key, caption in captions.items()}
    wanted = {key: [" ".join(clean(caption, cleaning, lang)) for caption in known[key]] for key in captions}
    if empty := [key for key in wanted if not any(wanted[key])]:
        raise CaplibError(f"Photo {first_of(empty)} has no words in {theirs}. Give it a caption, or leave it out.")
    if lang == "en" and mostly_arabic(some[0] for some in wanted.values()):  # it would give plausible, wrong numbers
        raise CaplibError(f"The captions in {theirs} are Arabic, and the language is set to English. Pass --lang ar.")

    scores = score_tokenized(said, wanted, lang, meteor)
    tokenizer, treatment = _TREATMENTS[lang, cleaning]
    scores.summary["protocol"] = {
        "tokenizer": tokenizer,
        "references": treatment,
        "references_per_photo": round(sum(map(len, wanted.values())) / len(wanted), 2),
        "photos": len(wanted),
        "fingerprint": store.fingerprint({key: sorted(some) for key, some in wanted.items()}),
    }
    return scores


def score_tokenized(said: Tokenized, wanted: Tokenized, lang: str, meteor: bool) -> Scores:
    bleu = BleuScorer(n=4)
    for key in wanted:
        bleu += (said[key][0], wanted[key])
    corpus_bleu, photo_bleu = bleu.compute_score(option="closest", verbose=0)
    table = pd.DataFrame({"image_id": list(wanted), "length": [counts["testlen"] for counts in bleu.ctest]})
    table["reference_length"] = [min(c["reflen"], key=lambda n: (abs(n - c["testlen"]), n)) for c in bleu.ctest]
    table[MATCHES] = [counts["correct"] for counts in bleu.ctest]
    table[["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4"]] = np.transpose(photo_bleu)
    # ROUGE-L would match an empty caption with an empty reference.
    table["ROUGE_L"] = Rouge().compute_score(wanted, said)[1] * (table["length"] > 0)
    table["CIDEr"] = Cider().compute_score(wanted, said)[1]

    summary: dict[str, Any] = {f"Bleu_{n}": value for n, value in enumerate(corpus_bleu, 1)}
    summary |= {"METEOR": None, "ROUGE_L": float(table["ROUGE_L"].mean()), "CIDEr": float(table["CIDEr"].mean())}
    if meteor and java.available():
        summary["METEOR"], table["METEOR"] = java.meteor_scores(wanted, said, lang)
    elif meteor:
        summary["hint"] = java.HINT
    return Scores(summary, table)


def describe(protocol: Mapping[str, Any]) -> str:
    """A protocol as one phrase."""
    return (
        f"{protocol['photos']:,} photos, {protocol['references_per_photo']:g} references a photo, "
        f"{protocol['tokenizer']} tokenizer, {protocol['references']} (test set {protocol['fingerprint'][:8]})"
    )


def summary_text(summary: Mapping[str, Any]) -> str:
    lines = [
        f"{name:8}{'n/a' if summary[key] is None else f'{100 * summary[key]:.1f}':>7}" for key, name in METRICS.items()
    ]
    return "\n".join(
        [*lines, f"Scores x100. Protocol: {describe(summary['protocol'])}.", summary.get("hint", "")]
    ).strip()
