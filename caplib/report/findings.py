"""The numbers, verdicts and tables of a user's study."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from caplib.evaluation import tables
from caplib.evaluation.intervals import CONFIDENCE, confidence_for, fewest_photos
from caplib.evaluation.metrics import DECIDING
from caplib.evaluation.results import System
from caplib.evaluation.tables import Table
from caplib.report.answers import Answer, mean
from caplib.report.bibliography import with_citations
from caplib.report.evidence import Evidence, quoted
from caplib.report.paper import Passage
from caplib.report.settings import changed_groups, flat_settings
from caplib.report.templating import render
from caplib.studies.study import ASKABLE_BASELINES, BASELINE

STUDY, EXAMPLES = "study", "examples"  # the names of its metadata and of its figure, among the results
_MANY_REPEATS = 0.1  # the share of test captions in the training set, from which it is a finding
_COLUMNS = 4  # systems in one table of groups or of settings


@dataclass(frozen=True)
class Question:
    """One of the study's questions. It is about some `groups` of test photos, or else about all the photos."""

    text: str
    groups: Sequence[str]
    answer: Answer

    @property
    def photos(self) -> int:
        return self.answer.first.protocol["photos"]

    @property
    def label(self) -> str:
        """For a row of a table or a chart."""
        return f"{self.text} ({self.photos:,} photos)" if self.groups else self.text


