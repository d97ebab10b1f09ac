"""The results of a user's study, and the sentences that answer its questions."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from caplib.evaluation.intervals import confidence_for
from caplib.evaluation.results import System
from caplib.evaluation.tables import baselines_of, failed_captions
from caplib.evaluation.verdicts import reasons_text
from caplib.report.answers import Answer, mean
from caplib.report.evidence import Evidence, quoted
from caplib.report.preferences import preference_text
from caplib.report.prose import listed, percent
from caplib.studies.study import ASKABLE_BASELINES, BASELINE

STUDY, EXAMPLES = "study", "examples"  # the names of its facts and of its figure, among the results
_MANY_REPEATS = 0.1  # the share of test captions in the training set, from which it is a finding
_NAMED = 5  # groups in a sentence


class Findings:
    """`facts` are those of results/data/study.json. A system's title is in quotation marks, ready for a sentence."""

    def __init__(self, evidence: Evidence) -> None:
        self.facts: dict[str, Any] = evidence.data(STUDY)
        names = self.facts["systems"]
        self.plain = {name: evidence.systems[name] for name in names}
        self.with_baselines = [*self.plain.values(), *baselines_of(evidence.systems, [*names, BASELINE])]
        self.systems = {name: quoted(system) for name, system in self.plain.items()}
        baselines = {name: quoted(evidence.systems[name]) for name in ASKABLE_BASELINES if name in evidence.systems}
        self.sides = self.systems | baselines  # all that a question may name
        self.questions: Mapping[str, Mapping[str, Any]] = {each["text"]: each for each in self.facts["questions"]}
        self.confidence = confidence_for(len(self.questions))

    @cached_property
    def answers(self) -> dict[str, Answer]:
        answers = {}
        for text, asked in self.questions.items():
            first, second = (self.on_groups(self.sides[asked[side]], asked["on"]) for side in "ab")
            answers[text] = Answer(first, second, self.confidence)
        return answers

    @property
    def best(self) -> System:
        return max(self.systems.values(), key=mean)

    @property
    def confidence_of_best(self) -> float:
        """For a comparison of the best system. It was picked by its score, so each system counts as a question."""
        return confidence_for(len(self.systems))

    @cached_property
    def faults(self) -> list[str]:
        """Sentences on the systems whose captions are empty, repetitive or far too long."""
        return failed_captions(list(self.systems.values()))

    @property
    def many_repeats(self) -> bool:
        return self.facts["repeated_captions"] >= _MANY_REPEATS

    def on_groups(self, system: System, groups: Collection[str]) -> System:
        """Without `groups`, on the whole test set."""
        photos = {photo for photo, group in self.facts["groups"].items() if group in groups}
        return system.on(photos) if groups else system

    def verdict(self, question: str) -> str:
        return self._placed(question, self.answers[question].sentence())

    def label(self, question: str) -> str:
        """For a row of a table or a chart."""
        photos = self.answers[question].first.protocol["photos"]
        return f"{question} ({photos:,} photos)" if self.questions[question]["on"] else question

    def _placed(self, question: str, sentence: str) -> str:
        """A sentence on a question about some groups begins by naming them."""
        if not (groups := self.questions[question]["on"]):
            return sentence
        photos = self.answers[question].first.protocol["photos"]
        return f"On the {photos:,} test photos of {groups_text(groups)}, {sentence[0].lower()}{sentence[1:]}"

    def preference(self, rated: Mapping[str, Any]) -> str:
        """A sentence on one entry of the study's "ratings"."""
        answer = self.answers[rated["question"]]
        return self._placed(rated["question"], preference_text(rated, answer.first.title, answer.second.title))

    def setbacks(self) -> list[str]:
        """A sentence for each system that scores less than the model which it started from."""
        sentences = []
        for name, start in self.facts["starts"].items():
            answer = Answer(self.systems[name], self.systems[start], self.confidence)
            if mean(answer.first) >= mean(answer.second):
                continue
            if answer.direction:
                reading = "So training did harm."
            elif answer.found["no_verdict"]:
                reading = f"That does not show that training did harm: {reasons_text(answer.found)}."
            else:
                reading = "That difference is not statistically significant."
            sentences.append(
                f"On the whole test set, {answer.first.title} scores {mean(answer.first):.1f} after training, and "
                f"its starting model {mean(answer.second):.1f}. {reading}"
            )
        return sentences

    def repeats(self) -> str:
        share = percent(self.facts["repeated_captions"])
        return f"Of the test set's reference captions, {share} also stand word for word in the training set."

    def summary(self) -> list[str]:
        """What `caplib study` prints."""
        verdicts = [*map(self.verdict, self.questions), *map(self.preference, self.facts.get("ratings", ()))]
        return [*verdicts, *self.setbacks(), *self.faults, *([self.repeats()] if self.many_repeats else [])]


def groups_text(groups: Collection[str]) -> str:
    names = [f"“{group}”" for group in groups]
    return listed(names if len(names) <= _NAMED else [*names[: _NAMED - 1], f"{len(names) - _NAMED + 1} more groups"])
