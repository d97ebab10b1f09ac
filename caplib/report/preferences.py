"""The verdict of blind ratings, in words."""

from collections.abc import Mapping
from typing import Any

from caplib.evaluation.intervals import confidence_text
from caplib.evaluation.ratings import Tally
from caplib.report.prose import counted, spelled


def tally_of(rated: Mapping[str, Any]) -> Tally:
    """`rated` is one entry of a study's "ratings"."""
    return Tally(rated["a"], rated["b"], rated["ties"], rated["confidence"])


def preference_text(rated: Mapping[str, Any], first: str, second: str) -> str:
    """`rated` is one entry of a study's "ratings", and `first` and `second` are its systems' titles."""
    tally = tally_of(rated)
    counts = (
        f"Of {counted(tally.decided + tally.ties, 'photo')} judged by {counted(rated['raters'], 'rater')}, {first} "
        f"wins {tally.a:,} and {second} wins {tally.b:,}, with {counted(tally.ties, 'tie')}."
    )
    if tally.share is None:
        return (
            f"There are too few photos with a winner to say whether people prefer {first} or {second}. {counts} A "
            f"verdict needs at least {spelled(tally.needed)} photos with a winner."
        )
    low, high = tally.interval
    share = (
        f"So {first} wins {tally.share:.0%} of the photos that have a winner ({confidence_text(tally.confidence)} "
        f"interval {low:.0%} to {high:.0%})."
    )
    sentences = [_verdict(tally, rated["raters"], first, second), counts, share]
    if rated["agreement"] is not None:
        sentences.append(f"The raters' agreement, as Krippendorff's alpha, is {alpha_text(rated['agreement'])}.")
    return " ".join(sentences)


def alpha_text(alpha: float) -> str:
    return f"{alpha:z.2f}".replace("-", "−")


def _verdict(tally: Tally, raters: int, first: str, second: str) -> str:
    low, high = tally.interval
    if low <= 0.5 <= high:
        return f"The ratings show no clear preference between {first} and {second}."
    winner, loser = (first, second) if low > 0.5 else (second, first)
    if tally.ties > tally.decided:
        return f"On most photos, neither {first} nor {second} is preferred. On the others, {winner} is preferred."
    subject = "The only rater prefers" if raters == 1 else "Raters prefer"
    return f"{subject} {winner} to {loser}."
