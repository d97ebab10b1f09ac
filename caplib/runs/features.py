"""An experiment's encoder without any decoder: fine-tuning it, caching its features, and probing what they say."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from caplib import store
from caplib.config import Experiment
from caplib.data import Corpus
from caplib.encoders.finetuned import tuned_key
from caplib.encoders.loading import folder_of
from caplib.runs.run import Run
from caplib.systems.baselines import nearest_rows
from caplib.systems.trained.features import cache_features, fine_tune_encoder
from caplib.systems.trained.needs import photos_to_encode
from caplib.util.progress import status
from caplib.workspace import Workspace

_SAMPLE = 2000  # training photos


def fine_tune(workspace: Workspace, experiment: Experiment) -> dict[str, Any]:
    """Fine-tune the experiment's encoder unless that is done. Gives its "history", "classes" and "confusion".

    >>> from caplib.studies import people
    >>> workspace = Workspace("demo")
    >>> model3 = people.models(workspace)["model3"]
    >>> len(fine_tune(workspace, model3)["classes"])
    5
    """
    key = tuned_key(experiment, *workspace.task_photos("people"))
    if store.is_finished(folder_of(key), key):
        status("Reusing the encoder that was fine-tuned earlier with the same settings and data.")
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


def probe_features(workspace: Workspace, experiment: Experiment) -> dict[str, float]:
    """For a COCO experiment: the features' "width", the principal "directions" that hold 90% of their variance, and
    "objects_found": the share of validation photos' labelled objects, people apart, that the nearest training photo
    has too.

    >>> from caplib.studies import people
    >>> workspace = Workspace("demo")
    >>> model3 = people.models(workspace)["model3"]
    >>> probe_features(workspace, model3)["width"]
    512
    """
    run = Run(workspace, experiment)
    train, validation = run.features("train")[:_SAMPLE], run.features("validation")
    vectors = train.mean(axis=(1, 2))
    variances = np.linalg.svd(vectors - vectors.mean(axis=0), compute_uv=False) ** 2
    found = [
        kind in (run.corpus.train[row].objects or ())
        for example, row in zip(run.corpus.validation, nearest_rows(train, validation), strict=True)
        for kind in example.objects or ()
        if kind != "person"
    ]
    return {
        "width": vectors.shape[1],
        "directions": int(np.searchsorted(np.cumsum(variances), 0.9 * variances.sum())) + 1,
        "objects_found": sum(found) / max(1, len(found)),
    }
