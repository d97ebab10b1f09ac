"""Fine-tuning an experiment's encoder, and caching its features, ahead of any training."""

from collections.abc import Iterable
from typing import Any

from caplib.config import Experiment
from caplib.data import Corpus
from caplib.systems.trained.features import cache_features, fine_tune_encoder
from caplib.systems.trained.needs import photos_to_encode
from caplib.workspace import Workspace


def fine_tune(workspace: Workspace, experiment: Experiment) -> dict[str, Any]:
    """Fine-tune the experiment's encoder unless that is done. Gives its "history", "classes" and "confusion".

    >>> from caplib.studies import people
    >>> workspace = Workspace("demo")
    >>> model3 = people.models(workspace)["model3"]
    >>> len(fine_tune(workspace, model3)["classes"])
    5
    """
    return fine_tune_encoder(experiment, workspace.data_folder, workspace.outputs)


def extract_features(workspace: Workspace, experiments: Iterable[Experiment], *, corpus: Corpus | None = None) -> None:
    """Cache the features that these experiments lack. Given together, they share the frozen layers' work.

    A `corpus` of your own takes the place of the experiments', as in `Run`.

    >>> from caplib.studies import people
    >>> workspace = Workspace("demo")
    >>> model3 = people.models(workspace)["model3"]
    >>> extract_features(workspace, [model3])
    >>> from caplib.runs import Run
    >>> Run(workspace, model3).features("test").shape
    (60, 1, 1, 512)
    """
    data = workspace.data_folder
    wanted = [(each, photos_to_encode(each, corpus or workspace.corpus(each), data)) for each in experiments]
    cache_features(wanted, data, workspace.outputs)
