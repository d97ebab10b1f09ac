"""What every study is, ours or a student's."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from caplib.config import Experiment, SearchConfig
from caplib.config.settings import no_effect, settings_in_use
from caplib.data import Corpus, Example
from caplib.data.examples import ImageId, at_most
from caplib.errors import CaplibError, unknown
from caplib.evaluation.metrics import Metric
from caplib.folders.model import ModelFolder
from caplib.systems.system import OutsideSystem
from caplib.workspace import Workspace

# Set by `caplib run`, which gives all its lessons the same settings and has checked that each applies to some lesson.
CHECKED = "CAPLIB_SETTINGS_CHECKED"
BASELINE = "baseline"  # begins the names of the baselines of a study on its own data
# Those that a question may name, with their titles. The human one has a reference fewer, and so does not compare.
ASKABLE_BASELINES = {f"{BASELINE}-fixed": "Best fixed sentence", f"{BASELINE}-nearest": "Nearest training photo"}
# A search, or the changes that make it of a candidate's own.
Search = SearchConfig | Mapping[str, Any]


@dataclass(frozen=True)
class Tuning:
    """Candidates by label and searches, of which the pair that validates best on the metric `by` is chosen.

    If the candidates have another name than the experiment that is tuned, it takes only their search. Without
    `searches`, each candidate has its own.

    >>> Tuning({"Default": Experiment()}, [SearchConfig(beams=1), SearchConfig(beams=3)]).by
    'CIDEr'
    """

    candidates: Mapping[str, Experiment]
    searches: Sequence[Search] = ()
    by: str = "CIDEr"

    def searches_of(self, label: str) -> list[SearchConfig]:
        """Those to try with one candidate."""
        own = self.candidates[label].search
        return [each if isinstance(each, SearchConfig) else replace(own, **each) for each in self.searches] or [own]


@dataclass(frozen=True)
class TestSet:
    """Further photos on which each of a study's models is scored, as the result EXPERIMENT-`name`."""

    name: str
    examples: Callable[[Workspace, Experiment], Sequence[Example]]


@dataclass(frozen=True)
class Gallery:
    """The test photos that a paper shows, or none for a random draw, and whether it also shows attention maps."""

    photos: tuple[ImageId, ...] = ()
    attention: bool = False


