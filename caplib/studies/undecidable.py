"""What a study will not be able to decide, which can be said before anything is trained."""

from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np
from scipy.stats import zscore

from caplib.evaluation.intervals import confidence_for, confidence_text, fewest_photos, least_margin, seed_margin
from caplib.studies.study import Study

# Seeds often differ by a twentieth of the score, and so this many of their standard deviations are a third of it.
_HOPELESS = 6
_NAMED = 3  # questions in a sentence


def undecidable(study: Study, seeds: Mapping[str, int]) -> list[str]:
    """Sentences on the questions that have too few photos or seeds for a verdict, and on what to change.

    The study has data of its own. `seeds` gives the number of seeds of each system that it trains.
    """
    assert study.data is not None
    test, confidence = study.data.corpus.test, confidence_for(len(study.questions))
    needed, sentences = fewest_photos(confidence), []
    if len(test) < needed:
        sentences.append(
            f"The test set has too few photos for a verdict: it has {len(test)}, and needs {needed}. Add photos, or "
            "make the test set larger."
        )
    else:
        for question, groups in study.asked_on.items():
            if (photos := len(study.data.in_groups(test, groups))) < needed:
                sentences.append(
                    f'"{question}" has too few photos for a verdict: its groups have {photos} test photos, and need '
                    f"{needed}. Name more groups, or make the test set larger."
                )
    trained = {question: [seeds[side] for side in pair if side in seeds] for question, pair in study.questions.items()}
    weak = {question: sides for question, sides in trained.items() if sides and _is_hopeless(sides, confidence)}
    if weak:
        sentences.append(_on_seeds(weak, len(study.questions)))
    return sentences


def _on_seeds(weak: Mapping[str, Sequence[int]], questions: int) -> str:
    """`weak` gives the seeds of each question's trained sides."""
    confidence, fewest = confidence_for(questions), min(min(sides) for sides in weak.values())
    enough = next(n for n in count(3) if not any(_is_hopeless([n] * len(sides), confidence) for sides in weak.values()))
    named = ", ".join(f'"{question}"' for question in list(weak)[:_NAMED])
    if len(weak) > _NAMED:
        named += f" and {len(weak) - _NAMED} more"
    if fewest == 1:
        return f"One seed cannot decide {named}, since it cannot measure training noise. Set seeds = {enough} or more."
    advice = f"Set seeds = {enough} or more" + (", or ask fewer questions." if questions > 1 else ".")
    level = f"each of the {questions} questions gets" if questions > 1 else "the question gets"
    return (
        f"With {fewest} seeds, only a very large difference can decide {named}: {level} a "
        f"{confidence_text(confidence)} interval, which so few seeds make very wide. {advice}"
    )


def _is_hopeless(seeds: Sequence[int], confidence: float) -> bool:
    """Whether the margin for these trained sides will be many times the standard deviation among seeds."""
    if min(seeds) == 1:
        return True
    sides = [zscore(np.arange(n), ddof=1) for n in seeds]  # scores whose standard deviation is 1
    return bool(np.maximum(seed_margin(sides, confidence), least_margin(sides, 0, confidence)) > _HOPELESS)
