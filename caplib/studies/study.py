"""What every study is, ours or a student's."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from caplib.config import Experiment, SearchConfig
from caplib.config.settings import no_effect, settings_in_use
from caplib.data import Example
from caplib.errors import CaplibError, unknown
from caplib.workspace import Workspace

# Set by `caplib run`, which gives all its lessons the same settings and has checked that each applies to some lesson.
CHECKED = "CAPLIB_SETTINGS_CHECKED"


@dataclass(frozen=True)
class Tuning:
    """Candidates by label and searches, of which the pair that validates best on the metric `by` is chosen.

    If the candidates have another name than the experiment that is tuned, it takes only their search.

    >>> Tuning({"Default": Experiment()}, [SearchConfig(beams=1), SearchConfig(beams=3)]).by
    'CIDEr'
    """

    candidates: Mapping[str, Experiment]
    searches: Sequence[SearchConfig]
    by: str = "CIDEr"


@dataclass(frozen=True)
class TestSet:
    """Further photos on which each of a study's models is scored, as the result EXPERIMENT-`name`."""

    name: str
    examples: Callable[[Workspace, Experiment], Sequence[Example]]


@dataclass(frozen=True)
class Study:
    """Experiments by name, and questions that are each answered by one experiment's score minus another's.

    `seeds` and `tuning` take the workspace and an experiment's name. `fixed` are the settings that the study chooses
    itself, whatever the workspace says, and `switches` those that decide which experiments there are. The data that
    a study needs follows from its experiments. `caplib.runs.run_study` carries it out.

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

    def select(self, workspace: Workspace, names: Iterable[str] | None = None) -> dict[str, Experiment]:
        """The named experiments, or all."""
        experiments = self.experiments(workspace)
        if misnamed := [name for name, experiment in experiments.items() if experiment.name != name]:
            raise CaplibError(
                f'In {self.title}, "{misnamed[0]}" has the name "{experiments[misnamed[0]].name}". Make them equal.'
            )
        names = list(experiments if names is None else names)
        for name in (*names, *(name for pair in self.questions.values() for name in pair)):
            if name not in experiments:
                raise unknown("experiment", name, experiments)
        return {name: experiments[name] for name in names}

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
            if _in_effect(experiments[first]) == _in_effect(experiments[second]):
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
