"""What every study is, and the check that a changed setting changes it without spoiling it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from caplib.config import Experiment, no_effect, settings_in_use
from caplib.errors import CaplibError
from caplib.workspace import Workspace

__all__ = ["Study"]

# Set by `caplib run`, which gives all its lessons the same settings and has checked that each applies to some lesson.
CHECKED = "CAPLIB_SETTINGS_CHECKED"


@dataclass(frozen=True)
class Study:
    """Experiments by name, and questions that are each answered by one experiment's score minus another's.

    `fixed` are the settings that the study chooses itself, whatever the workspace says. `switches` are those that
    decide which experiments there are.
    """

    title: str
    experiments: Callable[[Workspace], Mapping[str, Experiment]]
    questions: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    fixed: tuple[str, ...] = ()
    switches: tuple[str, ...] = ()

    def applied(self, workspace: Workspace) -> set[str]:
        """The changed settings that take effect here. Refuses any that make a question's two sides the same."""
        experiments = self.experiments(workspace)
        for question, pair in self.questions.items():
            if _in_effect(experiments[pair[0]]) == _in_effect(experiments[pair[1]]):
                raise CaplibError(
                    f"With {', '.join(workspace.settings)} changed, {' and '.join(pair)} are the same experiment, so "
                    f'{self.title} cannot measure "{question}". Leave that setting out, or run other lessons.'
                )
        in_use = {pair for experiment in experiments.values() for pair in settings_in_use(experiment).items()}
        changes = workspace.settings.items()
        return {
            key for key, value in changes if key in self.switches or (key not in self.fixed and (key, value) in in_use)
        }

    def check(self, workspace: Workspace) -> None:
        """Refuse a changed setting that would do nothing in this study."""
        applied = self.applied(workspace)
        if not os.environ.get(CHECKED) and (unused := [key for key in workspace.settings if key not in applied]):
            raise no_effect(unused[0], self.title)


def _in_effect(experiment: Experiment) -> tuple[object, ...]:
    design = (experiment.corpus, experiment.fine_tuned, experiment.side_tasks, experiment.alternate, experiment.after)
    return (*design, settings_in_use(experiment))
