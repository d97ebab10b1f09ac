"""Scoring answers to questions about photos, as the VQA challenge does, and a guess that sees no photo."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from caplib.data.questions import Question
from caplib.evaluation.tables import ABSENT, Table

__all__ = ["answer_accuracy", "answers_table", "blind_guesses"]

_DIGITS = {word: str(n) for n, word in enumerate("zero one two three four five six seven eight nine ten".split())}
_DIGITS["none"] = "0"
_KINDS = {"yes/no": "Yes or no", "number": "Number", "other": "Other"}
_FIRST_WORDS, _MIN_EXAMPLES = 3, 5


def answer_accuracy(answer: str, people: Sequence[str]) -> float:
    """The mean, with each person left out in turn, of a third for each who gave it, up to 1. So four of ten give 1.

    Capitals, punctuation, articles and the spelling of small numbers do not count.

    >>> answer_accuracy("Two.", ["2"] * 4 + ["3"] * 6), round(answer_accuracy("a cat", ["cat"] + ["dog"] * 9), 2)
    (1.0, 0.3)
    """
    agree = np.array([_normalised(answer) == _normalised(given) for given in people])
    return float(np.minimum((agree.sum() - agree) / 3, 1).mean())


def _normalised(answer: str) -> str:
    words = re.findall(r"\d+(?:[.:]\d+)+|\w+", re.sub(r"['’]|(?<=\d),(?=\d)", "", answer.lower()))
    return " ".join(_DIGITS.get(word, word) for word in words if word not in ("a", "an", "the"))


def blind_guesses(asked: Sequence[Question], known: Sequence[Question]) -> list[str]:
    """For each question, the commonest answer to the `known` ones that begin with the same words.

    It goes by the first three words, or by fewer where under five known questions share them.

    >>> from pathlib import Path
    >>> known = [Question(Path("1.jpg"), "number", "How many dogs?", ("2",))] * 5
    >>> blind_guesses([Question(Path("2.jpg"), "number", "How many cats?", ("1",))], known)
    ['2']
    """
    groups: defaultdict[tuple[str, ...], list[Question]] = defaultdict(list)
    for question in known:
        for prefix in _prefixes(question):
            groups[prefix].append(question)
    commonest = {}
    for prefix, group in groups.items():
        if len(group) >= _MIN_EXAMPLES or not prefix:
            answers = Counter(_normalised(answer) for question in group for answer in question.answers)
            commonest[prefix] = answers.most_common(1)[0][0]
    guesses = []
    for question in asked:
        candidates = [commonest[prefix] for prefix in _prefixes(question) if prefix in commonest]
        guesses.append(candidates[0] if candidates else "")
    return guesses


def _prefixes(question: Question) -> list[tuple[str, ...]]:
    """The longest first, and last the empty one."""
    words = re.findall(r"\w+", question.text.lower())[:_FIRST_WORDS]
    return [tuple(words[:count]) for count in range(len(words), -1, -1)]


def answers_table(facts: Mapping[str, Any]) -> Table:
    """From each question's "kinds", and each system's "accuracies" by its title. The first system is the baseline.

    >>> facts = {"kinds": ["yes/no"] * 4, "accuracies": {"Guess": [1, 0, 0, 0], "Model": [1, 1, 1, 0]}}
    >>> answers_table(facts).cells.loc[1, ["System", "All", "Gain"]].tolist()
    ['Model', '75.0', '50.0']
    """
    accuracies = 100 * pd.DataFrame(facts["accuracies"])  # (questions, systems)
    kinds = pd.Series(facts["kinds"])
    baseline = accuracies.columns[0]
    rows = []
    for title, accuracy in accuracies.items():
        by_kind = accuracy.groupby(kinds).mean()
        row = {"System": title} | {name: f"{by_kind[kind]:.1f}" for kind, name in _KINDS.items() if kind in by_kind}
        row |= {"All": f"{accuracy.mean():.1f}", "Gain": ABSENT, "95% interval": ABSENT}
        if title != baseline:
            gains = accuracy - accuracies[baseline]
            margin = stats.t.ppf(0.975, len(gains) - 1) * gains.sem()
            row["Gain"] = f"{gains.mean():z.1f}"
            row["95% interval"] = f"[{gains.mean() - margin:z.1f}, {gains.mean() + margin:z.1f}]"
        rows.append(row)
    note = (
        f"Accuracy in % on {len(kinds):,} questions of VQA v2, by the kind of answer. An answer is fully right if "
        "four people gave it. Gain: over the first row, with an interval over paired questions."
    )
    return Table(pd.DataFrame(rows), (note,))
