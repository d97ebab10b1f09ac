"""The numbers, verdicts and tables of a user's study."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from caplib.evaluation import tables
from caplib.evaluation.intervals import CONFIDENCE, Interval, confidence_for, fewest_photos
from caplib.evaluation.metrics import DECIDING
from caplib.evaluation.results import System
from caplib.evaluation.tables import Table
from caplib.report import marks
from caplib.report.answers import Answer, mean
from caplib.report.bibliography import with_citations
from caplib.report.evidence import Evidence, quoted, with_metadata
from caplib.report.paper import Passage
from caplib.report.remarks import Remarks
from caplib.report.settings import changed_groups, flat_settings
from caplib.report.templating import render
from caplib.studies.study import ASKABLE_BASELINES, BASELINE

STUDY, EXAMPLES, ATTENTION = "study", "examples", "attention"  # the names of its metadata and of its figures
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
    def wording(self) -> str:
        """How its text begins if the user gave none."""
        return f"{self.answer.first.title[1:-1]} against {self.answer.second.title[1:-1]}"

    @property
    def label(self) -> str:
        """For a row of a table or a chart."""
        return f"{self.text} ({self.photos:,} photos)" if self.groups else self.text


class Findings:
    """`metadata` is results/data/study.json. The titles of `systems` are in quotation marks, ready for a sentence."""

    MOST_IN_GALLERY = 8  # systems beside one photo

    def __init__(self, evidence: Evidence) -> None:
        self.metadata: dict[str, Any] = evidence.data(STUDY)
        self.curve_points: dict[str, tuple[str, int]] = self.metadata.get("curve_points", {})
        names = [name for name in self.metadata["systems"] if name not in self.curve_points]
        self.plain = {name: evidence.systems[name] for name in names}
        self.trained = [system for system in self.plain.values() if "source" not in system.facts]
        self.with_baselines = [*self.plain.values(), *tables.baselines_of(evidence.systems, [*names, BASELINE])]
        self.systems = {name: quoted(system) for name, system in self.plain.items()}
        self.best = max(self.systems.values(), key=mean)
        self.group_sizes = dict(sorted(Counter(self.metadata["groups"].values()).items()))
        self._pictures = evidence.pictures()
        self.examples = [stem for stem in self._pictures if stem.name.startswith(EXAMPLES)]
        self.remarks = Remarks(list(self.systems.values()), self.with_baselines)
        self._results = evidence.systems

        others = [name for name in (*ASKABLE_BASELINES, *self.curve_points) if name in evidence.systems]
        sides = self.systems | {name: quoted(evidence.systems[name]) for name in others}  # a question may name these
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
        return [marks.plain(passage.text) for passage in render("summary.jinja", findings=self)]

    def own_texts(self) -> list[str]:
        """What the user wrote, and figures and tables show. caplib itself words a question that has no text."""
        ours = ("Starting model",)  # begins the title of a row that caplib adds, as does a control's own title
        titles = [system.title for name, system in self.plain.items() if name not in self.metadata["controls"]]
        asked = [text for text, each in self.questions.items() if not text.startswith(each.wording)]
        return [
            *(title for title in titles if not title.startswith(ours)),
            *asked,
            *self.group_sizes,
            self.metadata["data"],
        ]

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
        starts = [(name, start) for name, start in self.metadata["starts"].items() if name in self.systems]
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
        return with_metadata(system.on(photos), part=" ".join(groups)) if groups else system

    def other_groups(self, name: str) -> dict[str, int]:
        """The number of test photos in each group that a system does not train on."""
        return {group: size for group, size in self.group_sizes.items() if group not in self.metadata["train_on"][name]}

    def best_by_group(self) -> dict[str, float]:
        """The best system's score on each group that has enough photos for an interval."""
        groups = [group for group, size in self.group_sizes.items() if size >= fewest_photos()]
        return {group: mean(self.on_groups(self.best, [group])) for group in groups}

    def best_on_new_captions(self) -> System:
        """On the test photos that have no reference caption from the training set."""
        return with_metadata(self.best.on(set(self.metadata["photos_with_new_captions"])), part="new captions")

    def involves_baseline(self, answer: Answer) -> bool:
        return answer.first.name in ASKABLE_BASELINES or answer.second.name in ASKABLE_BASELINES

    def is_before_and_after(self, answer: Answer) -> bool:
        """Whether one side is the model that the other started from."""
        starts, first, second = self.metadata["starts"], answer.first.name, answer.second.name
        return starts.get(first) == second or starts.get(second) == first

    def searches_differ(self, answer: Answer) -> bool:
        first, second = (side.facts.get("source") or side.facts["settings"] for side in (answer.first, answer.second))
        return first["search"] != second["search"]

    def changes(self, answer: Answer) -> list[str]:
        """What differs between an answer's two sides, such as "decoder"."""
        first, second = answer.first, answer.second
        changed = changed_groups(first, second)
        both_trained = "source" not in first.facts and "source" not in second.facts
        if both_trained and self._training_photos(first) != self._training_photos(second):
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

    def attention_maps(self, name: str) -> list[Path]:
        """The stems of a system's figures."""
        return [stem for stem in self._pictures if re.fullmatch(rf"{ATTENTION}_{re.escape(name)}_\d+", stem.name)]

    def curves(self) -> dict[str, dict[int, System]]:
        """For each system with a learning curve, its results by the number of training photos, from the fewest."""
        curves: dict[str, dict[int, System]] = {}
        for point, (name, photos) in self.curve_points.items():
            curves.setdefault(name, {})[photos] = quoted(self._results[point])
        for name, points in curves.items():
            sizes = self.metadata["subsets"].get(name, self.metadata["sizes"])
            points[sizes["train"]["photos"]] = self.systems[name]
        return {name: dict(sorted(points.items())) for name, points in curves.items()}

    def curve_intervals(self) -> dict[str, dict[int, Interval]]:
        """By each system's title."""
        return {
            self.plain[name].title: {photos: system.interval(DECIDING) for photos, system in points.items()}
            for name, points in self.curves().items()
        }

    def curve_table(self) -> Table:
        return tables.score_table(
            [self._results[each.name] for points in self.curves().values() for each in points.values()]
        )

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