class Findings:
    """`metadata` is results/data/study.json. The titles of `systems` are in quotation marks, ready for a sentence."""

    def __init__(self, evidence: Evidence) -> None:
        self.metadata: dict[str, Any] = evidence.data(STUDY)
        names = self.metadata["systems"]
        self.plain = {name: evidence.systems[name] for name in names}
        self.trained = [system for system in self.plain.values() if system.trained]
        self.with_baselines = [*self.plain.values(), *tables.baselines_of(evidence.systems, [*names, BASELINE])]
        self.systems = {name: quoted(system) for name, system in self.plain.items()}
        self.best = max(self.systems.values(), key=mean)
        self.group_sizes = dict(sorted(Counter(self.metadata["groups"].values()).items()))
        self.examples = evidence.picture(EXAMPLES)

        baselines = {name: quoted(evidence.systems[name]) for name in ASKABLE_BASELINES if name in evidence.systems}
        sides = self.systems | baselines  # all that a question may name
        asked = {question["text"]: question for question in self.metadata["questions"]}
        self.confidence = confidence_for(len(asked))
        # The best system was picked by its score, so in a comparison of it each system counts as a question.
        self.confidence_of_best = confidence_for(len(self.systems))
        self.questions: dict[str, Question] = {}
        for text, question in asked.items():
            first, second = (self.on_groups(sides[question[side]], question["on"]) for side in "ab")
            self.questions[text] = Question(text, question["on"], Answer(first, second, self.confidence))

    def summary(self) -> list[str]:
        """What `caplib study` prints."""
        return [passage.text for passage in render("summary.jinja", findings=self)]

    @property
    def answers(self) -> dict[str, Answer]:
        return {text: question.answer for text, question in self.questions.items()}

    @property
    def labels(self) -> dict[str, str]:
        return {text: question.label for text, question in self.questions.items()}

    @property
    def answers_by_label(self) -> dict[str, Answer]:
        return {question.label: question.answer for question in self.questions.values()}

    @property
    def has_unlabelled_interval(self) -> bool:
        """Whether a verdict gives an interval without its level, as it does at 95%."""
        with_verdict = [answer for answer in self.answers.values() if answer.direction or not answer.obstacle]
        return self.confidence == CONFIDENCE and any(answer.has_usable_interval for answer in with_verdict)

    @cached_property
    def faults(self) -> list[str]:
        """Sentences on the systems whose captions are empty, repetitive or far too long."""
        return tables.failed_captions(list(self.systems.values()))

    @property
    def many_repeats(self) -> bool:
        return self.metadata["repeated_captions"] >= _MANY_REPEATS

    @property
    def best_stands_out(self) -> bool:
        """Whether the best score is above every other, as the scores are printed."""
        others = [mean(system) for system in self.systems.values() if system is not self.best]
        return bool(others) and round(max(others), 1) < round(mean(self.best), 1)

    @cached_property
    def setbacks(self) -> list[Answer]:
        """Each system that scores less than the model which it started from, against that model."""
        starts = self.metadata["starts"].items()
        answers = [Answer(self.systems[name], self.systems[start], self.confidence) for name, start in starts]
        return [answer for answer in answers if mean(answer.first) < mean(answer.second)]

    def of_kind(self, *kinds: str) -> list[System]:
        """The untrained systems whose source is of these kinds."""
        return [system for system in self.systems.values() if system.facts.get("source", {}).get("kind") in kinds]

    def control_of(self, name: str) -> System | None:
        return next((self.systems[control] for control, of in self.metadata["controls"].items() if of == name), None)

    def on_groups(self, system: System, groups: Collection[str]) -> System:
        """Without `groups`, on the whole test set."""
        photos = {photo for photo, group in self.metadata["groups"].items() if group in groups}
        return system.on(photos) if groups else system

    def other_groups(self, name: str) -> dict[str, int]:
        """The number of test photos in each group that a system does not train on."""
        return {group: size for group, size in self.group_sizes.items() if group not in self.metadata["train_on"][name]}

    def best_by_group(self) -> dict[str, float]:
        """The best system's score on each group that has enough photos for an interval."""
        groups = [group for group, size in self.group_sizes.items() if size >= fewest_photos()]
        return {group: mean(self.on_groups(self.best, [group])) for group in groups}

    def best_on_new_captions(self) -> System:
        """On the test photos that have no reference caption from the training set."""
        return self.best.on(set(self.metadata["photos_with_new_captions"]))

    def involves_baseline(self, answer: Answer) -> bool:
        return answer.first.name in ASKABLE_BASELINES or answer.second.name in ASKABLE_BASELINES

    def is_before_and_after(self, answer: Answer) -> bool:
        """Whether one side is the model that the other started from."""
        starts, first, second = self.metadata["starts"], answer.first.name, answer.second.name
        return starts.get(first) == second or starts.get(second) == first

    def searches_differ(self, answer: Answer) -> bool:
        first, second = (side.facts["settings" if side.trained else "source"] for side in (answer.first, answer.second))
        return first["search"] != second["search"]

    def changes(self, answer: Answer) -> list[str]:
        """What differs between an answer's two sides, such as "decoder"."""
        first, second = answer.first, answer.second
        changed = changed_groups(first, second)
        if first.trained and second.trained and self._training_photos(first) != self._training_photos(second):
            return ["training photos", *changed]
        return changed

    def _training_photos(self, system: System) -> object:
        """Equal for two systems that train on the same photos."""
        return set(self.metadata["train_on"].get(system.name, ())), self.metadata["subsets"].get(system.name)

    def data_table(self) -> Table:
        rows = [
            {"Set": name.capitalize(), "Photos": f"{sizes['photos']:,}", "Captions": f"{sizes['captions']:,}"}
            for name, sizes in self.metadata["sizes"].items()
        ]
        return Table(pd.DataFrame(rows))

    def settings_tables(self) -> Iterator[tuple[str, Table]]:
        """Each table's name and the table."""
        for name, systems in _in_batches("settings", self.trained):
            cells = pd.DataFrame({system.title: flat_settings(system) for system in systems})
            cells = cells.fillna(tables.ABSENT).reset_index(names="Setting", allow_duplicates=True)
            yield name, Table(cells, (), len(cells.columns))

    def group_tables(self) -> Iterator[tuple[str, Table, Sequence[System]]]:
        """Each table's name, the table and its systems."""
        all_systems = list(self.plain.values())
        notes = (
            "CIDEr ×100, mean over seeds, with its 95% interval over seeds and photos. A word's weight comes from the "
            f"whole test set. A group of fewer than {fewest_photos()} photos has too few for an interval.",
            *tables.context(all_systems),
        )
        for name, systems in _in_batches("groups", all_systems):
            rows = []
            for group, size in self.group_sizes.items():
                scores = [_score_cell(self.on_groups(system, [group])) for system in systems]
                rows.append([group, str(size), *scores])
            cells = pd.DataFrame(rows, columns=["Group", "Photos", *(system.title for system in systems)])
            yield name, Table(cells, notes), systems

    def user_text(self, section: str) -> list[Passage]:
        """What the user wrote for a section. Blank lines end paragraphs, and a line that begins "# " is a heading."""
        passages = []
        for block in re.split(r"\n\s*\n|^(#+ .*)$", self.metadata["text"].get(section, ""), flags=re.MULTILINE):
            text = " ".join((block or "").split())
            if heading := re.fullmatch(r"#+ (.*)", text):
                passages.append(Passage(section, "heading", heading[1]))
            elif text:
                cited = with_citations(text) if self.metadata.get("bibliography") else text
                passages.append(Passage(section, "paragraph", cited))
        return passages


def _in_batches(name: str, systems: Sequence[System]) -> Iterator[tuple[str, Sequence[System]]]:
    """As many systems at a time as fit in a table, with the names NAME, NAME_2 and so on."""
    for number, start in enumerate(range(0, len(systems), _COLUMNS), 1):
        yield (name if number == 1 else f"{name}_{number}"), systems[start : start + _COLUMNS]


def _score_cell(system: System) -> str:
    if system.protocol["photos"] < fewest_photos():
        return f"{mean(system):.0f}"
    interval = system.interval(DECIDING)
    return f"{100 * interval.value:.0f} [{100 * interval.low:.0f}, {100 * interval.high:.0f}]"