@dataclass(frozen=True)
class OwnData:
    """A study's photos where they are not a built-in corpus. `name` is what its paper calls them.

    `groups` gives each photo's value in the column `grouped_by`. An experiment in `train_on` trains and validates on
    those groups alone. One in `controls` has as many photos as the experiment that it names, from all the groups.
    One in `sizes` is a point of a learning curve: it has so many of the training photos of the one that it names.
    """

    name: str
    corpus: Corpus
    grouped_by: str = ""
    groups: Mapping[ImageId, str] = field(default_factory=dict)
    train_on: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    controls: Mapping[str, str] = field(default_factory=dict)
    sizes: Mapping[str, tuple[str, int]] = field(default_factory=dict)

    def corpus_of(self, name: str) -> Corpus:
        """An experiment's photos. All have the same test set."""
        whole = self.corpus
        if name in self.sizes:
            original, count = self.sizes[name]
            larger = self.corpus_of(original)
            return replace(larger, train=tuple(at_most(larger.train, count)))
        if name in self.train_on:
            train, validation = (self.in_groups(part, self.train_on[name]) for part in (whole.train, whole.validation))
        elif name in self.controls:
            sizes = self.corpus_of(self.controls[name])
            train = self._in_proportion(whole.train, len(sizes.train))
            validation = self._in_proportion(whole.validation, len(sizes.validation))
        else:
            return whole
        return replace(whole, train=train, validation=validation)

    def in_groups(self, examples: Sequence[Example], groups: Sequence[str]) -> tuple[Example, ...]:
        return tuple(example for example in examples if self.groups[example.id] in groups)

    def _in_proportion(self, examples: Sequence[Example], count: int) -> tuple[Example, ...]:
        """A draw in which each group has its share. The examples already come in a random order."""
        ordered = sorted(examples, key=lambda example: self.groups[example.id])
        return tuple(ordered[(2 * place + 1) * len(ordered) // (2 * count)] for place in range(count))


@dataclass(frozen=True)
class Study:
    """Experiments by name, and questions that are each answered by one experiment's score minus another's.

    `seeds` and `tuning` take the workspace and an experiment's name. `fixed` are the settings that the study chooses
    itself, whatever the workspace says, and `switches` those that decide which experiments there are. The data that
    a study needs follows from its experiments. `caplib.runs.run_study` carries it out.

    `read_study` makes one from a file, and fills in the rest. With `data` of its own, a study also gets baselines.
    `starts` gives the model that an experiment begins from. A question in `asked_on` is about those groups of test
    photos alone, and `ratings` are raters' files, or their folders. On data of its own, an experiment's search is
    chosen on the validation set, unless it is in `given_searches` or its search is not the default one. `metrics`
    are further ones, which every system is also scored on. `caplib reproduce` scores the baselines of the experiments
    that `baselines` names.

    >>> from dataclasses import replace
    >>> from caplib.studies import people
    >>> def experiments(workspace):
    ...     beam = people.models(workspace)["model3"]
    ...     return {"model3": beam, "greedy": replace(beam, name="greedy", search=SearchConfig(beams=1))}
    >>> mine = Study("my study", experiments, {"Beam against greedy search": ("model3", "greedy")})
    >>> list(mine.select(Workspace()))
    ['model3', 'greedy']
    """

    title: str
    experiments: Callable[[Workspace], Mapping[str, Experiment]]
    questions: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    seeds: Callable[[Workspace, str], range] = lambda workspace, _: workspace.seeds
    tuning: Callable[[Workspace, str], Tuning | None] = lambda *_: None
    fixed: tuple[str, ...] = ()
    switches: tuple[str, ...] = ()
    other_tests: tuple[TestSet, ...] = ()
    data: OwnData | None = None
    starts: Mapping[str, ModelFolder] = field(default_factory=dict)
    untrained: Mapping[str, OutsideSystem] = field(default_factory=dict)
    asked_on: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    ratings: tuple[Path, ...] = ()
    author: str = ""
    given_searches: frozenset[str] = frozenset()
    metrics: Sequence[Metric] = ()
    baselines: tuple[str, ...] = ()
    gallery: Gallery = field(default_factory=Gallery)

    def corpus(self, name: str = "") -> Corpus | None:
        """An experiment's photos, or all the study's. None where experiments have the built-in corpus they name."""
        return self.data.corpus_of(name) if self.data else None

    def select(self, workspace: Workspace, names: Iterable[str] | None = None) -> dict[str, Experiment]:
        """The named experiments, or all."""
        experiments = self.experiments(workspace)
        if misnamed := [name for name, experiment in experiments.items() if experiment.name != name]:
            raise CaplibError(
                f'In {self.title}, "{misnamed[0]}" has the name "{experiments[misnamed[0]].name}". Make them equal.'
            )
        names = list(experiments if names is None else names)
        sides = [name for pair in self.questions.values() for name in pair]
        for name in (*names, *(name for name in sides if not (self.data and name in ASKABLE_BASELINES))):
            if name not in experiments and name not in self.untrained:
                raise unknown("experiment", name, [*experiments, *self.untrained])
        return {name: experiments[name] for name in names if name in experiments}

    def plan(self, workspace: Workspace, names: Iterable[str] | None = None) -> dict[Experiment, range]:
        """All that running them trains, with the seeds: also their candidates, and the models that they start from."""
        planned: dict[Experiment, range] = {}
        for name, experiment in self.select(workspace, names).items():
            tuning, seeds = self.tuning(workspace, name), self.seeds(workspace, name)
            planned = dict.fromkeys(tuning.candidates.values() if tuning else (), range(1)) | planned
            planned |= dict.fromkeys(filter(None, (experiment.after, experiment)), seeds)
        return planned

    def applied(self, workspace: Workspace) -> set[str]:
        """The changed settings that take effect here. Refuses any that make a question's two sides the same."""
        experiments = self.select(workspace)
        for question, (first, second) in self.questions.items():
            if not self.data and _in_effect(experiments[first]) == _in_effect(experiments[second]):
                raise CaplibError(
                    f"With {', '.join(workspace.settings) or 'nothing'} changed, {first} and {second} are the same "
                    f'experiment, so {self.title} cannot measure "{question}". Leave that setting out, or run other '
                    "lessons."
                )
        in_use = [pair for experiment in self.plan(workspace) for pair in settings_in_use(experiment).items()]
        reached = {key for key, value in workspace.settings.items() if (key, value) in in_use}
        return (reached - set(self.fixed)) | (workspace.settings.keys() & self.switches)

    def check(self, workspace: Workspace) -> None:
        """Refuse a changed setting that would do nothing in this study."""
        applied = self.applied(workspace)
        if not os.environ.get(CHECKED) and (unused := [key for key in workspace.settings if key not in applied]):
            raise no_effect(unused[0], self.title)


def _in_effect(experiment: Experiment) -> tuple[object, ...]:
    design = (experiment.corpus, experiment.fine_tuned, experiment.side_tasks, experiment.alternate, experiment.after)
    return (*design, type(experiment.decoder), getattr(experiment.decoder, "source", ""), settings_in_use(experiment))
