"""The numbers, verdicts and tables of the people study, by encoder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from caplib.data.samples import credit, sample_photos
from caplib.encoders.specs import encoder_title
from caplib.evaluation import gallery, tables
from caplib.evaluation.results import PREDICTIONS, System
from caplib.plots import pictures
from caplib.report.answers import Answer, answered, diagnostic, mean
from caplib.report.evidence import Evidence, titled
from caplib.studies import people, thesis

__all__ = ["probes_table"]

_ELSEWHERE = f"-{thesis.WITHOUT_PEOPLE}"
PAPER = "people"
NAMES = (*people.NAMES, *thesis.NAMES)
BESIDE = (*thesis.FOLLOW_UP_NAMES, *(name + _ELSEWHERE for name in (*thesis.NAMES, *thesis.FOLLOW_UP_NAMES)))
THESIS_PHOTOS = people.SIZES["full"].split.train  # in each training set
GALLERY_RULE = gallery.RULE
# What starts each group's names, and its label unless that is the encoder's title. The first that was run leads.
_GROUPS = {"vgg16-": "VGG16", "": "", "siglip-": "SigLIP"}
_ARMS = {"general set": 2, "people set": 4}  # with the model that has the fine-tuned encoder
_NOTICEABLE = 0.03  # a change in a share of captions that is worth a remark


@dataclass(frozen=True)
class Change:
    """A share of captions before and after fine-tuning."""

    before: float
    after: float

    @property
    def rises(self) -> bool:
        return self.after - self.before > _NOTICEABLE

    @property
    def falls(self) -> bool:
        return self.before - self.after > _NOTICEABLE


@dataclass(frozen=True)
class TradeOff:
    """What specialising gains in CIDEr on people with one encoder, and what it loses on other photos."""

    encoder: str
    gain: float
    loss: float

    @property
    def loss_over_gain(self) -> float:
        return self.loss / self.gain

    @property
    def break_even(self) -> float:
        """The share of photos with a person at which the two cancel, to the nearest 5%."""
        return round(20 * self.loss / (self.gain + self.loss)) / 20


@dataclass(frozen=True)
class Group:
    """Those of Models 1 to 4 that were run on one encoder, by number: on people, and `elsewhere`.

    `people_only` is Model 1 without its photos that show no person. `best_epoch` has Models 2 and 4 on the encoder as
    it was at its best epoch of fine-tuning. Both are follow-ups.
    """

    label: str
    models: dict[int, System]
    elsewhere: dict[int, System]
    people_only: System | None = None
    best_epoch: dict[int, System] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """What the names of its files have in common."""
        return "people_" + people.encoder_name(self.first.name, self.settings["encoder"])

    @property
    def follow_ups(self) -> list[System]:
        return [*filter(None, [self.people_only]), *self.best_epoch.values()]

    @cached_property
    def leaving_out(self) -> Answer | None:
        """Model 1 without its other photos, minus Model 1."""
        return Answer.of(self.people_only, self.models.get(1))

    @cached_property
    def more_people(self) -> Answer | None:
        """Model 3, minus Model 1 without its other photos."""
        return Answer.of(self.models.get(3), self.people_only)

    @cached_property
    def short_tuning(self) -> dict[str, Answer]:
        """The best epoch minus the plain encoder, by training set."""
        return answered({arm: Answer.of(self.best_epoch.get(n), self.models.get(n - 1)) for arm, n in _ARMS.items()})

    @cached_property
    def stopping_early(self) -> dict[str, Answer]:
        """The best epoch minus the last, by training set."""
        return answered({arm: Answer.of(self.best_epoch.get(n), self.models.get(n)) for arm, n in _ARMS.items()})

    @property
    def first(self) -> System:
        return next(iter(self.models.values()))

    @property
    def settings(self) -> dict[str, Any]:
        return self.first.facts["settings"]

    @property
    def is_tuned(self) -> bool:
        return 2 in self.models or 4 in self.models

    @property
    def tuning_epochs(self) -> int:
        return self.settings["finetune"]["epochs"]

    def answer(self, first: int, second: int, *, elsewhere: bool = False) -> Answer | None:
        return self._answers.get((first, second, elsewhere))

    @cached_property
    def _answers(self) -> dict[tuple[int, int, bool], Answer | None]:
        """One for each pair, so that a comparison is resampled once however many sentences use it."""
        return {
            (first, second, elsewhere): Answer.of(models[first], models[second])
            for elsewhere, models in ((False, self.models), (True, self.elsewhere))
            for first, second in permutations(models, 2)
        }

    def specialising(self, *, elsewhere: bool = False) -> dict[str, Answer]:
        """The people arm minus the general arm, by encoder."""
        pairs = {self.label: (3, 1), f"fine-tuned {self.label}": (4, 2)}
        return {name: answer for name, pair in pairs.items() if (answer := self.answer(*pair, elsewhere=elsewhere))}

    def tuning(self) -> dict[str, Answer]:
        """The fine-tuned encoder minus the plain one, by arm."""
        return {arm: answer for arm, number in _ARMS.items() if (answer := self.answer(number, number - 1))}

    def tuning_harms(self) -> bool:
        return all(answer.direction < 0 for answer in self.tuning().values())

    def change_from_tuning(self, fault: str) -> Change | None:
        """The share of captions with a fault, as the mean over the arms. None if it was not counted."""
        pairs = [[diagnostic(each.second, fault), diagnostic(each.first, fault)] for each in self.tuning().values()]
        if not pairs or any(None in pair for pair in pairs):
            return None
        before, after = np.array(pairs, float).mean(axis=0)
        return Change(before, after)


def _models(evidence: Evidence, start: str, end: str = "") -> dict[int, System]:
    return {n: evidence.systems[name] for n in (1, 2, 3, 4) if (name := f"{start}model{n}{end}") in evidence.systems}


def _groups_in(evidence: Evidence) -> list[Group]:
    """With several groups, a model's title names its encoder."""
    present = {start: label for start, label in _GROUPS.items() if _models(evidence, start)}
    groups = []
    for start, label in present.items():
        models, elsewhere = _models(evidence, start), _models(evidence, start, _ELSEWHERE)
        name = label or encoder_title(next(iter(models.values())).facts["settings"]["encoder"])
        if not label and name in present.values():
            name += " (course)"
        if label or len(present) > 1:
            models = {n: titled(model, f"Model {n} on {name}") for n, model in models.items()}
            elsewhere = {n: titled(model, f"Model {n} on {name}") for n, model in elsewhere.items()}
        people_only = _models(evidence, start, f"-{thesis.PEOPLE_ONLY}").get(1)
        people_only = people_only and titled(people_only, f"Model 1 on {name}, people only")
        best = _models(evidence, start, f"-{thesis.BEST_EPOCH}")
        best = {n: titled(model, f"Model {n} on {name}, best epoch") for n, model in best.items()}
        groups.append(Group(name, models, elsewhere, people_only, best))
    return sorted(groups, key=lambda group: (not group.answer(3, 1), group.settings["encoder"] != "vgg16"))


class PeopleStudy:
    """All that was run of the study. `lead` is the group on which its answer rests."""

    def __init__(self, evidence: Evidence) -> None:
        self.groups = _groups_in(evidence)
        self.lead = self.groups[0]
        self.tuned = [group for group in self.groups if group.is_tuned]
        self.tuning_compared = [group for group in self.groups if group.tuning()]
        self.models = [model for group in self.groups for model in group.models.values()]
        self.elsewhere = [model for group in self.groups for model in group.elsewhere.values()]
        self.seeds = [len(model.runs) for model in self.models]
        self.follow_ups = [model for group in self.groups for model in group.follow_ups]
        self.baselines = self._distinct([system for system in evidence.take(NAMES) if "baseline" in system.facts])
        self.corpora = evidence.data("coco").get("corpora")
        self.course = next((group for group in self.groups if group.first.name in people.NAMES), None)

    def _distinct(self, baselines: Sequence[System]) -> list[System]:
        """A baseline that depends on a model's encoder and photos names them. Of any other kind, one is enough."""
        distinct: dict[str, System] = {}
        for system in baselines:
            group, number = self._place_of(system.facts["baseline_of"])
            if system.facts["baseline"] == "nearest":
                system = titled(system, f"{system.title} ({group.label}, {'general' if number < 3 else 'people'} set)")
            elif system.facts["baseline"] == "shuffled":
                system = titled(system, f"{group.models[number].title}, shuffled photos")
            distinct.setdefault(system.title, system)
        return list(distinct.values())

    def _place_of(self, name: str) -> tuple[Group, int]:
        return next((group, n) for group in self.groups for n, model in group.models.items() if model.name == name)

    def baselines_of(self, group: Group) -> list[System]:
        """Those on this encoder, and those that need none."""
        names = [model.name for model in group.models.values()]
        on_an_encoder = ("nearest", "shuffled")
        return [
            b for b in self.baselines if b.facts["baseline_of"] in names or b.facts["baseline"] not in on_an_encoder
        ]

    def against_nearest(self, group: Group) -> dict[str, Answer]:
        """Each model against the nearest photo of its own training set, found by the plain encoder's features."""
        answers: dict[str, Answer | None] = {}
        for nearest in (each for each in self.baselines_of(group) if each.facts["baseline"] == "nearest"):
            corpus = nearest.facts["settings"]["corpus"]
            models = [model for model in group.models.values() if model.facts["settings"]["corpus"] == corpus]
            answers |= {model.title: Answer.of(model, nearest) for model in models}
        return answered(answers)

    def follow_up_questions(self) -> dict[str, Answer]:
        """By their rows in a table."""
        rows: dict[str, Answer | None] = {}
        for group in self.groups:
            rows[f"Leaving out the other photos, {group.label}"] = group.leaving_out
            rows[f"Adding photos of people, {group.label}"] = group.more_people
        for group in self.groups:
            rows |= {f"Best epoch against plain {group.label}, {a}": b for a, b in group.short_tuning.items()}
            rows |= {f"Best against last epoch of {group.label}, {a}": b for a, b in group.stopping_early.items()}
        return answered(rows)

    def by_encoder(self, question: str) -> dict[str, Answer]:
        """A follow-up's answer, "leaving_out" or "more_people", for each encoder on which it was run."""
        return answered({group.label: getattr(group, question) for group in self.groups})

    def arm_size(self, split: str) -> int:
        """The photos in "train" or "validation". A small data folder gives fewer than the settings ask for."""
        if self.corpora:
            return self.corpora["coco-people"]["splits"][split]["photos"]
        return self.lead.settings["split"][split]

    @property
    def share_of_people(self) -> float | None:
        """In the general arm's training photos."""
        return self.corpora["coco-all"]["splits"]["train"]["people"] if self.corpora else None

    def specialising(self, *, elsewhere: bool = False) -> dict[str, Answer]:
        """The people arm minus the general arm, with every plain and fine-tuned encoder."""
        answers: dict[str, Answer] = {}
        for group in self.groups:
            answers |= group.specialising(elsewhere=elsewhere)
        return answers

    def model_3_against_1(self, groups: Sequence[Group] | None = None, *, elsewhere: bool = False) -> dict[str, Answer]:
        """The same with the plain encoders alone, of these groups or of all."""
        groups = self.groups if groups is None else groups
        return answered({group.label: group.answer(3, 1, elsewhere=elsewhere) for group in groups})

    @property
    def directions(self) -> set[int]:
        return {answer.direction for answer in self.specialising().values()}

    @property
    def trade_off(self) -> TradeOff | None:
        """The first encoder with which specialising clearly gains on people and loses elsewhere."""
        for group in self.groups:
            gain, loss = group.answer(3, 1), group.answer(3, 1, elsewhere=True)
            if gain and loss and (gain.direction, loss.direction) == (1, -1):
                return TradeOff(group.label, gain.difference, -loss.difference)
        return None

    @property
    def share_kept_elsewhere(self) -> float | None:
        """Where the specialist clearly loses, its score as a share of the general model's."""
        losses = [answer for answer in self.specialising(elsewhere=True).values() if answer.direction < 0]
        return float(np.mean([mean(loss.first) / mean(loss.second) for loss in losses])) if losses else None

    def questions(self, group: Group | None = None, *, elsewhere: bool = False) -> dict[str, Answer]:
        """The comparisons with one encoder or with all, by their rows in a table."""
        groups, rows = [group] if group else self.groups, dict[str, Answer]()
        for each in groups:
            gains = each.specialising(elsewhere=elsewhere)
            rows |= {f"People against general photos, {encoder}": answer for encoder, answer in gains.items()}
        for each in () if elsewhere else groups:
            rows |= {f"Fine-tuned against plain {each.label}, {arm}": answer for arm, answer in each.tuning().items()}
        return rows

    def comparable_with(self, other: System | None) -> list[System]:
        return [model for model in self.models if Answer.of(model, other)]

    @property
    def encoders_by_score(self) -> list[Group]:
        """The groups that have Model 1, the weakest first."""
        return sorted((group for group in self.groups if 1 in group.models), key=lambda group: mean(group.models[1]))

    @property
    def harm_from_longer_tuning(self) -> tuple[Group, Group] | None:
        """The encoders that were fine-tuned for the most and the fewest epochs, if only the first was harmed."""
        groups = sorted(self.tuning_compared, key=lambda group: group.tuning_epochs)
        if len(groups) < 2 or groups[0].tuning_epochs == groups[-1].tuning_epochs:
            return None
        short, long = groups[0], groups[-1]
        return (long, short) if long.tuning_harms() and not short.tuning_harms() else None

    def change_from_tuning(self, fault: str) -> dict[str, Change]:
        """By encoder, for those where the fault was counted."""
        return {group.label: change for group in self.groups if (change := group.change_from_tuning(fault))}

    @property
    def tuned_part(self) -> Any:
        """Which layers of the first fine-tuned encoder were trained, if that was recorded."""
        return next(filter(None, (model.facts.get("tuned_part") for model in self.tuned[0].models.values())), None)


class FineTuning:
    """How well an encoder learned the classes of people, from the record that its fine-tuning left."""

    def __init__(self, record: Mapping[str, Any]) -> None:
        confusion = np.array(record["confusion"])
        self.accuracy = np.trace(confusion) / confusion.sum()
        self.guessing_accuracy = 1 / len(confusion)
        self.guessing_loss = np.log(len(confusion))
        self.last_epoch = record["history"][-1]
        self.best_epoch = min(record["history"], key=lambda epoch: epoch["val_loss"])
        self.overfits = self.last_epoch["val_loss"] >= 1.1 * self.best_epoch["val_loss"]
        self.share_of_loss_left = self.last_epoch["loss"] / self.guessing_loss
        mistakes = np.triu(confusion + confusion.T, 1)
        worst_pair = np.unravel_index(mistakes.argmax(), mistakes.shape)
        self.most_confused = [record["classes"][index] for index in worst_pair] if mistakes.any() else []


def gallery_table(group: Group) -> tables.Table | None:
    """Models 1 and 3 choose the photos. None unless both were run, and the captions of all were kept."""
    models = list(group.models.values())
    if group.answer(1, 3) and all((model.folders[0] / PREDICTIONS).exists() for model in models):
        return gallery.as_table(gallery.choose(group.models[1], group.models[3]), models)
    return None


def samples_figure(evidence: Evidence, group: Group) -> Figure | None:
    """The sample photos, each with the captions of those of the group's models that have described them."""
    captions = {n: found["captions"] for n, m in group.models.items() if (found := evidence.data(f"samples-{m.name}"))}
    grid = [
        (credit(name), photo, [f"{n}: {captions[n][name]}" for n in captions])
        for name, photo in sample_photos().items()
    ]
    return pictures.captioned(grid, height=1.2) if captions else None


def probes_table(probes: Mapping[str, Any]) -> tables.Table:
    """From lesson 30's `probe_features` of each encoder.

    >>> plain = {"width": 2048, "directions": 300, "objects_found": 0.45}
    >>> tuned = {"width": 1024, "directions": 12, "objects_found": 0.2}
    >>> probes_table({"plain": plain, "fine_tuned": tuned, "profile": "mini"}).cells["Objects found %"].tolist()
    ['45', '20']
    """
    rows = [
        (title, str(found["width"]), str(found["directions"]), f"{100 * found['objects_found']:.0f}")
        for title, found in (("Plain", probes["plain"]), ("Fine-tuned", probes["fine_tuned"]))
    ]
    note = (
        "Directions: how many principal components explain 90% of the variance. Objects found: the share of a "
        "validation photo's objects, other than people, that the nearest training photo has too."
    )
    cells = pd.DataFrame(rows, columns=["Encoder", "Width", "Directions", "Objects found %"])
    return tables.Table(cells, (note, *tables.demo_notes(probes["profile"])))
